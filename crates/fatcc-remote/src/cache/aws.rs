//! The settings that AWS's own tools would use: variables, then the profile in the credentials and config files.

use std::path::PathBuf;

use ini::{Ini, ParseOption, Properties};
use rusty_s3::Credentials;

use crate::error::{Attempt, Problem};
use crate::settings::ServerSettings;

pub(super) struct Profile {
    /// The name in `AWS_PROFILE`.
    chosen: Option<String>,
    /// Its section of each file, in the order of their rank.
    sections: Vec<Properties>,
}

impl Profile {
    pub(super) fn read(settings: &ServerSettings) -> Attempt<Self> {
        let chosen = settings.variable("AWS_PROFILE");
        let name = chosen.as_deref().unwrap_or("default");
        let in_config = if name == "default" { name.to_owned() } else { format!("profile {name}") };
        let mut sections = Vec::new();
        for (variable, file, section) in
            [("AWS_SHARED_CREDENTIALS_FILE", "credentials", name), ("AWS_CONFIG_FILE", "config", &in_config)]
        {
            let in_home = || Some(PathBuf::from(settings.variable("HOME")?).join(".aws").join(file));
            let Some(path) =
                settings.variable(variable).map(PathBuf::from).or_else(in_home).filter(|path| path.is_file())
            else {
                continue;
            };
            let literally =
                ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
            // The parser's own message could quote a key.
            let unreadable =
                |_| Problem::new(format!("{} is not a readable file of AWS profiles", path.display()));
            sections
                .extend(Ini::load_from_file_opt(&path, literally).map_err(unreadable)?.delete(Some(section)));
        }
        Ok(Self { chosen, sections })
    }

    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.sections.iter().find_map(|section| entry(section, name))
    }

    /// `None` for a public bucket.
    pub(super) fn credentials(&self, settings: &ServerSettings) -> Attempt<Option<Credentials>> {
        let mut found = credentials(|name| settings.variable(name))?;
        for section in &self.sections {
            if found.is_none() {
                found = credentials(|name| entry(section, name))?;
            }
        }
        match (found, &self.chosen) {
            (None, Some(profile)) => Err(Problem::new(format!(
                "the AWS credentials file has no keys for the profile '{profile}', nor has the config file; \
                 'aws configure export-credentials --format env' prints them as variables"
            ))),
            (found, _) => Ok(found),
        }
    }
}

fn entry(section: &Properties, name: &str) -> Option<String> {
    section.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
}

/// The variables and the entries of a profile have the same names, but for case.
fn credentials(lookup: impl Fn(&str) -> Option<String>) -> Attempt<Option<Credentials>> {
    match ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(lookup) {
        [Some(key), Some(secret), Some(token)] => Ok(Some(Credentials::new_with_token(key, secret, token))),
        [Some(key), Some(secret), None] => Ok(Some(Credentials::new(key, secret))),
        [None, None, _] => Ok(None),
        _ => Err(Problem::new("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")),
    }
}
