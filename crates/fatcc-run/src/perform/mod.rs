//! Doing one task: from the cache if that can be, or else on the farm or here.

mod cached;
mod verify;
mod wrapped;

use fatcc_plan::File;

use crate::admission::Ticket;
use crate::process::{Printed, print_stderr};
use crate::reuse::Verdict;
use crate::task::{Task, Work};
use crate::worker::{Build, Failure, Worker, check_whole};

pub(crate) fn perform(build: &Build<'_>, task: &Task<'_>, ticket: Ticket) -> Result<Printed, Failure> {
    let scratch = &build.scratch.path;
    if build.settings.verbose {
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
                worker.record(task.label.step, &Verdict::NotCached(reason.into()));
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
        check_whole(&output.locate(scratch), &printed)?;
    }
    Ok(printed)
}
