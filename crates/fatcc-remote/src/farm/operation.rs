//! Submitting an action, and following its operation through broken streams to its end.
//!
//! A long compile and a hung farm are equally silent. HTTP/2 pings could tell them apart, but gRPC
//! servers hang up on clients that ping often, so we ask for the farm's capabilities instead.

use std::pin::pin;
use std::time::{Duration, Instant};

use bazel_remote_apis::google::longrunning::{CancelOperationRequest, Operation, operation};
use futures_util::future::{Either, select};
use prost::Message;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status, Streaming};

use super::api::execution_stage::Value as Reported;
use super::api::{self};
use super::capabilities::Capabilities;
use super::rpc::{Rpc, SHA256, check, details, problem};
use super::tracker::{ActionStage, Tracker};
use crate::digest::FileDigest;
use crate::error::{Attempt, Problem};
use crate::settings::ServerSettings;

/// How many streams in a row may break at once before the farm is given up on.
const MOST_BREAKS: u32 = 5;
const PAUSE: Duration = Duration::from_millis(50);

/// How long an action may take on a farm that is alive.
pub(super) struct Limits {
    queue: Duration,
    /// Only the user's choice is told to the farm, which refuses a timeout above its own maximum.
    pub(super) chosen_for_action: Option<Duration>,
}

impl Limits {
    pub(super) fn new(settings: &mut ServerSettings) -> Attempt<Self> {
        let queue = settings.seconds("queue-timeout")?.unwrap_or(Duration::from_secs(60));
        Ok(Self { queue, chosen_for_action: settings.seconds("action-timeout")? })
    }

    fn action(&self) -> Duration {
        self.chosen_for_action.unwrap_or(Duration::from_secs(30 * 60))
    }
}

/// How an operation can end, short of a failure that there is no point in repeating.
pub(super) enum OperationEnd {
    Finished {
        result: Box<api::ActionResult>,
        cached: bool,
    },
    /// `named` holds the resource names of the missing blobs, if the farm gave them.
    LacksBlobs {
        named: Vec<String>,
        message: String,
    },
    Lost(Problem),
}

pub(super) async fn run(
    rpc: &Rpc,
    limits: &Limits,
    action: FileDigest,
    skip_cache: bool,
    tracker: &Tracker,
) -> Attempt<OperationEnd> {
    let request = api::ExecuteRequest {
        instance_name: rpc.instance.clone(),
        action_digest: Some(action.to_wire()),
        skip_cache_lookup: skip_cache,
        inline_stdout: true,
        inline_stderr: true,
        digest_function: SHA256,
        ..Default::default()
    };
    let mut follower =
        Follower { rpc, limits, tracker, request, name: None, submitted: Instant::now(), started: None };
    match select(pin!(follower.follow()), pin!(heartbeat(rpc))).await {
        Either::Left((ending, _)) => ending,
        Either::Right((dead, _)) => Err(dead),
    }
}

/// This is a courtesy, and not every farm offers it.
pub(super) async fn cancel(rpc: &Rpc, tracker: &Tracker) {
    if let (_, Some(name)) = tracker.progress() {
        let request = rpc.request(CancelOperationRequest { name });
        _ = timeout(rpc.meter.connect_timeout(), rpc.operations().cancel_operation(request)).await;
    }
}

/// Returns only when the farm stops answering.
async fn heartbeat(rpc: &Rpc) -> Problem {
    loop {
        sleep(rpc.meter.timeout()).await;
        if let Err(problem) = Capabilities::ask(rpc).await {
            return problem;
        }
    }
}

struct Follower<'a> {
    rpc: &'a Rpc,
    limits: &'a Limits,
    tracker: &'a Tracker,
    request: api::ExecuteRequest,
    name: Option<String>,
    submitted: Instant,
    /// When a worker was first seen to have the action.
    started: Option<Instant>,
}

/// Why a stream of updates was left.
enum Interruption {
    Done(Box<Operation>),
    Broken(Status),
    Overdue,
}

impl Follower<'_> {
    async fn follow(&mut self) -> Attempt<OperationEnd> {
        let (mut breaks, mut rechecked) = (0, false);
        loop {
            let opened = Instant::now();
            match self.listen().await? {
                Interruption::Done(operation) => return conclude(*operation),
                // A farm need not announce that it has started, but it must say so to a new stream.
                Interruption::Overdue if self.started.is_none() && !rechecked => rechecked = true,
                Interruption::Overdue => return Err(self.abandon().await),
                Interruption::Broken(status) => {
                    let method = if self.name.is_some() { "WaitExecution" } else { "Execute" };
                    let problem = problem(method, &status);
                    match status.code() {
                        Code::NotFound if self.name.is_some() => {
                            return Ok(OperationEnd::Lost(problem));
                        }
                        code if means_missing_blobs(code) => return Ok(lacks_blobs(&status)),
                        // This is how proxies end a stream that has been idle for long.
                        Code::DeadlineExceeded | Code::Cancelled if self.name.is_some() => {}
                        _ if problem.is_transient() => {}
                        _ => return Err(problem),
                    }
                    let lasted = self.name.is_some() && opened.elapsed() > self.rpc.meter.timeout();
                    breaks = if lasted { 1 } else { breaks + 1 };
                    if breaks > MOST_BREAKS {
                        return Err(problem);
                    }
                    sleep(problem.asked_pause().max(PAUSE * breaks)).await;
                }
            }
        }
    }

    /// Opens a stream of updates and reads it for as long as that is useful.
    async fn listen(&mut self) -> Attempt<Interruption> {
        let (mut updates, mut update) = match self.rpc.meter.watch(async { Ok(self.open().await) }).await? {
            Ok(opened) => opened,
            Err(status) => return Ok(Interruption::Broken(status)),
        };
        while !update.done {
            self.note(update);
            let left = self.deadline().saturating_duration_since(Instant::now());
            update = match timeout(left, next(&mut updates)).await {
                Ok(Ok(update)) if update.done || !left.is_zero() => update,
                Ok(Err(status)) if !left.is_zero() => return Ok(Interruption::Broken(status)),
                _ => return Ok(Interruption::Overdue),
            };
        }
        Ok(Interruption::Done(Box::new(update)))
    }

    /// Submits the action, or returns to its operation. Either way, the first update comes at once.
    async fn open(&self) -> Result<(Streaming<Operation>, Operation), Status> {
        let mut client = self.rpc.execution();
        let reply = match self.name.clone() {
            None => client.execute(self.rpc.request(self.request.clone())).await?,
            Some(name) => client.wait_execution(self.rpc.request(api::WaitExecutionRequest { name })).await?,
        };
        let mut updates = reply.into_inner();
        let first = next(&mut updates).await?;
        Ok((updates, first))
    }

    fn note(&mut self, update: Operation) {
        let metadata =
            update.metadata.and_then(|any| api::ExecuteOperationMetadata::decode(&any.value[..]).ok());
        // A farm that reports no stages gets the longer limit.
        if !matches!(metadata.map(|metadata| metadata.stage()), Some(Reported::CacheCheck | Reported::Queued))
        {
            self.started.get_or_insert_with(Instant::now);
        }
        if !update.name.is_empty() {
            self.name = Some(update.name);
        }
        self.tracker.advance(
            if self.started.is_some() { ActionStage::Executing } else { ActionStage::Queued },
            self.name.clone(),
        );
    }

    fn deadline(&self) -> Instant {
        self.started.map_or(self.submitted + self.limits.queue, |started| started + self.limits.action())
    }

    async fn abandon(&self) -> Problem {
        cancel(self.rpc, self.tracker).await;
        Problem::new(match self.started {
            None => format!(
                "no worker took an action within {:?}; check the platform properties, or raise '?queue-timeout='",
                self.limits.queue
            ),
            Some(_) => {
                format!("an action ran for over {:?}; '?action-timeout=' allows longer", self.limits.action())
            }
        })
    }
}

async fn next(updates: &mut Streaming<Operation>) -> Result<Operation, Status> {
    updates.message().await?.ok_or_else(|| Status::unavailable("the stream ended before the operation"))
}

fn conclude(operation: Operation) -> Attempt<OperationEnd> {
    let malformed = || Problem::new("the farm finished an operation without a result");
    let response = match operation.result.ok_or_else(malformed)? {
        operation::Result::Response(any) => {
            api::ExecuteResponse::decode(&any.value[..]).map_err(|_| malformed())?
        }
        operation::Result::Error(status) => {
            api::ExecuteResponse { status: Some(status), ..Default::default() }
        }
    };
    match check(response.status) {
        Ok(()) => {
            let result = Box::new(response.result.ok_or_else(malformed)?);
            Ok(OperationEnd::Finished { result, cached: response.cached_result })
        }
        Err(status) if means_missing_blobs(status.code()) => Ok(lacks_blobs(&status)),
        Err(status) => match problem("the action", &status) {
            problem if problem.is_transient() => Ok(OperationEnd::Lost(problem)),
            problem => Err(problem),
        },
    }
}

/// The specification asks for the first; BuildBox answers with the second.
fn means_missing_blobs(code: Code) -> bool {
    matches!(code, Code::FailedPrecondition | Code::NotFound)
}

fn lacks_blobs(status: &Status) -> OperationEnd {
    let named = (details::<PreconditionFailure>(status, "google.rpc.PreconditionFailure").into_iter())
        .flat_map(|failure| failure.violations)
        .filter(|violation| violation.kind == "MISSING")
        .map(|violation| violation.subject)
        .collect();
    OperationEnd::LacksBlobs { named, message: problem("Execute", status).to_string() }
}

/// `google.rpc.PreconditionFailure`, which the generated bindings leave out.
#[derive(Message)]
struct PreconditionFailure {
    #[prost(message, repeated, tag = "1")]
    violations: Vec<Violation>,
}

#[derive(Message)]
struct Violation {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    subject: String,
}
