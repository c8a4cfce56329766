//! HTTP/1.1 to one server, over connections that are kept for the next request.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{AUTHORIZATION, CONTENT_LENGTH, HOST, USER_AGENT};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use url::{Position, Url};

use crate::error::{Attempt, Problem};
use crate::net::{Address, LARGEST_DOWNLOAD, Meter};
use crate::settings::ServerSettings;

type Connection = SendRequest<Full<Bytes>>;

pub(super) struct HttpClient {
    address: Address,
    authorization: Option<String>,
    meter: Meter,
    idle: Mutex<Vec<Connection>>,
}

pub(super) struct Reply {
    method: Method,
    pub(super) status: StatusCode,
    pub(super) body: Bytes,
}

impl HttpClient {
    pub(super) fn new(
        server: &Url,
        authorization: Option<String>,
        settings: &mut ServerSettings,
        meter: Meter,
    ) -> Attempt<Self> {
        let address = match server.scheme() {
            "https" => Address::https(server, "http/1.1", settings)?,
            _ => Address::tcp(server, 80, None)?,
        };
        Ok(Self { address, authorization, meter, idle: Mutex::default() })
    }

    /// Follows no redirect, so credentials go only to the server that the user named.
    pub(super) async fn send(&self, method: Method, url: &Url, body: Bytes) -> Attempt<Reply> {
        let mut request = (Request::builder().method(&method).uri(&url[Position::BeforePath..]))
            .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
            .header(USER_AGENT, concat!("fatcc/", env!("CARGO_PKG_VERSION")));
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if method == Method::PUT {
            // hyper leaves it out for an empty body, which some servers refuse.
            request = request.header(CONTENT_LENGTH, body.len());
        }
        let request = (request.body(Full::new(body)))
            .map_err(|error| Problem::caused("the URL or the token does not fit in a request", &error))?;

        let mut connection = self.connection().await?;
        let response = connection.send_request(request).await.map_err(|error| self.lost(&error))?;
        let status = response.status();
        let body = match Limited::new(response.into_body(), LARGEST_DOWNLOAD as usize).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                return Err(Problem::new("an entry is over 1 GiB"));
            }
            Err(error) => return Err(self.lost(&*error)),
        };
        self.idle().push(connection);
        Ok(Reply { method, status, body })
    }

    async fn connection(&self) -> Attempt<Connection> {
        while let Some(mut connection) = { self.idle().pop() } {
            if connection.ready().await.is_ok() {
                return Ok(connection);
            }
        }
        let socket = TokioIo::new(self.address.connect(&self.meter).await?);
        let (connection, driver) = handshake(socket).await.map_err(|error| self.lost(&error))?;
        tokio::spawn(driver);
        Ok(connection)
    }

    fn lost(&self, error: &(dyn std::error::Error + 'static)) -> Problem {
        // Whatever ended this connection has probably ended the idle ones.
        self.idle().clear();
        Problem::caused("the connection failed", error).transient(true)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reply {
    /// The text of an element of an XML document of AWS's.
    pub(super) fn element(&self, name: &str) -> Option<&str> {
        let (_, rest) = str::from_utf8(&self.body).ok()?.split_once(&format!("<{name}>"))?;
        Some(rest.split_once('<')?.0.trim())
    }

    /// The one word of an error document that is safe to show: the rest may quote the signed request.
    pub(super) fn error_code(&self) -> Option<&str> {
        self.element("Code").filter(|code| code.bytes().all(|byte| byte.is_ascii_alphabetic()))
    }

    /// Describes an unwelcome reply. `reason` is the server's own word for it, if it has one.
    pub(super) fn refusal(&self, reason: Option<&str>) -> Problem {
        let Self { method, status, .. } = self;
        let advice = match status.as_u16() {
            _ if reason.is_some_and(|reason| reason.contains("Domain") || reason.contains("PathStyle")) => {
                "; add '?style=virtual'"
            }
            400 if reason.is_none() => "; if the server is bazel-remote, add '?layout=bazel'",
            401 | 403 | 405 if method == Method::PUT => "; check the credentials, or add '?read-only'",
            401 | 403 => "; check the credentials",
            413 => "; raise the server's limit on the size of a request",
            300..=399 => "; redirects are not followed, so give the final address",
            _ => "",
        };
        let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        Problem::new(format!("{method} was answered with {status}{reason}{advice}"))
            .transient(matches!(status.as_u16(), 408 | 429 | 500 | 502 | 503))
    }
}
