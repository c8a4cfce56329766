//! The files through which the processes of one user share slots and memory.

use std::fs::File;
use std::path::Path;

use procfs::process::Process;

pub(super) fn open_shared(path: &Path) -> Option<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path).ok()
}

/// Whether a process has been stopped, as by Ctrl-Z. What it holds is then lent to the others.
pub(super) fn is_suspended(pid: u64) -> bool {
    let state = || Some(Process::new(pid.try_into().ok()?).ok()?.stat().ok()?.state);
    pid != u64::from(std::process::id()) && state() == Some('T')
}
