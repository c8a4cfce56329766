//! Why a task gave no outputs.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::process::Printed;

pub(crate) enum Failure {
    /// It was no longer wanted.
    Stopped,
    /// A shortcut has proved unsound, so the build must start again without any.
    StartOver,
    /// A tool refused its input.
    Refused { code: u8, printed: Printed },
    /// Anything else, with what the tool had printed.
    Other { problem: String, printed: Printed },
}

impl Failure {
    pub(crate) fn ours(problem: String) -> Self {
        Self::Other { problem, printed: Printed::default() }
    }

    pub(crate) fn file(path: &Path, error: &io::Error) -> Self {
        Self::ours(format!("'{}': {error}", path.display()))
    }
}

/// Refuses an output that a tool left unfinished while reporting success, as some do on a full disk.
pub(crate) fn check_whole(path: &Path, printed: &Printed) -> Result<(), Failure> {
    let mut start = Vec::new();
    let read =
        File::open(path).and_then(|file| (&file).take(64).read_to_end(&mut start).and(file.metadata()));
    let is_binary = path
        .extension()
        .is_some_and(|extension| ["o", "cubin", "fatbin", "out"].iter().any(|binary| extension == *binary));
    let least = fatcc_container::stated_size(&start).unwrap_or(u64::from(is_binary));
    let problem = match read.map(|file| file.len()) {
        Ok(size) if size >= least => return Ok(()),
        Ok(size) => format!("wrote only {size} bytes of its output; is the disk full?"),
        Err(_) => format!("did not write '{}'", path.display()),
    };
    Err(Failure::Other {
        problem: format!("the tool reported success, but {problem}"),
        printed: printed.clone(),
    })
}
