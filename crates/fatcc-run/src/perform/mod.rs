//! Doing one task: from the cache if that can be, or else on the farm or here.

mod declared;
mod headers;
mod portable;
mod verify;

use std::fs;

use fatcc_plan::File;

use crate::admission::Ticket;
use crate::command::Folder;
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
        Work::Declared { may_leave_machine, dated_files } => {
            let contents = task
                .command
                .reads()
                .filter_map(|file| Some((*dated_files)?(&fs::read(file.locate(scratch)).ok()?)));
            let dated = contents
                .flatten()
                .filter(|path| path.is_absolute() || task.command.folder == Folder::Callers);
            declared::perform(&mut worker, *may_leave_machine, dated.collect())
        }
        Work::Headers(front_end) => headers::perform(&mut worker, front_end.as_ref()),
        Work::Unknown { reason } => {
            if let Some(reason) = reason {
                worker.record(task.label.step, &Verdict::NotCached(reason));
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
