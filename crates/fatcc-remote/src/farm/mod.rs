//! A client of the Bazel Remote Execution API, version 2.
//!
//! An action is encoded as blobs (`encode`), those that the farm lacks are sent (`upload`), the
//! operation is followed to its end (`operation`), and its results are fetched (`download`).

mod action;
mod capabilities;
mod download;
mod encode;
mod operation;
mod rpc;
mod upload;

use std::time::Instant;

use bazel_remote_apis::build::bazel::remote::execution::v2::{self as api, platform::Property};
use tokio::sync::OnceCell;

pub use self::action::{Action, Input, Outcome};
use self::capabilities::Capabilities;
use self::encode::Encoded;
use self::operation::{Ending, Limits};
use self::rpc::Rpc;
use self::upload::Uploads;
use crate::blocking::Bridge;
use crate::error::{Attempt, Error, Problem, Result};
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
        let client = Client::new(&mut settings).map_err(Error::local)?;
        Ok(Self { client, bridge: Bridge::start(settings.finish().map_err(Error::local)?)? })
    }

    /// Runs an action and waits for it. A command that fails is an [`Outcome`]; an error is the farm's.
    pub fn execute(&self, action: &Action) -> Result<Outcome> {
        self.bridge.run(self.client.execute(action))
    }
}

/// How often an action is submitted before a farm that keeps losing things is given up on.
const MOST_SUBMISSIONS: usize = 4;

struct Client {
    rpc: Rpc,
    platform: api::Platform,
    limits: Limits,
    /// A failure is kept too, so that actions which wait for the answer do not each wait again.
    capabilities: OnceCell<Attempt<Capabilities>>,
    uploads: Uploads,
}

impl Client {
    fn new(settings: &mut Settings) -> Attempt<Self> {
        let mut properties = settings.family("platform");
        properties.sort();
        let properties = properties.into_iter().map(|(name, value)| Property { name, value }).collect();
        Ok(Self {
            rpc: Rpc::new(settings)?,
            platform: api::Platform { properties },
            limits: Limits::new(settings)?,
            capabilities: OnceCell::new(),
            uploads: Uploads::default(),
        })
    }

    async fn execute(&self, action: &Action) -> Attempt<Outcome> {
        let rpc = &self.rpc;
        let capabilities = self.capabilities.get_or_init(|| Capabilities::fetch(rpc)).await.clone()?;
        let Encoded { digest, blobs } = Encoded::new(action, &self.platform, &self.limits, &capabilities)?;
        self.uploads.ensure(rpc, &capabilities, &blobs).await?;

        let (mut skip_cache, mut setback) = (false, String::new());
        for _ in 0..MOST_SUBMISSIONS {
            let submitted = Instant::now();
            match operation::run(rpc, &self.limits, digest, skip_cache).await? {
                // Some farms cache failures, even a worker's running out of memory.
                Ending::Finished { result, cached: true } if result.exit_code != 0 && !skip_cache => {
                    (skip_cache, setback) = (true, "it returned a cached failure".into());
                }
                Ending::Finished { result, .. } => {
                    match download::outcome(rpc, &capabilities, action, *result).await? {
                        Some(outcome) => return Ok(outcome),
                        None => (skip_cache, setback) = (true, "it lost an output".into()),
                    }
                }
                Ending::LacksBlobs { named, message } => {
                    self.uploads.forget(&blobs, &named, submitted).await;
                    self.uploads.ensure(rpc, &capabilities, &blobs).await?;
                    setback = message;
                }
                Ending::Lost(message) => setback = message,
            }
        }
        Err(Problem::new(format!("the farm failed to run an action {MOST_SUBMISSIONS} times: {setback}")))
    }
}
