//! A cache in a bucket of S3, or of a server that speaks its protocol.
//!
//! Credentials come from the URL, variables, a web identity or a file. No instance metadata service is ever asked.

use std::time::Duration;

use bytes::Bytes;
use hyper::{Method, StatusCode};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use url::Url;

use super::aws::Profile;
use super::http::HttpClient;
use super::web_identity::WebIdentity;
use crate::error::{Attempt, Problem};
use crate::net::Meter;
use crate::settings::ServerSettings;

/// As long as S3 lets a clock be wrong.
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(15 * 60);

pub(super) struct S3 {
    client: HttpClient,
    bucket: Bucket,
    prefix: String,
    /// `None` for a public bucket.
    credentials: Option<Credentials>,
    /// It stands in for those.
    web_identity: Option<Box<WebIdentity>>,
}

impl S3 {
    pub(super) fn new(settings: &mut ServerSettings, meter: Meter) -> Attempt<Self> {
        let profile = Profile::read(settings)?;
        let bucket = bucket(settings, &profile)?;
        let prefix = settings
            .path()
            .split('/')
            .filter(|part| !part.is_empty())
            .map(|part| format!("{part}/"))
            .collect();
        let client = HttpClient::new(bucket.base_url(), None, settings, meter.clone())?;
        // As for AWS's own tools, keys in the URL or in variables come first, and the profile last.
        let web_identity = match settings.login().is_some()
            || settings.variable("AWS_ACCESS_KEY_ID").is_some()
        {
            true => None,
            false => WebIdentity::of(settings, (bucket.region(), bucket.base_url()), meter)?.map(Box::new),
        };
        let credentials = match settings.login() {
            _ if web_identity.is_some() => None,
            Some((key, secret)) => Some(Credentials::new(key, secret)),
            None => profile.credentials(settings)?,
        };
        if let Some(found) = &credentials {
            [found.key(), found.secret()]
                .into_iter()
                .chain(found.token())
                .for_each(|text| settings.hide(text));
        }
        Ok(Self { client, bucket, prefix, credentials, web_identity })
    }

    async fn credentials(&self) -> Attempt<Option<&Credentials>> {
        match &self.web_identity {
            Some(identity) => identity.keys(&self.client).await.map(Some),
            None => Ok(self.credentials.as_ref()),
        }
    }

    pub(super) async fn get(&self, key: &str) -> Attempt<Option<Vec<u8>>> {
        let object = format!("{}{key}", self.prefix);
        let url = self.bucket.get_object(self.credentials().await?, &object).sign(SIGNATURE_LIFETIME);
        let reply = self.client.send(Method::GET, &url, Bytes::new()).await?;
        match reply.status {
            StatusCode::OK => Ok(Some(reply.body.into())),
            StatusCode::NOT_FOUND if reply.error_code() != Some("NoSuchBucket") => Ok(None),
            _ => Err(reply.refusal(reply.error_code())),
        }
    }

    pub(super) async fn put(&self, key: &str, bytes: Bytes) -> Attempt<()> {
        let object = format!("{}{key}", self.prefix);
        let url = self.bucket.put_object(self.credentials().await?, &object).sign(SIGNATURE_LIFETIME);
        let reply = self.client.send(Method::PUT, &url, bytes).await?;
        if reply.status.is_success() { Ok(()) } else { Err(reply.refusal(reply.error_code())) }
    }
}

fn bucket(settings: &mut ServerSettings, profile: &Profile) -> Attempt<Bucket> {
    let mut choose = |option, variables: &[&str], entry| {
        let in_variables =
            |settings: &ServerSettings| variables.iter().find_map(|name| settings.variable(name));
        settings.option(option).or_else(|| in_variables(settings)).or_else(|| profile.get(entry))
    };
    let region =
        choose("region", &["AWS_REGION", "AWS_DEFAULT_REGION"], "region").unwrap_or("us-east-1".into());
    let endpoint = choose("endpoint", &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], "endpoint_url");
    let style = choose("style", &[], "addressing_style");
    let name = (settings.url.host_str().filter(|_| settings.url.port().is_none()))
        .ok_or_else(|| Problem::new("write s3://BUCKET/PREFIX, and name a server with '?endpoint=URL'"))?;
    if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err(Problem::new("an S3 region looks like us-east-1"));
    }
    let style = match style.as_deref() {
        Some("path") => UrlStyle::Path,
        Some("virtual") => UrlStyle::VirtualHost,
        // Other servers seldom have a name for each bucket, and Amazon's certificate covers no name with a dot.
        None | Some("auto") if endpoint.is_some() || name.contains('.') => UrlStyle::Path,
        None | Some("auto") => UrlStyle::VirtualHost,
        Some(_) => return Err(Problem::new("the style of S3 addresses is 'path', 'virtual' or 'auto'")),
    };
    let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
    (Url::parse(&format!("{}/", endpoint.trim_end_matches('/'))).ok())
        .and_then(|endpoint| Bucket::new(endpoint, style, name.to_owned(), region).ok())
        .ok_or_else(|| Problem::new("an S3 endpoint looks like https://HOST[:PORT]"))
}
