//! The bridge from blocking callers to async clients.

use tokio::runtime::{Builder, Runtime};

use crate::error::{Attempt, Problem, Redactor, RemoteError, RemoteResult};

/// Runs the calls to one server. Each runs on its caller's thread; one more thread serves the sockets.
pub(crate) struct Bridge {
    runtime: Option<Runtime>,
    redactor: Redactor,
}

impl Bridge {
    pub(crate) fn start(redactor: Redactor) -> RemoteResult<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("fatcc-remote")
            .enable_all()
            .build()
            .map_err(|error| RemoteError::local(Problem::caused("cannot start a network thread", &error)))?;
        Ok(Self { runtime: Some(runtime), redactor })
    }

    pub(crate) fn run<T>(&self, call: impl Future<Output = Attempt<T>>) -> RemoteResult<T> {
        let runtime = self.runtime.as_ref().expect("only `drop` takes the runtime");
        runtime.block_on(Box::pin(call)).map_err(|problem| self.redactor.error(problem))
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        // A plain drop would wait for a name look-up or a file system call that we have given up on.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
