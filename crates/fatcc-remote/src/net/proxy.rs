//! Reaching a server through the HTTP proxy that `HTTPS_PROXY` names.

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;
use tower::ServiceExt;

use crate::error::{Attempt, Problem};
use crate::settings::ServerSettings;

#[derive(Clone)]
pub(crate) struct Proxy {
    proxy: Intercept,
    server: Uri,
}

impl Proxy {
    /// The proxy for a server that speaks TLS, unless `NO_PROXY` exempts it.
    pub(super) fn towards(host: &str, port: u16, settings: &ServerSettings) -> Attempt<Option<Self>> {
        let variable = |name: &str| {
            settings.variable(name).or_else(|| settings.variable(&name.to_lowercase())).unwrap_or_default()
        };
        let matcher = Matcher::builder().https(variable("HTTPS_PROXY")).no(variable("NO_PROXY")).build();
        let Ok(server) = format!("https://{host}:{port}").parse() else { return Ok(None) };
        match matcher.intercept(&server) {
            Some(proxy) if proxy.uri().scheme_str() != Some("http") => {
                Err(Problem::new("HTTPS_PROXY must begin with http://; or add the server to NO_PROXY"))
            }
            proxy => Ok(proxy.map(|proxy| Self { proxy, server })),
        }
    }

    pub(super) async fn connect(&self) -> Attempt<TcpStream> {
        let mut tunnel = Tunnel::new(self.proxy.uri().clone(), HttpConnector::new());
        if let Some(login) = self.proxy.basic_auth() {
            tunnel = tunnel.with_auth(login.clone());
        }
        let socket = tunnel.oneshot(self.server.clone()).await;
        Ok(socket
            .map_err(|error| Problem::caused("cannot connect through HTTPS_PROXY", &error))?
            .into_inner())
    }
}
