//! The calls that make up an action, or a use of the action cache.

use std::pin::pin;
use std::time::Instant;

use futures_util::future::{Either, select};
use tokio::sync::OnceCell;
use tonic::Code;

use super::action::{RemoteAction, RemoteInput, RemoteOutcome};
use super::api::platform::Property;
use super::api::{self};
use super::capabilities::Capabilities;
use super::download;
use super::encode::{Blobs, Content, Encoded};
use super::operation::{self, Limits, OperationEnd};
use super::rpc::{Rpc, SHA256};
use super::tracker::Tracker;
use super::upload::Uploads;
use crate::digest::FileDigest;
use crate::error::{Attempt, Problem};
use crate::settings::ServerSettings;

/// How often an action is submitted before a farm that keeps losing things is given up on.
const MOST_SUBMISSIONS: usize = 4;
/// The one output of the action that stands for a key of a shared cache.
const ENTRY: &str = "entry";

pub(crate) struct FarmClient {
    rpc: Rpc,
    platform: api::Platform,
    limits: Limits,
    /// A failure is kept too, so that actions which wait for the answer do not each wait again.
    capabilities: OnceCell<Attempt<Capabilities>>,
    uploads: Uploads,
}

impl FarmClient {
    pub(crate) fn new(settings: &mut ServerSettings, rpc: Rpc) -> Attempt<Self> {
        let mut properties = settings.family("platform");
        properties.sort();
        let properties = properties.into_iter().map(|(name, value)| Property { name, value }).collect();
        Ok(Self {
            rpc,
            platform: api::Platform { properties },
            limits: Limits::new(settings)?,
            capabilities: OnceCell::new(),
            uploads: Uploads::default(),
        })
    }

    async fn capabilities(&self) -> Attempt<Capabilities> {
        self.capabilities.get_or_init(|| Capabilities::fetch(&self.rpc)).await.clone()
    }

    /// The outcome of an equal action that has succeeded, if the server still has all of it.
    pub(super) async fn cached(&self, action: &RemoteAction) -> Attempt<Option<RemoteOutcome>> {
        let (rpc, capabilities) = (&self.rpc, self.capabilities().await?);
        let message = api::GetActionResultRequest {
            instance_name: rpc.instance.clone(),
            action_digest: Some(
                Encoded::new(action, &self.platform, &self.limits, &capabilities)?.digest.to_wire(),
            ),
            inline_stdout: true,
            inline_stderr: true,
            digest_function: SHA256,
            ..Default::default()
        };
        let ask = async |request| match rpc.action_cache().get_action_result(request).await {
            // A farm need not have an action cache.
            Err(status) if matches!(status.code(), Code::NotFound | Code::Unimplemented) => Ok(None.into()),
            result => result.map(|response| response.map(Some)),
        };
        match rpc.call("GetActionResult", message, ask).await? {
            Some(result) if result.exit_code == 0 => {
                download::outcome(rpc, &capabilities, action, result).await
            }
            _ => Ok(None),
        }
    }

    pub(super) async fn upload(&self, inputs: &[RemoteInput]) -> Attempt<()> {
        let files = inputs.iter().filter(|input| input.digest.size > 0);
        let blobs: Blobs = files.map(|input| (input.digest, Content::File(&input.source))).collect();
        self.uploads.ensure(&self.rpc, &self.capabilities().await?, &blobs).await
    }

    pub(super) async fn execute(&self, action: &RemoteAction, tracker: &Tracker) -> Attempt<RemoteOutcome> {
        if let Either::Right((result, _)) =
            select(pin!(tracker.cancellation()), pin!(self.run(action, tracker))).await
        {
            return result;
        }
        operation::cancel(&self.rpc, tracker).await;
        Err(Problem::new("the action was cancelled"))
    }

    async fn run(&self, action: &RemoteAction, tracker: &Tracker) -> Attempt<RemoteOutcome> {
        let (rpc, capabilities) = (&self.rpc, self.capabilities().await?);
        capabilities.execution.clone()?;
        let Encoded { digest, blobs } = Encoded::new(action, &self.platform, &self.limits, &capabilities)?;
        self.uploads.ensure(rpc, &capabilities, &blobs).await?;

        let (mut skip_cache, mut setback) = (false, String::new());
        for _ in 0..MOST_SUBMISSIONS {
            let submitted = Instant::now();
            match operation::run(rpc, &self.limits, digest, skip_cache, tracker).await? {
                // Some farms cache failures, even a worker's running out of memory.
                OperationEnd::Finished { result, cached: true } if result.exit_code != 0 && !skip_cache => {
                    (skip_cache, setback) = (true, "it returned a cached failure".into());
                }
                OperationEnd::Finished { result, .. } => {
                    match download::outcome(rpc, &capabilities, action, *result).await? {
                        Some(outcome) => return Ok(outcome),
                        None => (skip_cache, setback) = (true, "it lost an output".into()),
                    }
                }
                OperationEnd::LacksBlobs { named, message } => {
                    self.uploads.forget(&blobs, &named, submitted).await;
                    self.uploads.ensure(rpc, &capabilities, &blobs).await?;
                    setback = message;
                }
                OperationEnd::Lost(problem) => {
                    tokio::time::sleep(problem.asked_pause()).await;
                    setback = problem.to_string();
                }
            }
        }
        Err(Problem::new(format!("the farm failed to run an action {MOST_SUBMISSIONS} times: {setback}")))
    }

    /// What [`Self::put`] has stored under a key.
    pub(crate) async fn get(&self, key: &str) -> Attempt<Option<Vec<u8>>> {
        Ok(self.cached(&action_for(key)).await?.and_then(|mut outcome| Some(outcome.outputs.pop()?.1)))
    }

    /// Stores bytes as the result of an action that is never run. The specification wants that action uploaded too.
    pub(crate) async fn put(&self, key: &str, bytes: &[u8]) -> Attempt<()> {
        let (rpc, capabilities, action) = (&self.rpc, self.capabilities().await?, action_for(key));
        let Encoded { digest, mut blobs } =
            Encoded::new(&action, &self.platform, &self.limits, &capabilities)?;
        let entry = FileDigest::of_bytes(bytes);
        blobs.extend((entry.size > 0).then(|| (entry, Content::Message(bytes.to_vec()))));
        self.uploads.ensure(rpc, &capabilities, &blobs).await?;
        let message = api::UpdateActionResultRequest {
            instance_name: rpc.instance.clone(),
            action_digest: Some(digest.to_wire()),
            action_result: Some(result_with(entry)),
            digest_function: SHA256,
            ..Default::default()
        };
        let update = async |request| rpc.action_cache().update_action_result(request).await;
        rpc.call("UpdateActionResult", message, update).await.map(drop)
    }
}

fn action_for(key: &str) -> RemoteAction {
    RemoteAction {
        arguments: vec!["fatcc-cache".into(), key.into()],
        outputs: vec![ENTRY.into()],
        ..RemoteAction::default()
    }
}

/// The result of an action whose one output is an entry of a shared cache.
pub(crate) fn result_with(entry: FileDigest) -> api::ActionResult {
    let file = api::OutputFile { path: ENTRY.into(), digest: Some(entry.to_wire()), ..Default::default() };
    api::ActionResult { output_files: vec![file], ..Default::default() }
}
