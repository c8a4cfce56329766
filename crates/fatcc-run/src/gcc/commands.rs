//! What the driver of gcc or clang would run for a compile.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::flags::Flags;
use crate::process::Launch;
use crate::program::locate;
use crate::worker::{Failure, Worker};

/// The task's program, with other arguments.
pub(super) fn launch(worker: &Worker<'_>, args: Vec<OsString>) -> Launch {
    Launch { args, shares_terminal: false, ..worker.command.launch(&worker.build.scratch.path) }
}

/// The words of each command. `None` if the driver has anything to say, or takes flags from a file of clang's.
pub(super) fn behind_driver(
    worker: &mut Worker<'_>,
    flags: &Flags,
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

/// The program of one of those commands.
pub(super) fn program_of(worker: &Worker<'_>, words: &[String]) -> Option<PathBuf> {
    let set = worker.command.variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
    locate(Path::new(words.first()?), &set.or_else(|| std::env::var_os("PATH"))?)
}
