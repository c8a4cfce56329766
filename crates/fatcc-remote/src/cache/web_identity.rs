//! Keys for S3 in exchange for the token that a CI system or Kubernetes gives a job.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use hyper::Method;
use rusty_s3::Credentials;
use tokio::sync::OnceCell;
use url::Url;

use super::http::{HttpClient, Reply};
use crate::digest::FileDigest;
use crate::error::{Attempt, Problem};
use crate::net::Meter;
use crate::settings::ServerSettings;

/// STS gives keys for an hour. The processes of a build share them for less.
const SHARED_FOR: Duration = Duration::from_secs(20 * 60);
const FIELDS: [&str; 3] = ["AccessKeyId", "SecretAccessKey", "SessionToken"];

pub(super) struct WebIdentity {
    /// `None` if the bucket's server is asked.
    client: Option<HttpClient>,
    request: Url,
    shared_in: Option<PathBuf>,
    keys: OnceCell<Credentials>,
}

impl WebIdentity {
    pub(super) fn of(
        settings: &mut ServerSettings,
        (region, bucket): (&str, &Url),
        meter: Meter,
    ) -> Attempt<Option<Self>> {
        let Some(file) = settings.variable("AWS_WEB_IDENTITY_TOKEN_FILE") else { return Ok(None) };
        let role = settings
            .variable("AWS_ROLE_ARN")
            .ok_or_else(|| Problem::new("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN"))?;
        let token = fs::read_to_string(file)
            .map_err(|error| Problem::caused("cannot read AWS_WEB_IDENTITY_TOKEN_FILE", &error))?;
        let session = settings.variable("AWS_ROLE_SESSION_NAME").unwrap_or("fatcc".into());
        let server =
            ["AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"].iter().find_map(|name| settings.variable(name));
        let server = server.unwrap_or_else(|| format!("https://sts.{region}.amazonaws.com"));
        let fields = [
            ("Action", "AssumeRoleWithWebIdentity"),
            ("Version", "2011-06-15"),
            ("RoleArn", &role),
            ("RoleSessionName", &session),
            ("WebIdentityToken", token.trim()),
        ];
        let request = Url::parse_with_params(&server, fields)
            .map_err(|_| Problem::new("an STS endpoint looks like https://HOST[:PORT]"))?;
        settings.hide(token.trim());
        let name = format!("aws-{}", FileDigest::of_bytes(request.as_str().as_bytes()).hex());
        Ok(Some(Self {
            shared_in: settings.address.private_folder.as_ref().map(|folder| folder.join(name)),
            client: (request.origin() != bucket.origin())
                .then(|| HttpClient::new(&request, None, settings, meter))
                .transpose()?,
            request,
            keys: OnceCell::new(),
        }))
    }

    pub(super) async fn keys(&self, buckets_client: &HttpClient) -> Attempt<&Credentials> {
        self.keys.get_or_try_init(|| self.fetch(self.client.as_ref().unwrap_or(buckets_client))).await
    }

    async fn fetch(&self, client: &HttpClient) -> Attempt<Credentials> {
        if let Some(keys) = self.shared_in.as_deref().and_then(recent) {
            return Ok(keys);
        }
        let reply: Reply = client.send(Method::GET, &self.request, Bytes::new()).await?;
        let [Some(key), Some(secret), Some(token)] = FIELDS.map(|name| reply.element(name)) else {
            let code = reply.error_code().map_or_else(|| reply.status.to_string(), String::from);
            let problem = format!(
                "STS refuses the web identity ({code}); check AWS_ROLE_ARN and whom that role trusts"
            );
            return Err(Problem::new(problem).transient(reply.status.is_server_error()));
        };
        self.shared_in.as_deref().inspect(|path| _ = share(path, &[key, secret, token].join("\n")));
        Ok(Credentials::new_with_token(key, secret, token))
    }
}

fn recent(path: &Path) -> Option<Credentials> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok().filter(|&age| age < SHARED_FOR)?;
    let text = fs::read_to_string(path).ok()?;
    let [key, secret, token] = Vec::from_iter(text.lines())[..] else { return None };
    Some(Credentials::new_with_token(key, secret, token))
}

fn share(path: &Path, keys: &str) -> Option<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
    file.write_all(keys.as_bytes()).ok()?;
    file.persist(path).ok().map(drop)
}
