//! A build farm in this process, with any number of workers, that can be slow, full or faulty.
//!
//! It really runs an action the first time that it sees it. From then on it only waits for as long as that took,
//! so one machine can stand in for many.

mod service;
mod state;
mod worker;

use std::net::Ipv4Addr;
use std::sync::{Arc, MutexGuard};

use bazel_remote_apis::build::bazel::remote::execution::v2::capabilities_server::CapabilitiesServer;
use bazel_remote_apis::build::bazel::remote::execution::v2::content_addressable_storage_server::ContentAddressableStorageServer;
use bazel_remote_apis::build::bazel::remote::execution::v2::execution_server::ExecutionServer;
use bazel_remote_apis::google::bytestream::byte_stream_server::ByteStreamServer;
use futures_util::StreamExt;
use tokio::runtime::{Builder, Runtime};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use self::service::Service;
pub use self::state::{Conduct, State, Traffic, WorkerFault};

/// It listens on loopback until it is dropped.
pub struct SimulatedFarm {
    pub url: String,
    service: Service,
    runtime: Option<Runtime>,
}

impl SimulatedFarm {
    pub fn start(conduct: Conduct) -> Self {
        let service = Service(Arc::default());
        service.state().reset(conduct);
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a thread");
        let incoming = runtime
            .block_on(async { TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()) })
            .expect("a free port");
        let url = format!("grpc://{}", incoming.local_addr().expect("a bound socket"));
        let counting = service.clone();
        let connections =
            incoming.with_nodelay(Some(true)).inspect(move |_| counting.state().traffic.connections += 1);
        let router = Server::builder()
            .add_service(CapabilitiesServer::new(service.clone()))
            .add_service(ContentAddressableStorageServer::new(service.clone()))
            .add_service(ByteStreamServer::new(service.clone()))
            .add_service(ExecutionServer::new(service.clone()));
        runtime.spawn(router.serve_with_incoming(connections));
        Self { url, service, runtime: Some(runtime) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.service.state()
    }
}

impl Drop for SimulatedFarm {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
