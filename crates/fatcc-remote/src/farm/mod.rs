//! A client of the Bazel Remote Execution API, version 2.
//!
//! An action is encoded as blobs (`encode`), those that the farm lacks are sent (`upload`), the
//! operation is followed to its end (`operation`), and its results are fetched (`download`).

mod action;
mod capabilities;
mod client;
mod download;
mod encode;
mod operation;
mod rpc;
mod tracker;
mod upload;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;

pub use self::action::{RemoteAction, RemoteInput, RemoteOutcome};
pub(crate) use self::client::{FarmClient, result_with};
pub(crate) use self::rpc::Rpc;
pub use self::tracker::{ActionStage, Tracker};
use crate::blocking::Bridge;
use crate::error::{RemoteError, RemoteResult};
use crate::settings::{ServerAddress, ServerSettings};

/// A build farm. Threads that share one also share its connection and its uploads.
pub struct FarmConnection {
    client: FarmClient,
    bridge: Bridge,
}

impl FarmConnection {
    /// The first call connects.
    pub fn open(address: &ServerAddress) -> RemoteResult<Self> {
        let mut settings = ServerSettings::parse(address).map_err(RemoteError::local)?;
        let client = Rpc::to_farm(&mut settings)
            .and_then(|rpc| FarmClient::new(&mut settings, rpc))
            .map_err(RemoteError::local)?;
        Ok(Self { client, bridge: Bridge::start(settings.finish().map_err(RemoteError::local)?)? })
    }

    /// The outcome of an equal action that has succeeded before.
    pub fn cached(&self, action: &RemoteAction) -> RemoteResult<Option<RemoteOutcome>> {
        self.bridge.run(self.client.cached(action))
    }

    /// Runs an action, which another thread can watch and cancel. A command that fails is an [`RemoteOutcome`]; an error is the farm's.
    pub fn execute(&self, action: &RemoteAction, tracker: &Tracker) -> RemoteResult<RemoteOutcome> {
        self.bridge.run(self.client.execute(action, tracker))
    }

    /// Sends those of these files that the farm lacks, ahead of the actions that need them.
    pub fn upload(&self, inputs: &[RemoteInput]) -> RemoteResult<()> {
        self.bridge.run(self.client.upload(inputs))
    }
}
