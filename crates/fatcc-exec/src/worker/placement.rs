//! Running a task wherever it ends sooner: here or on the farm.
//!
//! How long the farm will take cannot be known, so nothing is staked on it. A task stays here if it is quick or
//! a slot is idle. Otherwise it is sent, and a slot that falls idle later runs it as well; the first result stands.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use fatcc_journal::{Micros, SpanKind};
use fatcc_remote::RemoteOutcome;

use super::failure::Failure;
use super::tools::Worker;
use crate::admission::Idle;
use crate::process::terminal;
use crate::remote::{Farm, FarmJob, Submission};
use crate::reuse::Timings;

/// A task that last took less than this ends here before a worker would have its inputs.
const QUICK: Micros = 300_000;
/// How often a task that is on the farm looks for an idle slot.
const POLL: Duration = Duration::from_millis(50);

/// A task in a form that a worker can run.
pub trait Portable {
    type Output;
    /// Whether it takes a tool's run to find the task's inputs, which is wasted if the farm then loses.
    const LISTS_INPUTS: bool;

    /// `None` if a worker might not give what this machine gives.
    fn job(&mut self, worker: &mut Worker<'_>) -> Result<Option<FarmJob>, Failure>;

    /// Puts the results of a run that succeeded where a local run would.
    fn accept(&mut self, worker: &mut Worker<'_>, outcome: RemoteOutcome) -> Result<Self::Output, Rejected>;
}

pub enum Rejected {
    /// It may differ from this machine's, for a reason that `cache stats` counts.
    MayDiffer(&'static str),
    Damaged,
}

/// `here` does the task on this machine. It may be cut short, and called again.
pub fn wherever_sooner<P: Portable, E: From<Failure>>(
    worker: &mut Worker<'_>,
    mut portable: P,
    here: impl Fn(&mut Worker<'_>) -> Result<P::Output, E>,
) -> Result<P::Output, E> {
    let build = worker.build;
    let Some(farm) = build.farm.as_ref().filter(|farm| farm.server.is_up()) else { return here(worker) };
    if !build.options.always_remote && stays_here::<P>(worker, farm) {
        return here(worker);
    }
    let spent_before = worker.record.time_in(SpanKind::Tool);
    let job = match worker
        .tool()
        .and_then(|tool| build.options.environment.for_worker(tool, &worker.command.variables))
    {
        Some(more) => {
            portable.job(worker)?.map(|job| FarmJob { variables: [job.variables, more].concat(), ..job })
        }
        None => None,
    };
    let Some(submission) = job.and_then(|job| farm.submit(job)) else {
        worker.count("build farm", "not sent: it may depend on this machine");
        return here(worker);
    };
    let (preparation, sent) = (worker.record.time_in(SpanKind::Tool) - spent_before, Instant::now());
    let submission = Arc::new(submission);
    worker.release_slot();

    let mut is_in_hand = false;
    worker.stand_by(is_in_hand);
    while !submission.ends_within(POLL) {
        if worker.is_stopped() {
            return Err(Failure::Stopped.into());
        }
        if build.options.always_remote {
            continue;
        }
        is_in_hand = submission.is_executing() && (is_in_hand || farm.is_winning());
        worker.stand_by(is_in_hand);
        if worker.take_idle_slot(Idle::Any)
            && let Some(result) = race(worker, &submission, &here)
        {
            farm.note_loss(&submission, Duration::from_micros(preparation));
            return result;
        }
    }
    // Others would go on yielding idle slots to a task that still stood by.
    worker.release_slot();

    let Some(outcome) = farm.collect(&submission) else { return here(worker) };
    let (step, exit_code) = (worker.label.step, outcome.exit_code);
    let complaint =
        outcome.stderr.lines().next().map(|line| format!(" ({:.200})", line.escape_ascii().to_string()));
    let lacks_colors =
        worker.command.shares_terminal && terminal::widths().is_some() && !outcome.stderr.is_empty();
    let accepted = (exit_code == 0).then(|| match lacks_colors {
        true => Err(Rejected::MayDiffer("the worker has no terminal")),
        false => portable.accept(worker, outcome),
    });
    let problem = match accepted {
        Some(Ok(output)) => {
            farm.note_win();
            worker.span(&format!("remote {step}"), SpanKind::Remote, sent);
            worker.count("build farm", &format!("remote {step}"));
            return Ok(output);
        }
        Some(Err(Rejected::MayDiffer(reason))) => {
            worker.count("build farm", &format!("run here after all: {reason}"));
            return here(worker);
        }
        Some(Err(Rejected::Damaged)) => "returned a damaged result".to_owned(),
        None => format!("failed with exit code {exit_code}{}", complaint.unwrap_or_default()),
    };
    // A failure is run again here, so that a worker's fault is not taken for the source's.
    worker.count("build farm", "failed and run here");
    let output = here(worker)?;
    farm.server.warn(format!("a worker {problem} for the {}", worker.label.in_words(build.units)));
    Ok(output)
}

fn stays_here<P: Portable>(worker: &mut Worker<'_>, farm: &Farm<'_>) -> bool {
    let (build, label) = (worker.build, worker.label);
    let timing = || Timings::of(build.options.store.as_ref()?, &build.units[label.unit?]).get(&label);
    if timing().is_some_and(|timing| (1..QUICK).contains(&timing.last))
        || (P::LISTS_INPUTS && farm.is_resting())
    {
        return true;
    }
    // One slot stays free for the short steps that feed the farm, since this run could not give way to them.
    worker.take_idle_slot(Idle::AllButOne)
}

/// Runs a task here while the farm has it too. `None` if that run was cut short.
fn race<T, E>(
    worker: &mut Worker<'_>,
    submission: &Arc<Submission>,
    here: &impl Fn(&mut Worker<'_>) -> Result<T, E>,
) -> Option<Result<T, E>> {
    // The farm is full, and its next free worker is better spent on another task.
    if submission.is_stuck_in_queue() {
        submission.cancel();
        return Some(here(worker));
    }
    worker.start_race(Arc::clone(submission));
    let result = here(worker);
    if worker.end_race() && result.is_err() {
        worker.release_slot();
        return None;
    }
    Some(result)
}
