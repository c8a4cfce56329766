//! A farm in this process that enforces the specification and misbehaves on request.
//!
//! Whatever the command, it copies the input `in` to the output `out`.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use bazel_remote_apis::build::bazel::remote::execution::v2::*;
use bazel_remote_apis::build::bazel::semver::SemVer;
use bazel_remote_apis::google::bytestream::{byte_stream_server, *};
use bazel_remote_apis::google::longrunning::{Operation, operation};
use bazel_remote_apis::google::protobuf::Any;
use bazel_remote_apis::google::rpc;
use fatcc_remote::FileDigest;
use futures_util::stream::{self, BoxStream, StreamExt};
use prost::Message;
use tokio::runtime::{Builder, Runtime};
use tonic::metadata::MetadataMap;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Request, Response, Status, Streaming};

pub const INSTANCE: &str = "team/main";

type Reply<T> = Result<Response<T>, Status>;
type Items<T> = BoxStream<'static, Result<T, Status>>;

/// What to do with one call of Execute or WaitExecution.
#[derive(Clone)]
pub enum Step {
    Finish,
    /// Finish, then lose the output.
    FinishAndEvict,
    /// Report a failure from the action cache.
    CachedFailure,
    /// Finish the operation with this status.
    Conclude(Code),
    /// Fail the call.
    Refuse(Code, &'static str),
    /// Fail the call, and ask for a pause of this many seconds.
    Defer(u8),
    /// Name the operation, then close the stream.
    Break,
    /// Report a stage, then nothing more.
    Stay(execution_stage::Value),
    /// Start, then answer no call again.
    Freeze,
}

#[derive(Default)]
pub struct State {
    pub capabilities: ServerCapabilities,
    /// When these run out, calls finish.
    pub script: VecDeque<Step>,
    pub corrupts: bool,
    pub inlines: bool,
    pub claims_to_have_all: bool,
    /// A limit that its capabilities do not show.
    pub largest_message: Option<usize>,
    pub remembers: bool,
    pub results: HashMap<String, ActionResult>,
    pub hangs_in: Option<&'static str>,
    pub blobs: HashMap<String, Vec<u8>>,
    pub calls: Vec<&'static str>,
    pub uploads: Vec<String>,
    pub headers: MetadataMap,
    pub executions: Vec<(ExecuteRequest, Action, Command)>,
}

pub struct FakeFarm {
    pub url: String,
    service: Service,
    _runtime: Runtime,
}

impl FakeFarm {
    pub fn start(batch_limit: i64) -> Self {
        let sha256 = digest_function::Value::Sha256 as i32;
        let version = |minor| Some(SemVer { major: 2, minor, ..Default::default() });
        let capabilities = ServerCapabilities {
            cache_capabilities: Some(CacheCapabilities {
                digest_functions: vec![sha256],
                max_batch_total_size_bytes: batch_limit,
                ..Default::default()
            }),
            execution_capabilities: Some(ExecutionCapabilities {
                digest_function: sha256,
                exec_enabled: true,
                ..Default::default()
            }),
            low_api_version: version(0),
            high_api_version: version(3),
            deprecated_api_version: None,
        };
        let service = Service(Arc::new(Mutex::new(State { capabilities, ..Default::default() })));
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let incoming = runtime.block_on(async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()) }).unwrap();
        let url = format!("grpc://{}?instance={INSTANCE}", incoming.local_addr().unwrap());
        let router = Server::builder()
            .add_service(capabilities_server::CapabilitiesServer::new(service.clone()))
            .add_service(content_addressable_storage_server::ContentAddressableStorageServer::new(
                service.clone(),
            ))
            .add_service(action_cache_server::ActionCacheServer::new(service.clone()))
            .add_service(byte_stream_server::ByteStreamServer::new(service.clone()))
            .add_service(execution_server::ExecutionServer::new(service.clone()));
        runtime.spawn(router.serve_with_incoming(incoming.with_nodelay(Some(true))));
        Self { url, service, _runtime: runtime }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.service.0.lock().unwrap()
    }

    pub fn count(&self, method: &str) -> usize {
        self.state().calls.iter().filter(|call| **call == method).count()
    }
}

fn name(digest: &Digest) -> String {
    format!("blobs/{}/{}", digest.hash, digest.size_bytes)
}

pub fn name_of(bytes: &[u8]) -> String {
    format!("blobs/{}/{}", FileDigest::of_bytes(bytes).hex(), bytes.len())
}

fn require(condition: bool, rule: &str) -> Result<(), Status> {
    if condition { Ok(()) } else { Err(Status::invalid_argument(rule)) }
}

fn require_sha256(function: i32) -> Result<(), Status> {
    require(function == digest_function::Value::Sha256 as i32, "every call must name its digest function")
}

fn any(type_name: &str, value: Vec<u8>) -> Any {
    Any { type_url: format!("type.googleapis.com/{type_name}"), value }
}

/// The status for a missing blob, with a `PreconditionFailure` encoded by hand.
fn missing(digest: &Digest) -> rpc::Status {
    let field = |tag: u8, bytes: &[u8]| [&[tag << 3 | 2, bytes.len() as u8], bytes].concat();
    let failure = field(1, &[field(1, b"MISSING"), field(2, name(digest).as_bytes())].concat());
    let details = vec![any("google.rpc.PreconditionFailure", failure)];
    rpc::Status { code: Code::FailedPrecondition as i32, message: "a blob is missing".into(), details }
}

impl State {
    fn store(&mut self, name: String, bytes: Vec<u8>) -> Result<(), Status> {
        require(name == name_of(&bytes), "a blob must match its digest")?;
        self.uploads.push(name.clone());
        self.blobs.insert(name, bytes);
        Ok(())
    }

    fn serve(&self, name: &str) -> Option<Vec<u8>> {
        let mut bytes = self.blobs.get(name)?.clone();
        bytes[0] ^= u8::from(self.corrupts);
        Some(bytes)
    }

    fn check_batch(&self, size: usize) -> Result<(), Status> {
        if self.largest_message.is_some_and(|limit| size > limit) {
            return Err(Status::resource_exhausted("received message larger than max"));
        }
        let limit = self.capabilities.cache_capabilities.as_ref().unwrap().max_batch_total_size_bytes;
        require(limit == 0 || size as i64 <= limit, "a batch must be within the limit")
    }

    fn load<M: Message + Default>(&self, digest: &Option<Digest>) -> Result<M, rpc::Status> {
        let digest = digest.as_ref().unwrap();
        Ok(M::decode(&self.blobs.get(&name(digest)).ok_or_else(|| missing(digest))?[..]).unwrap())
    }

    fn run(&mut self, request: ExecuteRequest, evict: bool) -> Result<ActionResult, rpc::Status> {
        let action: Action = self.load(&request.action_digest)?;
        let (command, root) =
            (self.load(&action.command_digest)?, self.load::<Directory>(&action.input_root_digest)?);
        assert!(root.files.is_sorted_by_key(|file| &file.name));
        let mut digests = root.files.iter().flat_map(|file| &file.digest);
        if let Some(digest) = digests.find(|digest| !self.blobs.contains_key(&name(digest))) {
            return Err(missing(digest));
        }
        let key = name(request.action_digest.as_ref().unwrap());
        self.executions.push((request, action, command));
        let digest = root.files.into_iter().find(|file| file.name == "in").unwrap().digest.unwrap();
        let contents = self.serve(&name(&digest)).filter(|_| self.inlines).unwrap_or_default();
        if evict {
            self.blobs.remove(&name(&digest));
        }
        let output = OutputFile { path: "out".into(), digest: Some(digest), contents, ..Default::default() };
        let result = ActionResult {
            output_files: vec![output],
            stderr_raw: b"a warning".into(),
            ..Default::default()
        };
        self.results.extend(self.remembers.then(|| (key, result.clone())));
        Ok(result)
    }

    /// An operation's name is its request in hexadecimal, so there is nothing to remember.
    fn step(&mut self, request: ExecuteRequest) -> Reply<Items<Operation>> {
        let name: String = request.encode_to_vec().iter().map(|byte| format!("{byte:02x}")).collect();
        let at = |stage: execution_stage::Value| {
            let metadata =
                ExecuteOperationMetadata { stage: stage as i32, ..Default::default() }.encode_to_vec();
            let metadata = Some(any("build.bazel.remote.execution.v2.ExecuteOperationMetadata", metadata));
            stream::iter([Ok(Operation { name: name.clone(), metadata, ..Default::default() })])
        };
        let done = |result: Result<ActionResult, rpc::Status>, cached_result| {
            let (result, status) = (result.clone().ok(), result.err());
            let response =
                ExecuteResponse { result, status, cached_result, ..Default::default() }.encode_to_vec();
            let result =
                operation::Result::Response(any("build.bazel.remote.execution.v2.ExecuteResponse", response));
            stream::iter([Ok(Operation { done: true, result: Some(result), ..Default::default() })]).boxed()
        };
        Ok(Response::new(match self.script.pop_front().unwrap_or(Step::Finish) {
            Step::Finish => done(self.run(request, false), false),
            Step::FinishAndEvict => done(self.run(request, true), false),
            Step::CachedFailure => done(Ok(ActionResult { exit_code: 137, ..Default::default() }), true),
            Step::Conclude(code) => done(Err(rpc::Status { code: code as i32, ..Default::default() }), false),
            Step::Refuse(code, message) => return Err(Status::new(code, message)),
            Step::Defer(seconds) => {
                let details = vec![any("google.rpc.RetryInfo", vec![1 << 3 | 2, 2, 1 << 3, seconds])];
                let status =
                    rpc::Status { code: Code::ResourceExhausted as i32, message: String::new(), details };
                return Err(Status::with_details(
                    Code::ResourceExhausted,
                    "busy",
                    status.encode_to_vec().into(),
                ));
            }
            Step::Break => at(execution_stage::Value::Executing).boxed(),
            Step::Stay(stage) => at(stage).chain(stream::pending()).boxed(),
            Step::Freeze => {
                self.hangs_in = Some("");
                at(execution_stage::Value::Executing).chain(stream::pending()).boxed()
            }
        }))
    }
}

#[derive(Clone)]
struct Service(Arc<Mutex<State>>);

impl Service {
    /// Records a call. `instance` is its instance name, or a resource name that starts with it.
    async fn enter(&self, method: &'static str, instance: &str) -> Result<MutexGuard<'_, State>, Status> {
        require(instance.starts_with(INSTANCE), "every call must name the instance")?;
        self.0.lock().unwrap().calls.push(method);
        if self.0.lock().unwrap().hangs_in.is_some_and(|prefix| method.starts_with(prefix)) {
            std::future::pending::<()>().await;
        }
        Ok(self.0.lock().unwrap())
    }
}

#[tonic::async_trait]
impl capabilities_server::Capabilities for Service {
    async fn get_capabilities(&self, request: Request<GetCapabilitiesRequest>) -> Reply<ServerCapabilities> {
        Ok(self.enter("GetCapabilities", &request.get_ref().instance_name).await?.capabilities.clone().into())
    }
}

#[tonic::async_trait]
impl execution_server::Execution for Service {
    type ExecuteStream = Items<Operation>;
    type WaitExecutionStream = Items<Operation>;

    async fn execute(&self, request: Request<ExecuteRequest>) -> Reply<Items<Operation>> {
        let (headers, _, request) = request.into_parts();
        let mut state = self.enter("Execute", &request.instance_name).await?;
        state.headers = headers;
        require_sha256(request.digest_function)?;
        state.step(request)
    }

    async fn wait_execution(&self, request: Request<WaitExecutionRequest>) -> Reply<Items<Operation>> {
        let name = request.into_inner().name;
        let bytes = (0..name.len()).step_by(2).map(|at| u8::from_str_radix(&name[at..at + 2], 16).unwrap());
        let request = ExecuteRequest::decode(&bytes.collect::<Vec<_>>()[..]).unwrap();
        self.enter("WaitExecution", INSTANCE).await?.step(request)
    }
}

#[tonic::async_trait]
impl action_cache_server::ActionCache for Service {
    async fn get_action_result(&self, request: Request<GetActionResultRequest>) -> Reply<ActionResult> {
        let request = request.into_inner();
        let state = self.enter("GetActionResult", &request.instance_name).await?;
        require_sha256(request.digest_function)?;
        let known = state.results.get(&name(&request.action_digest.unwrap())).cloned();
        Ok(known.ok_or(Status::not_found("no such action"))?.into())
    }

    async fn update_action_result(&self, _: Request<UpdateActionResultRequest>) -> Reply<ActionResult> {
        Err(Status::permission_denied("only workers write results"))
    }
}

#[tonic::async_trait]
impl byte_stream_server::ByteStream for Service {
    type ReadStream = Items<ReadResponse>;

    async fn read(&self, request: Request<ReadRequest>) -> Reply<Items<ReadResponse>> {
        let resource = request.into_inner().resource_name;
        let bytes = self.enter("Read", &resource).await?.serve(&resource[INSTANCE.len() + 1..]);
        let bytes = bytes.ok_or(Status::not_found("no such blob"))?;
        let chunks: Vec<_> =
            bytes.chunks(10_000).map(|data| Ok(ReadResponse { data: data.into() })).collect();
        Ok(stream::iter(chunks).boxed().into())
    }

    async fn write(&self, request: Request<Streaming<WriteRequest>>) -> Reply<WriteResponse> {
        let mut chunks = request.into_inner();
        let mut whole = chunks.message().await?.unwrap();
        while let Some(chunk) = chunks.message().await? {
            require(
                chunk.write_offset == whole.data.len() as i64 && !whole.finish_write,
                "chunks must be in order",
            )?;
            whole.data.extend(chunk.data);
            whole.finish_write = chunk.finish_write;
        }
        let (prefix, name) = whole.resource_name.split_at(format!("{INSTANCE}/uploads/").len() + 37);
        require(whole.finish_write && prefix.contains("/uploads/"), "an upload must be named and finished")?;
        let committed_size = whole.data.len() as i64;
        self.enter("Write", prefix).await?.store(name.into(), whole.data)?;
        Ok(WriteResponse { committed_size }.into())
    }

    async fn query_write_status(
        &self,
        _: Request<QueryWriteStatusRequest>,
    ) -> Reply<QueryWriteStatusResponse> {
        Err(Status::unimplemented(""))
    }
}

#[tonic::async_trait]
impl content_addressable_storage_server::ContentAddressableStorage for Service {
    type GetTreeStream = Items<GetTreeResponse>;
    type GetChunkMappingStream = Items<GetChunkMappingResponse>;

    async fn find_missing_blobs(
        &self,
        request: Request<FindMissingBlobsRequest>,
    ) -> Reply<FindMissingBlobsResponse> {
        let state = self.enter("FindMissingBlobs", &request.get_ref().instance_name).await?;
        require_sha256(request.get_ref().digest_function)?;
        let mut missing_blob_digests = request.into_inner().blob_digests;
        missing_blob_digests
            .retain(|digest| !state.claims_to_have_all && !state.blobs.contains_key(&name(digest)));
        Ok(FindMissingBlobsResponse { missing_blob_digests }.into())
    }

    async fn batch_update_blobs(
        &self,
        request: Request<BatchUpdateBlobsRequest>,
    ) -> Reply<BatchUpdateBlobsResponse> {
        let mut state = self.enter("BatchUpdateBlobs", &request.get_ref().instance_name).await?;
        require_sha256(request.get_ref().digest_function)?;
        state.check_batch(request.get_ref().encoded_len())?;
        let responses = request.into_inner().requests.into_iter().map(|item| {
            let failure = state.store(name(item.digest.as_ref().unwrap()), item.data).err();
            let status =
                failure.map(|status| rpc::Status { code: status.code() as i32, ..Default::default() });
            batch_update_blobs_response::Response { digest: item.digest, status }
        });
        Ok(BatchUpdateBlobsResponse { responses: responses.collect() }.into())
    }

    async fn batch_read_blobs(
        &self,
        request: Request<BatchReadBlobsRequest>,
    ) -> Reply<BatchReadBlobsResponse> {
        let state = self.enter("BatchReadBlobs", &request.get_ref().instance_name).await?;
        require_sha256(request.get_ref().digest_function)?;
        let responses = request.into_inner().digests.into_iter().map(|digest| {
            let data = state.serve(&name(&digest));
            let status =
                data.is_none().then(|| rpc::Status { code: Code::NotFound as i32, ..Default::default() });
            let (digest, data) = (Some(digest), data.unwrap_or_default());
            batch_read_blobs_response::Response { digest, data, status, compressor: 0 }
        });
        let response = BatchReadBlobsResponse { responses: responses.collect() };
        state.check_batch(response.encoded_len())?;
        Ok(response.into())
    }

    async fn get_tree(&self, _: Request<GetTreeRequest>) -> Reply<Self::GetTreeStream> {
        Err(Status::unimplemented(""))
    }

    async fn split_blob(&self, _: Request<SplitBlobRequest>) -> Reply<SplitBlobResponse> {
        Err(Status::unimplemented(""))
    }

    async fn splice_blob(&self, _: Request<SpliceBlobRequest>) -> Reply<SpliceBlobResponse> {
        Err(Status::unimplemented(""))
    }

    async fn get_chunk_mapping(
        &self,
        _: Request<GetChunkMappingRequest>,
    ) -> Reply<Self::GetChunkMappingStream> {
        Err(Status::unimplemented(""))
    }

    async fn register_chunk_mapping(
        &self,
        _: Request<Streaming<RegisterChunkMappingRequest>>,
    ) -> Reply<RegisterChunkMappingResponse> {
        Err(Status::unimplemented(""))
    }
}
