//! The files through which the processes of one user share slots and memory.

use std::fs::{self, File};
use std::path::Path;

pub(super) fn open_shared(path: &Path) -> Option<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path).ok()
}

/// Whether a process has been stopped, as by Ctrl-Z. What it holds is then lent to the others.
pub(super) fn is_suspended(pid: u64) -> bool {
    if pid == u64::from(std::process::id()) {
        return false;
    }
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    status.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with('T'))
}
