//! The gRPC connection to a farm, and what every request to it carries.

use std::error::Error as _;
use std::sync::OnceLock;

use bazel_remote_apis::build::bazel::remote::execution::v2::capabilities_client::CapabilitiesClient;
use bazel_remote_apis::build::bazel::remote::execution::v2::content_addressable_storage_client::ContentAddressableStorageClient;
use bazel_remote_apis::build::bazel::remote::execution::v2::execution_client::ExecutionClient;
use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::longrunning::operations_client::OperationsClient;
use bazel_remote_apis::google::rpc;
use futures_util::TryFutureExt;
use hyper_util::rt::TokioIo;
use prost::Message;
use ring::rand::{SystemRandom, generate};
use tonic::body::Body;
use tonic::metadata::{AsciiMetadataKey, MetadataMap, MetadataValue};
use tonic::transport::{self, Endpoint, Uri};
use tonic::{Code, Extensions, Request, Response, Status};
use tower::util::MapResponse;
use url::Position;

use super::api;
use crate::digest::hex;
use crate::error::{Attempt, Problem, retrying};
use crate::net::{Address, Meter, Tls};
use crate::settings::{Settings, decode};

const HEADERS_VARIABLE: &str = "FATCC_REMOTE_EXEC_HEADERS";

/// Servers choose the size of their replies, and some go past gRPC's customary 4 MiB.
const LARGEST_REPLY: usize = 64 << 20;

type Channel = MapResponse<transport::Channel, fn(hyper::Response<Body>) -> hyper::Response<Body>>;

pub(super) struct Rpc {
    pub(super) instance: String,
    pub(super) meter: Meter,
    address: Address,
    origin: Uri,
    headers: MetadataMap,
    /// Made on first use, because only the runtime can make one.
    channel: OnceLock<Channel>,
}

impl Rpc {
    pub(super) fn new(settings: &mut Settings) -> Attempt<Self> {
        let (url, path) = (settings.url.clone(), settings.path());
        let authority = &url[Position::BeforeHost..Position::AfterPort];
        let (address, origin) = match url.scheme() {
            "grpc" => (Address::tcp(&url, 80, None)?, format!("http://{authority}")),
            "grpcs" => (
                Address::tcp(&url, 443, Some(Tls::new(settings, Some("h2"))?))?,
                format!("https://{authority}"),
            ),
            "unix" if !url.has_host() && !path.is_empty() => {
                (Address::Unix(path.as_str().into()), "http://localhost".into())
            }
            _ => {
                return Err(Problem::new("a farm's URL is grpc://HOST:PORT, grpcs://HOST:PORT or unix:PATH"));
            }
        };
        if url.has_host() && !path.trim_matches('/').is_empty() {
            return Err(Problem::new("a farm's URL has no path; name an instance with '?instance=NAME'"));
        }
        Ok(Self {
            instance: settings.option("instance").unwrap_or_default(),
            meter: Meter::new(settings)?,
            address,
            origin: origin.parse().map_err(|error| Problem::caused("the URL's host is malformed", &error))?,
            headers: headers(settings)?,
            channel: OnceLock::new(),
        })
    }

    fn channel(&self) -> Channel {
        let open = || {
            let (address, meter) = (self.address.clone(), self.meter.clone());
            let connector = tower::service_fn(move |_| {
                let (address, meter) = (address.clone(), meter.clone());
                async move { address.connect(&meter).map_ok(TokioIo::new).await }
            });
            // The connector has the real address and does the TLS.
            let endpoint = Endpoint::from_static("http://localhost").origin(self.origin.clone());
            Channel::new(endpoint.connect_with_connector_lazy(connector), without_error_page)
        };
        self.channel.get_or_init(open).clone()
    }

    pub(super) fn capabilities(&self) -> CapabilitiesClient<Channel> {
        CapabilitiesClient::new(self.channel())
    }

    pub(super) fn storage(&self) -> ContentAddressableStorageClient<Channel> {
        ContentAddressableStorageClient::new(self.channel()).max_decoding_message_size(LARGEST_REPLY)
    }

    pub(super) fn byte_stream(&self) -> ByteStreamClient<Channel> {
        ByteStreamClient::new(self.channel()).max_decoding_message_size(LARGEST_REPLY)
    }

    pub(super) fn execution(&self) -> ExecutionClient<Channel> {
        ExecutionClient::new(self.channel()).max_decoding_message_size(LARGEST_REPLY)
    }

    pub(super) fn operations(&self) -> OperationsClient<Channel> {
        OperationsClient::new(self.channel())
    }

    pub(super) fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Extensions::new(), message)
    }

    /// A ByteStream resource of our instance.
    pub(super) fn resource(&self, name: &str) -> String {
        if self.instance.is_empty() { name.into() } else { format!("{}/{name}", self.instance) }
    }

    /// Makes a call that is safe to repeat.
    pub(super) async fn call<M: Clone, R, F: Future<Output = Result<Response<R>, Status>>>(
        &self,
        method: &str,
        message: M,
        send: impl Fn(Request<M>) -> F,
    ) -> Attempt<R> {
        let attempt = || send(self.request(message.clone())).map_err(|status| problem(method, &status));
        Ok(retrying(|| self.meter.watch(attempt())).await?.into_inner())
    }
}

/// A proxy's error page is not gRPC. Without it, the HTTP status decides the error.
fn without_error_page(response: hyper::Response<Body>) -> hyper::Response<Body> {
    if response.status().is_success() { response } else { response.map(|_| Body::empty()) }
}

fn headers(settings: &mut Settings) -> Attempt<MetadataMap> {
    let malformed = || {
        Problem::new(format!(
            "a header is malformed; write '?header.NAME=VALUE' in the URL, or 'NAME=VALUE,NAME=VALUE' in \
             {HEADERS_VARIABLE}, in printable ASCII"
        ))
    };
    let mut given =
        Vec::from_iter(settings.basic_authorization().map(|value| ("authorization".into(), value)));
    for header in settings.variable(HEADERS_VARIABLE).iter().flat_map(|list| list.split_terminator(',')) {
        let (name, value) = header.split_once('=').ok_or_else(malformed)?;
        given.push((name.trim().to_owned(), decode(value.trim())));
    }
    given.extend(settings.family("header"));

    let mut headers = MetadataMap::new();
    for (name, value) in given {
        // A server may echo a token without the word "Bearer".
        [&value, value.rsplit(' ').next().unwrap_or("")].into_iter().for_each(|secret| settings.hide(secret));
        let name = AsciiMetadataKey::from_bytes(name.as_bytes()).map_err(|_| malformed())?;
        headers.insert(name, value.parse().map_err(|_| malformed())?);
    }
    let tool = api::ToolDetails { tool_name: "fatcc".into(), tool_version: env!("CARGO_PKG_VERSION").into() };
    let about =
        api::RequestMetadata { tool_details: Some(tool), tool_invocation_id: uuid()?, ..Default::default() };
    let about = MetadataValue::from_bytes(&about.encode_to_vec());
    headers.insert_bin("build.bazel.remote.execution.v2.requestmetadata-bin", about);
    Ok(headers)
}

/// A version 4 UUID.
pub(super) fn uuid() -> Attempt<String> {
    let random = generate(&SystemRandom::new()).map_err(|_| Problem::new("the system has no randomness"))?;
    let mut bytes: [u8; 16] = random.expose();
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group])).join("-"))
}

/// The status of one item of a batch, or of a finished operation, in the form of a failed call's.
pub(super) fn check(status: Option<rpc::Status>) -> Result<(), Status> {
    match status {
        Some(status) if status.code != 0 => {
            Err(Status::with_details(status.code.into(), &status.message, status.encode_to_vec().into()))
        }
        _ => Ok(()),
    }
}

pub(super) fn problem(method: &str, status: &Status) -> Problem {
    let mut causes = std::iter::successors(status.source(), |&cause| cause.source());
    if let Some(no_connection) = causes.find_map(|cause| cause.downcast_ref::<Problem>()) {
        return no_connection.clone();
    }
    // Only a status that the transport made up has a source.
    if let Some(cause) = status.source() {
        return Problem::caused(format!("the connection failed during {method}"), cause).transient(true);
    }
    let advice = match status.code() {
        Code::Unauthenticated | Code::PermissionDenied => {
            format!("; check the credentials in {HEADERS_VARIABLE}")
        }
        _ => String::new(),
    };
    let transient = matches!(
        status.code(),
        Code::Unavailable | Code::Aborted | Code::ResourceExhausted | Code::Internal | Code::Unknown
    );
    Problem::new(format!("{method} failed with {:?}: {}{advice}", status.code(), status.message()))
        .transient(transient)
}
