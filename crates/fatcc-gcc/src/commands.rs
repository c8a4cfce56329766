//! What the driver of gcc or clang would run for a compile.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_exec::{Failure, Launch, Worker, locate};

use crate::flags::PlainFlags;

/// The task's program, with other arguments.
pub(crate) fn launch(worker: &Worker<'_>, args: Vec<OsString>) -> Launch {
    Launch { args, shares_terminal: false, ..worker.command.launch(&worker.build.scratch.path) }
}

/// The words of each command. `None` if the driver has anything to say, or takes flags from a file of clang's.
pub(crate) fn behind_driver(
    worker: &mut Worker<'_>,
    flags: &PlainFlags,
) -> Result<Option<Vec<Vec<String>>>, Failure> {
    let mut args = flags.to_read();
    args.retain(|arg| arg != "-pipe");
    args.extend([flags.action.flag().into(), "-o".into(), flags.output.clone().into(), "-###".into()]);
    let finished = worker.run_to_end("plan", &launch(worker, args))?;
    let is_plain = |answer: &&str| {
        finished.status.success() && !answer.contains("warning: ") && !answer.contains("Configuration file: ")
    };
    let is_command = |line: &&str| line.starts_with(' ') && *line != " (in-process)";
    let answer = finished.printed.stderr.to_str().ok().filter(is_plain);
    Ok(answer.and_then(|answer| answer.lines().filter(is_command).map(shlex::split).collect()))
}

pub(crate) fn program_of(worker: &Worker<'_>, words: &[String]) -> Option<PathBuf> {
    locate(Path::new(words.first()?), &worker.command.variables, &worker.build.options.environment)
}
