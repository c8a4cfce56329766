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

pub use self::action::{Action, Input, Outcome};
pub(crate) use self::client::{Client, result_with};
pub(crate) use self::rpc::Rpc;
pub use self::tracker::{Stage, Tracker};
use crate::blocking::Bridge;
use crate::error::{Error, Result};
use crate::settings::Settings;

/// A build farm. Threads that share one also share its connection and its uploads.
pub struct Farm {
    client: Client,
    bridge: Bridge,
}

impl Farm {
    /// Reads a URL, and headers from the environment. The first `execute` connects.
    pub fn open(url: &str) -> Result<Self> {
        Self::open_with(url, &|name| std::env::var(name).ok())
    }

    /// Like [`open`](Self::open), with the caller's own environment variables.
    pub fn open_with(url: &str, variables: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let mut settings = Settings::parse(url, variables).map_err(Error::local)?;
        let client = Rpc::to_farm(&mut settings)
            .and_then(|rpc| Client::new(&mut settings, rpc))
            .map_err(Error::local)?;
        Ok(Self { client, bridge: Bridge::start(settings.finish().map_err(Error::local)?)? })
    }

    /// Runs an action and waits for it. A command that fails is an [`Outcome`]; an error is the farm's.
    pub fn execute(&self, action: &Action) -> Result<Outcome> {
        self.cached(action)?.map_or_else(|| self.execute_tracked(action, &Tracker::default()), Ok)
    }

    /// The first half of [`execute`](Self::execute): the outcome of an equal action that has succeeded before.
    pub fn cached(&self, action: &Action) -> Result<Option<Outcome>> {
        self.bridge.run(self.client.cached(action))
    }

    /// The second half, which another thread can watch and cancel.
    pub fn execute_tracked(&self, action: &Action, tracker: &Tracker) -> Result<Outcome> {
        self.bridge.run(self.client.execute(action, tracker))
    }

    /// Sends those of these files that the farm lacks, ahead of the actions that need them.
    pub fn upload(&self, inputs: &[Input]) -> Result<()> {
        self.bridge.run(self.client.upload(inputs))
    }
}
