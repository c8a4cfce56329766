//! Why a task gave no outputs.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::options::RunOptions;
use crate::process::Printed;

pub enum Failure {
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
    pub fn ours(problem: String) -> Self {
        Self::Other { problem, printed: Printed::default() }
    }

    pub fn file(path: &Path, error: &io::Error) -> Self {
        Self::ours(format!("'{}': {error}", path.display()))
    }
}

impl RunOptions {
    /// Refuses an output that a tool left unfinished while reporting success, as some do on a full disk.
    pub fn check_whole(&self, path: &Path, printed: &Printed) -> Result<(), Failure> {
        let mut start = Vec::new();
        let read =
            File::open(path).and_then(|file| (&file).take(64).read_to_end(&mut start).and(file.metadata()));
        let least = (self.catalog.least_size)(path, &start);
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
}
