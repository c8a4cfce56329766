//! The gRPC connection to a farm, and what every request to it carries.

use std::error::Error as _;
use std::sync::OnceLock;
use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2::action_cache_client::ActionCacheClient;
use bazel_remote_apis::build::bazel::remote::execution::v2::capabilities_client::CapabilitiesClient;
use bazel_remote_apis::build::bazel::remote::execution::v2::content_addressable_storage_client::ContentAddressableStorageClient;
use bazel_remote_apis::build::bazel::remote::execution::v2::execution_client::ExecutionClient;
use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::longrunning::operations_client::OperationsClient;
use bazel_remote_apis::google::{protobuf, rpc};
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
use crate::error::{Attempt, Problem, Remedy, retrying};
use crate::net::{Address, Meter};
use crate::settings::{ServerSettings, decode};

const HEADERS_VARIABLE: &str = "FATCC_REMOTE_EXEC_HEADERS";
const TOKEN_VARIABLE: &str = "FATCC_REMOTE_CACHE_TOKEN";

/// Every request says which digests it has, since a server cannot tell all of them apart by their length.
pub(super) const SHA256: i32 = api::digest_function::Value::Sha256 as i32;
/// A server that asks for a longer pause than this is given up on.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Servers choose the size of their replies, and some go past gRPC's customary 4 MiB.
const LARGEST_REPLY: usize = 64 << 20;

type Channel = MapResponse<transport::Channel, fn(hyper::Response<Body>) -> hyper::Response<Body>>;

pub(crate) struct Rpc {
    pub(super) instance: String,
    pub(super) meter: Meter,
    address: Address,
    origin: Uri,
    headers: MetadataMap,
    /// Made on first use, because only the runtime can make one.
    channel: OnceLock<Channel>,
}

impl Rpc {
    pub(super) fn to_farm(settings: &mut ServerSettings) -> Attempt<Self> {
        let mut given = Vec::new();
        for header in settings.address.secret.iter().flat_map(|list| list.split_terminator(',')) {
            let (name, value) = header.split_once('=').ok_or_else(malformed_header)?;
            given.push((name.trim().to_owned(), decode(value.trim())));
        }
        let meter = Meter::new(settings)?;
        Self::new(settings, meter, given)
    }

    /// A shared cache may be another server than the farm, so it does not get the farm's headers.
    pub(crate) fn to_cache(settings: &mut ServerSettings, meter: Meter) -> Attempt<Self> {
        let token = settings
            .address
            .secret
            .as_ref()
            .map(|token| ("authorization".to_owned(), format!("Bearer {token}")));
        Self::new(settings, meter, Vec::from_iter(token))
    }

    fn new(
        settings: &mut ServerSettings,
        meter: Meter,
        from_variables: Vec<(String, String)>,
    ) -> Attempt<Self> {
        let (url, path) = (settings.url.clone(), settings.path());
        let authority = &url[Position::BeforeHost..Position::AfterPort];
        let (address, origin) = match url.scheme() {
            "grpc" => (Address::tcp(&url, 80, None)?, format!("http://{authority}")),
            "grpcs" => (Address::https(&url, "h2", settings)?, format!("https://{authority}")),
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
            meter,
            address,
            origin: origin.parse().map_err(|error| Problem::caused("the URL's host is malformed", &error))?,
            headers: headers(settings, from_variables)?,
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

    pub(super) fn action_cache(&self) -> ActionCacheClient<Channel> {
        ActionCacheClient::new(self.channel()).max_decoding_message_size(LARGEST_REPLY)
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

fn malformed_header() -> Problem {
    Problem::new(format!(
        "a header is malformed; write '?header.NAME=VALUE' in the URL, or 'NAME=VALUE,NAME=VALUE' in \
         {HEADERS_VARIABLE}, in printable ASCII"
    ))
}

fn headers(settings: &mut ServerSettings, from_variables: Vec<(String, String)>) -> Attempt<MetadataMap> {
    let mut given =
        Vec::from_iter(settings.basic_authorization().map(|value| ("authorization".into(), value)));
    given.extend(from_variables);
    given.extend(settings.family("header"));

    let mut headers = MetadataMap::new();
    for (name, value) in given {
        // A server may echo a token without the word "Bearer".
        [&value, value.rsplit(' ').next().unwrap_or("")].into_iter().for_each(|secret| settings.hide(secret));
        let name = AsciiMetadataKey::from_bytes(name.as_bytes()).map_err(|_| malformed_header())?;
        headers.insert(name, value.parse().map_err(|_| malformed_header())?);
    }
    let tool = api::ToolDetails { tool_name: "fatcc".into(), tool_version: env!("CARGO_PKG_VERSION").into() };
    let about =
        api::RequestMetadata { tool_details: Some(tool), tool_invocation_id: uuid()?, ..Default::default() };
    let about = MetadataValue::from_bytes(&about.encode_to_vec());
    headers.insert_bin("build.bazel.remote.execution.v2.requestmetadata-bin", about);
    Ok(headers)
}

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
            format!("; check the credentials in {HEADERS_VARIABLE}, or for a cache in {TOKEN_VARIABLE}")
        }
        _ => String::new(),
    };
    let transient = matches!(
        status.code(),
        Code::Unavailable | Code::Aborted | Code::ResourceExhausted | Code::Internal | Code::Unknown
    );
    let problem =
        Problem::new(format!("{method} failed with {:?}: {}{advice}", status.code(), status.message()));
    match asked_pause(status) {
        Some(pause) => {
            problem.with_remedy(if pause > LONGEST_PAUSE { Remedy::None } else { Remedy::Retry(pause) })
        }
        None => problem.transient(transient),
    }
}

/// The problem of a batch of `size` bytes that failed as a whole. Servers refuse a large message in any of these ways.
pub(super) fn batch_problem(method: &str, status: &Status, size: u64) -> Problem {
    const LEAST_LIMIT: u64 = 64 << 10;
    let may_be_too_large =
        matches!(status.code(), Code::ResourceExhausted | Code::OutOfRange | Code::InvalidArgument);
    match problem(method, status) {
        problem if may_be_too_large && size > LEAST_LIMIT && asked_pause(status).is_none() => {
            problem.with_remedy(Remedy::SmallerThan(size))
        }
        problem => problem,
    }
}

pub(super) fn details<M: Message + Default>(status: &Status, name: &str) -> Vec<M> {
    let all = rpc::Status::decode(status.details()).unwrap_or_default().details;
    let named = all.iter().filter(|detail| detail.type_url.rsplit('/').next() == Some(name));
    named.filter_map(|detail| M::decode(&detail.value[..]).ok()).collect()
}

fn asked_pause(status: &Status) -> Option<Duration> {
    let delay = details::<RetryInfo>(status, "google.rpc.RetryInfo").pop()?.retry_delay?;
    Some(
        Duration::from_secs(delay.seconds.try_into().ok()?)
            .saturating_add(Duration::from_nanos(delay.nanos.try_into().ok()?)),
    )
}

/// `google.rpc.RetryInfo`, which the generated bindings leave out.
#[derive(Message)]
struct RetryInfo {
    #[prost(message, optional, tag = "1")]
    retry_delay: Option<protobuf::Duration>,
}
