//! A cache in a bucket of S3, or of a server that speaks its protocol.
//!
//! Credentials come from the URL, variables or a file. No instance metadata service is ever asked.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use hyper::{Method, StatusCode};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use url::Url;

use super::http::{Client, Reply};
use crate::error::{Attempt, Problem};
use crate::net::Meter;
use crate::settings::Settings;

/// As long as S3 lets a clock be wrong.
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(15 * 60);

pub(super) struct S3 {
    client: Client,
    bucket: Bucket,
    prefix: String,
    /// `None` for a public bucket.
    credentials: Option<Credentials>,
}

impl S3 {
    pub(super) fn new(settings: &mut Settings, meter: Meter) -> Attempt<Self> {
        let bucket = bucket(settings)?;
        let prefix = settings
            .path()
            .split('/')
            .filter(|part| !part.is_empty())
            .map(|part| format!("{part}/"))
            .collect();
        let credentials = credentials(settings)?;
        if let Some(found) = &credentials {
            [found.key(), found.secret()]
                .into_iter()
                .chain(found.token())
                .for_each(|text| settings.hide(text));
        }
        Ok(Self {
            client: Client::new(bucket.base_url(), None, settings, meter)?,
            bucket,
            prefix,
            credentials,
        })
    }

    pub(super) async fn get(&self, key: &str) -> Attempt<Option<Vec<u8>>> {
        let object = format!("{}{key}", self.prefix);
        let url = self.bucket.get_object(self.credentials.as_ref(), &object).sign(SIGNATURE_LIFETIME);
        let reply = self.client.send(Method::GET, &url, Bytes::new()).await?;
        match reply.status {
            StatusCode::OK => Ok(Some(reply.body.into())),
            StatusCode::NOT_FOUND if error_code(&reply) != Some("NoSuchBucket") => Ok(None),
            _ => Err(reply.refusal(error_code(&reply))),
        }
    }

    pub(super) async fn put(&self, key: &str, bytes: Bytes) -> Attempt<()> {
        let object = format!("{}{key}", self.prefix);
        let url = self.bucket.put_object(self.credentials.as_ref(), &object).sign(SIGNATURE_LIFETIME);
        let reply = self.client.send(Method::PUT, &url, bytes).await?;
        if reply.status.is_success() { Ok(()) } else { Err(reply.refusal(error_code(&reply))) }
    }
}

/// The one word of an error document that is safe to show: the rest may quote the signed request.
fn error_code(reply: &Reply) -> Option<&str> {
    let (_, rest) = str::from_utf8(&reply.body).ok()?.split_once("<Code>")?;
    let (code, _) = rest.split_once("</Code>")?;
    code.bytes().all(|byte| byte.is_ascii_alphabetic()).then_some(code)
}

fn bucket(settings: &mut Settings) -> Attempt<Bucket> {
    let mut choose = |option, variables: [&str; 2]| {
        settings.option(option).or_else(|| variables.iter().find_map(|name| settings.variable(name)))
    };
    let region = choose("region", ["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".into());
    let endpoint = choose("endpoint", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
    let name = (settings.url.host_str().filter(|_| settings.url.port().is_none()))
        .ok_or_else(|| Problem::new("write s3://BUCKET/PREFIX, and name a server with '?endpoint=URL'"))?;
    if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err(Problem::new("an S3 region looks like us-east-1"));
    }
    // Other servers seldom have a name for each bucket, and Amazon's certificate covers no name with a dot.
    let style = if endpoint.is_some() || name.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
    let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
    (Url::parse(&format!("{}/", endpoint.trim_end_matches('/'))).ok())
        .and_then(|endpoint| Bucket::new(endpoint, style, name.to_owned(), region).ok())
        .ok_or_else(|| Problem::new("an S3 endpoint looks like https://HOST[:PORT]"))
}

fn credentials(settings: &Settings) -> Attempt<Option<Credentials>> {
    if let Some((key, secret)) = settings.login() {
        return Ok(Some(Credentials::new(key, secret)));
    }
    if let Some(credentials) = read_credentials(|name| settings.variable(name))? {
        return Ok(Some(credentials));
    }
    let in_home = || Some(PathBuf::from(settings.variable("HOME")?).join(".aws/credentials"));
    let file = settings.variable("AWS_SHARED_CREDENTIALS_FILE").map(PathBuf::from).or_else(in_home);
    let text = file.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    let profile = settings.variable("AWS_PROFILE");
    let found = read_credentials(|name| profile_entry(&text, profile.as_deref().unwrap_or("default"), name))?;
    if let (None, Some(profile)) = (&found, profile) {
        return Err(Problem::new(format!(
            "the AWS credentials file has no keys for the profile '{profile}'; \
             'aws configure export-credentials --format env' prints them as variables"
        )));
    }
    Ok(found)
}

/// The variables and the entries of a profile have the same names, but for case.
fn read_credentials(lookup: impl Fn(&str) -> Option<String>) -> Attempt<Option<Credentials>> {
    match ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(lookup) {
        [Some(key), Some(secret), Some(token)] => Ok(Some(Credentials::new_with_token(key, secret, token))),
        [Some(key), Some(secret), None] => Ok(Some(Credentials::new(key, secret))),
        [None, None, _] => Ok(None),
        _ => Err(Problem::new("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")),
    }
}

fn profile_entry(file: &str, profile: &str, name: &str) -> Option<String> {
    let heading = format!("[{profile}]");
    let section = file.lines().map(str::trim).skip_while(|line| *line != heading).skip(1);
    let mut entries =
        section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    entries.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim().to_owned())
}
