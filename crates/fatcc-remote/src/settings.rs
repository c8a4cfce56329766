//! What the user said about a server: its URL, the URL's options, and environment variables.
//!
//! No message here quotes the URL, since a mistyped one may have its password anywhere.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::{Attempt, Problem, Redactor};

#[derive(Clone, Default)]
pub struct ServerAddress {
    pub url: String,
    /// A cache's bearer token, or a farm's headers.
    pub secret: Option<String>,
    /// Those of other programs, such as AWS's keys and the proxy.
    pub variables: BTreeMap<String, String>,
    /// Where processes may share the keys that they are given.
    pub private_folder: Option<PathBuf>,
}

/// Each client takes the options that it understands; [`ServerSettings::finish`] rejects the rest.
pub(crate) struct ServerSettings<'a> {
    /// Without its options. A bare absolute path is a `file:` URL.
    pub(crate) url: Url,
    options: Vec<(String, String)>,
    understood: Vec<String>,
    pub(crate) address: &'a ServerAddress,
    secrets: Vec<String>,
}

impl<'a> ServerSettings<'a> {
    pub(crate) fn parse(address: &'a ServerAddress) -> Attempt<Self> {
        let (place, query) = address.url.split_once('?').unwrap_or((&address.url, ""));
        let url = match Url::from_file_path(place) {
            Ok(url) => url,
            Err(()) => Url::parse(place).map_err(|error| malformed(&error.to_string()))?,
        };
        let options: Vec<_> = (query.split('&').filter(|option| !option.is_empty()))
            .map(|option| option.split_once('=').unwrap_or((option, "")))
            .map(|(name, value)| (decode(name), decode(value)))
            .collect();
        // With a raw '/' or '#' in a password, its first half would pass for the host.
        if url.fragment().is_some() || (url.has_host() && url.path().contains('@')) {
            return Err(malformed("it has a '#', or an '@' in its path"));
        }
        let secrets = url.password().into_iter().flat_map(|raw| [raw.to_owned(), decode(raw)]).collect();
        Ok(Self { url, options, understood: Vec::new(), address, secrets })
    }

    pub(crate) fn path(&self) -> String {
        decode(self.url.path())
    }

    /// The user name and the password in the URL, if it has either.
    pub(crate) fn login(&self) -> Option<(String, String)> {
        let (user, password) = (self.url.username(), self.url.password());
        (!user.is_empty() || password.is_some()).then(|| (decode(user), decode(password.unwrap_or(""))))
    }

    /// The URL's login as the value of an `Authorization` header.
    pub(crate) fn basic_authorization(&mut self) -> Option<String> {
        let (user, password) = self.login()?;
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        if password.is_empty() {
            // A user name that stands alone is a token.
            self.hide(&user);
        }
        self.hide(&encoded);
        Some(format!("Basic {encoded}"))
    }

    pub(crate) fn option(&mut self, name: &str) -> Option<String> {
        self.understood.push(name.to_owned());
        self.options.extract_if(.., |(given, _)| given == name).last().map(|(_, value)| value)
    }

    /// Every option called `FAMILY.NAME`, as a name and a value.
    pub(crate) fn family(&mut self, family: &str) -> Vec<(String, String)> {
        let prefix = format!("{family}.");
        self.understood.push(format!("{prefix}NAME"));
        let members = self.options.extract_if(.., |(name, _)| name.starts_with(&prefix));
        members.map(|(name, value)| (name[prefix.len()..].to_owned(), value)).collect()
    }

    pub(crate) fn switch(&mut self, name: &str) -> Attempt<bool> {
        match self.option(name).as_deref() {
            None | Some("false" | "0") => Ok(false),
            Some("" | "true" | "1") => Ok(true),
            Some(_) => {
                Err(Problem::new(format!("the URL option '{name}' takes no value, 'true' or 'false'")))
            }
        }
    }

    pub(crate) fn seconds(&mut self, name: &str) -> Attempt<Option<Duration>> {
        let Some(value) = self.option(name) else { return Ok(None) };
        match value.parse() {
            Ok(seconds @ 0.001..=86400.0) => Ok(Some(Duration::from_secs_f64(seconds))),
            _ => Err(Problem::new(format!("the URL option '{name}' takes seconds, from 0.001 to 86400"))),
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.address.variables.get(name).cloned().filter(|value| !value.is_empty())
    }

    /// A variable whose value no error may show.
    pub(crate) fn secret_variable(&mut self, name: &str) -> Option<String> {
        self.variable(name).inspect(|secret| self.hide(secret))
    }

    /// Keeps a text out of every error.
    pub(crate) fn hide(&mut self, secret: &str) {
        self.secrets.push(secret.to_owned());
    }

    pub(crate) fn finish(self) -> Attempt<Redactor> {
        let scheme = self.url.scheme();
        if !self.options.is_empty() {
            let known = self.understood.join(", ");
            return Err(Problem::new(format!("the URL has an unknown option; {scheme}: URLs take {known}")));
        }
        let server = match (self.url.host_str(), self.url.port()) {
            (Some(host), Some(port)) => format!("{scheme}://{host}:{port}"),
            (Some(host), None) => format!("{scheme}://{host}"),
            (None, _) => self.path(),
        };
        Ok(Redactor::new(server, self.secrets))
    }
}

fn malformed(why: &str) -> Problem {
    Problem::new(format!(
        "the URL is malformed ({why}); write SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH][?OPTIONS], \
         and percent-encode any / ? # or @ in a password"
    ))
}

pub(crate) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
