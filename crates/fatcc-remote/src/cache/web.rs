//! A cache on any HTTP server that stores what is `PUT`.

use bytes::Bytes;
use hyper::{Method, StatusCode};
use url::Url;

use super::http::HttpClient;
use crate::error::Attempt;
use crate::net::Meter;
use crate::settings::ServerSettings;

pub(super) struct Web {
    client: HttpClient,
    root: Url,
}

impl Web {
    pub(super) fn new(settings: &mut ServerSettings, meter: Meter) -> Attempt<Self> {
        let token = settings.address.secret.clone().inspect(|token| settings.hide(token));
        let authorization = settings.basic_authorization().or(token.map(|token| format!("Bearer {token}")));
        let root = settings.url.clone();
        Ok(Self { client: HttpClient::new(&root, authorization, settings, meter)?, root })
    }

    pub(super) async fn get(&self, key: &str) -> Attempt<Option<Vec<u8>>> {
        let reply = self.client.send(Method::GET, &self.url(key), Bytes::new()).await?;
        match reply.status {
            StatusCode::OK => Ok(Some(reply.body.into())),
            StatusCode::NOT_FOUND | StatusCode::NO_CONTENT | StatusCode::GONE => Ok(None),
            _ => Err(reply.refusal(None)),
        }
    }

    pub(super) async fn put(&self, key: &str, bytes: Bytes) -> Attempt<()> {
        let reply = self.client.send(Method::PUT, &self.url(key), bytes).await?;
        if reply.status.is_success() { Ok(()) } else { Err(reply.refusal(None)) }
    }

    fn url(&self, key: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!("{}/{key}", self.root.path().trim_end_matches('/')));
        url
    }
}
