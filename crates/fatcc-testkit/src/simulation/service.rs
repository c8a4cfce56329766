//! The calls of the Remote Execution API, as far as fatcc makes them.

use std::future::pending;
use std::sync::{Arc, Mutex, MutexGuard};

use bazel_remote_apis::build::bazel::remote::execution::v2::execution_stage::Value as Stage;
use bazel_remote_apis::build::bazel::remote::execution::v2::{self as api};
use bazel_remote_apis::build::bazel::semver::SemVer;
use bazel_remote_apis::google::bytestream;
use bazel_remote_apis::google::longrunning::{Operation, operation};
use bazel_remote_apis::google::protobuf::Any;
use futures_util::stream::{self, BoxStream, StreamExt};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::state::{State, WorkerFault};
use super::worker;

type RpcReply<T> = Result<Response<T>, Status>;
type Items<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub(super) struct Service(pub Arc<Mutex<State>>);

/// Counts an action for as long as its client waits for it.
struct Counted(Service);

impl Counted {
    fn new(service: Service) -> Self {
        let mut state = service.state();
        let traffic = &mut state.traffic;
        (traffic.actions, traffic.actions_now) = (traffic.actions + 1, traffic.actions_now + 1);
        traffic.most_actions_at_once = traffic.most_actions_at_once.max(traffic.actions_now);
        drop(state);
        Self(service)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let traffic = &mut self.0.state().traffic;
        traffic.actions_now = traffic.actions_now.saturating_sub(1);
    }
}

fn any(message: &impl Message) -> Any {
    Any { type_url: String::new(), value: message.encode_to_vec() }
}

fn update(stage: Stage) -> Items<Operation> {
    let metadata = api::ExecuteOperationMetadata { stage: stage as i32, ..Default::default() };
    stream::iter([Ok(Operation {
        name: "operation".into(),
        metadata: Some(any(&metadata)),
        ..Default::default()
    })])
    .boxed()
}

fn unimplemented<T>() -> RpcReply<T> {
    Err(Status::unimplemented("fatcc does not call this"))
}

impl Service {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no panic")
    }

    async fn work_on(&self, action: Option<api::Digest>) -> Result<Operation, Status> {
        let (conduct, hash) = (self.state().conduct, action.clone().unwrap_or_default().hash);
        let mut result = match conduct.fault {
            Some(WorkerFault::Dies) => return Err(Status::unavailable("the worker has gone")),
            Some(WorkerFault::Hangs) => pending().await,
            Some(WorkerFault::RunsOutOfMemory) => api::ActionResult { exit_code: 137, ..Default::default() },
            _ => {
                let known = self.state().results.get(&hash).cloned();
                let (turns, (result, took)) = match known {
                    Some(known) => (conduct.slowness, known),
                    None => (conduct.slowness - 1, self.really_run(action, hash).await),
                };
                tokio::time::sleep(took * turns).await;
                self.state().traffic.work += took;
                result
            }
        };
        for file in
            result.output_files.iter_mut().filter(|_| conduct.fault == Some(WorkerFault::CutsOutputsShort))
        {
            let whole = Arc::clone(&self.state().blobs[&file.digest.clone().unwrap_or_default().hash]);
            file.digest = Some(worker::store(&mut self.state(), whole[..whole.len() / 2].to_vec()));
        }
        let response = api::ExecuteResponse { result: Some(result), ..Default::default() };
        Ok(Operation {
            done: true,
            result: Some(operation::Result::Response(any(&response))),
            ..Default::default()
        })
    }

    async fn really_run(
        &self,
        action: Option<api::Digest>,
        hash: String,
    ) -> (api::ActionResult, std::time::Duration) {
        let service = self.clone();
        let run = move || {
            let ran = worker::run(&service.0, &action);
            let mut state = service.state();
            state.traffic.actions_really_run += 1;
            state.results.insert(hash, ran.clone());
            ran
        };
        tokio::task::spawn_blocking(run).await.expect("no panic")
    }
}

#[tonic::async_trait]
impl api::execution_server::Execution for Service {
    type ExecuteStream = Items<Operation>;
    type WaitExecutionStream = Items<Operation>;

    async fn execute(&self, request: Request<api::ExecuteRequest>) -> RpcReply<Items<Operation>> {
        let (counted, workers) = (Counted::new(self.clone()), Arc::clone(&self.state().workers));
        let started = async move {
            let worker = workers.acquire_owned().await;
            let ended = async move {
                let _worker = worker;
                counted.0.work_on(request.into_inner().action_digest).await
            };
            update(Stage::Executing).chain(stream::once(ended))
        };
        Ok(update(Stage::Queued).chain(stream::once(started).flatten()).boxed().into())
    }

    async fn wait_execution(&self, _: Request<api::WaitExecutionRequest>) -> RpcReply<Items<Operation>> {
        Err(Status::not_found("an operation ends with its stream"))
    }
}

#[tonic::async_trait]
impl api::capabilities_server::Capabilities for Service {
    async fn get_capabilities(
        &self,
        _: Request<api::GetCapabilitiesRequest>,
    ) -> RpcReply<api::ServerCapabilities> {
        let digest_functions = vec![api::digest_function::Value::Sha256 as i32];
        let capabilities = api::ServerCapabilities {
            cache_capabilities: Some(api::CacheCapabilities {
                digest_functions: digest_functions.clone(),
                ..Default::default()
            }),
            execution_capabilities: Some(api::ExecutionCapabilities {
                digest_functions,
                exec_enabled: true,
                ..Default::default()
            }),
            high_api_version: Some(SemVer { major: 2, minor: 3, ..Default::default() }),
            ..Default::default()
        };
        Ok(capabilities.into())
    }
}

#[tonic::async_trait]
impl bytestream::byte_stream_server::ByteStream for Service {
    type ReadStream = Items<bytestream::ReadResponse>;

    async fn read(&self, request: Request<bytestream::ReadRequest>) -> RpcReply<Self::ReadStream> {
        let blob = Arc::clone(&self.state().blobs[hash_in(&request.get_ref().resource_name)]);
        let chunks: Vec<_> =
            blob.chunks(1 << 20).map(|data| Ok(bytestream::ReadResponse { data: data.into() })).collect();
        Ok(stream::iter(chunks).boxed().into())
    }

    async fn write(
        &self,
        request: Request<Streaming<bytestream::WriteRequest>>,
    ) -> RpcReply<bytestream::WriteResponse> {
        let mut chunks = request.into_inner();
        let mut whole = chunks.message().await?.unwrap_or_default();
        while let Some(chunk) = chunks.message().await? {
            whole.data.extend(chunk.data);
            whole.finish_write = chunk.finish_write;
        }
        let committed_size = whole.data.len() as i64;
        if whole.finish_write {
            self.state().receive(hash_in(&whole.resource_name), whole.data);
        }
        Ok(bytestream::WriteResponse { committed_size }.into())
    }

    async fn query_write_status(
        &self,
        _: Request<bytestream::QueryWriteStatusRequest>,
    ) -> RpcReply<bytestream::QueryWriteStatusResponse> {
        unimplemented()
    }
}

/// A resource ends in a hash and a size.
fn hash_in(resource: &str) -> &str {
    resource.rsplit('/').nth(1).unwrap_or_default()
}

#[tonic::async_trait]
impl api::content_addressable_storage_server::ContentAddressableStorage for Service {
    type GetTreeStream = Items<api::GetTreeResponse>;
    type GetChunkMappingStream = Items<api::GetChunkMappingResponse>;

    async fn find_missing_blobs(
        &self,
        request: Request<api::FindMissingBlobsRequest>,
    ) -> RpcReply<api::FindMissingBlobsResponse> {
        let mut state = self.state();
        state.traffic.bytes_received += request.get_ref().encoded_len();
        let mut missing_blob_digests = request.into_inner().blob_digests;
        missing_blob_digests.retain(|digest| !state.uploaded.contains_key(&digest.hash));
        Ok(api::FindMissingBlobsResponse { missing_blob_digests }.into())
    }

    async fn batch_update_blobs(
        &self,
        request: Request<api::BatchUpdateBlobsRequest>,
    ) -> RpcReply<api::BatchUpdateBlobsResponse> {
        let store = |item: api::batch_update_blobs_request::Request| {
            self.state().receive(&item.digest.clone().unwrap_or_default().hash, item.data);
            api::batch_update_blobs_response::Response { digest: item.digest, status: None }
        };
        Ok(api::BatchUpdateBlobsResponse {
            responses: request.into_inner().requests.into_iter().map(store).collect(),
        }
        .into())
    }

    async fn batch_read_blobs(
        &self,
        request: Request<api::BatchReadBlobsRequest>,
    ) -> RpcReply<api::BatchReadBlobsResponse> {
        let read = |digest: api::Digest| {
            let data = self.state().blobs[&digest.hash].to_vec();
            api::batch_read_blobs_response::Response { digest: Some(digest), data, ..Default::default() }
        };
        Ok(api::BatchReadBlobsResponse {
            responses: request.into_inner().digests.into_iter().map(read).collect(),
        }
        .into())
    }

    async fn get_tree(&self, _: Request<api::GetTreeRequest>) -> RpcReply<Self::GetTreeStream> {
        unimplemented()
    }

    async fn split_blob(&self, _: Request<api::SplitBlobRequest>) -> RpcReply<api::SplitBlobResponse> {
        unimplemented()
    }

    async fn splice_blob(&self, _: Request<api::SpliceBlobRequest>) -> RpcReply<api::SpliceBlobResponse> {
        unimplemented()
    }

    async fn get_chunk_mapping(
        &self,
        _: Request<api::GetChunkMappingRequest>,
    ) -> RpcReply<Self::GetChunkMappingStream> {
        unimplemented()
    }

    async fn register_chunk_mapping(
        &self,
        _: Request<Streaming<api::RegisterChunkMappingRequest>>,
    ) -> RpcReply<api::RegisterChunkMappingResponse> {
        unimplemented()
    }
}
