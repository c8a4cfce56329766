//! Doing one task: from the cache if that can be, or else on the farm or here.

mod cached;
mod verify;
mod wrapped;

use crate::admission::Ticket;
use crate::arg::File;
use crate::process::{Printed, print_stderr};
use crate::reuse::Verdict;
use crate::task::{Task, Work};
use crate::worker::{Failure, SharedState, Worker};

pub(crate) fn perform(build: &SharedState<'_>, task: &Task<'_>, ticket: Ticket) -> Result<Printed, Failure> {
    let scratch = &build.scratch.path;
    if build.options.verbose {
        print_stderr(&[b" ", &task.command.line(scratch)[..], b"\n"].concat());
    }
    let mut worker = Worker::new(build, ticket, task.label, task.cost, &task.command);
    let result = match &task.work {
        Work::Cached(work) => match &build.cache {
            None => work.run_uncached(&mut worker),
            Some(cache) if worker.tool().is_some() => cached::perform(&mut worker, cache, work.as_ref()),
            Some(_) => wrapped::perform(&mut worker, work.step()),
        },
        Work::Unknown { reason } => {
            if let Some(reason) = *reason {
                worker.record(task.label.step, &Verdict::not_cached(reason));
            }
            worker.run_plainly()
        }
        Work::Internal(work) => {
            worker.release_slot();
            work(scratch).map(|()| Printed::default())
        }
    };
    worker.finish();
    let printed = result?;
    for output in task.command.writes().filter(|file| matches!(file, File::Scratch(_))) {
        build.options.check_whole(&output.locate(scratch), &printed)?;
    }
    Ok(printed)
}
