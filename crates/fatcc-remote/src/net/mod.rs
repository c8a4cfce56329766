//! Connections for every protocol, so that they share one TLS set-up and one rule for giving up.

mod meter;
mod proxy;
mod socket;
mod tls;

use std::path::PathBuf;

use tokio::net::{TcpStream, UnixStream};
use url::Url;

pub(crate) use self::meter::Meter;
use self::proxy::Proxy;
pub(crate) use self::socket::Socket;
pub(crate) use self::tls::Tls;
use crate::error::{Attempt, Problem};
use crate::settings::ServerSettings;

/// The most that one download may hold, so that an endless one ends.
pub(crate) const LARGEST_DOWNLOAD: u64 = 1 << 30;

/// Where a server listens.
#[derive(Clone)]
pub(crate) enum Address {
    Tcp { host: String, port: u16, tls: Option<Tls>, proxy: Option<Box<Proxy>> },
    Unix(PathBuf),
}

impl Address {
    pub(crate) fn tcp(url: &Url, default_port: u16, tls: Option<Tls>) -> Attempt<Self> {
        let host =
            url.host_str().ok_or_else(|| Problem::new("the URL names no host; write SCHEME://HOST"))?;
        let host = host.trim_matches(['[', ']']).to_owned();
        Ok(Self::Tcp { host, port: url.port().unwrap_or(default_port), tls, proxy: None })
    }

    /// A server of HTTP over TLS, which may lie behind a proxy. `protocol` is the name to offer by ALPN.
    pub(crate) fn https(url: &Url, protocol: &str, settings: &mut ServerSettings) -> Attempt<Self> {
        let mut address = Self::tcp(url, 443, Some(Tls::new(settings, Some(protocol))?))?;
        if let Self::Tcp { port, proxy, .. } = &mut address {
            *proxy = Proxy::towards(url.host_str().unwrap_or_default(), *port, settings)?.map(Box::new);
        }
        Ok(address)
    }

    /// Opens a connection whose traffic counts as progress on `meter`.
    pub(crate) async fn connect(&self, meter: &Meter) -> Attempt<Box<dyn Socket>> {
        let limit = meter.connect_timeout();
        tokio::time::timeout(limit, self.open(meter)).await.unwrap_or_else(|_| {
            Err(Problem::new(format!("no connection within {limit:?}; '?timeout=SECONDS' allows longer")))
        })
    }

    async fn open(&self, meter: &Meter) -> Attempt<Box<dyn Socket>> {
        let refused = |error| Problem::caused("cannot connect", &error);
        match self {
            Self::Unix(path) => Ok(Box::new(meter.wrap(UnixStream::connect(path).await.map_err(refused)?))),
            Self::Tcp { host, port, tls, proxy } => {
                let socket = match proxy {
                    Some(proxy) => proxy.connect().await?,
                    None => TcpStream::connect((host.as_str(), *port)).await.map_err(refused)?,
                };
                socket.set_nodelay(true).map_err(refused)?;
                match tls {
                    Some(tls) => tls.secure(host, meter.wrap(socket)).await,
                    None => Ok(Box::new(meter.wrap(socket))),
                }
            }
        }
    }
}
