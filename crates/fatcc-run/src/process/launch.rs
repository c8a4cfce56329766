//! A command with real paths.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The kernel takes no argument longer than this. Twice as much in all is within its limit on any stack size in use.
const LONGEST_ARGUMENT: usize = 128 << 10;

#[derive(Clone, Debug, Default)]
pub(crate) struct Launch {
    pub program: PathBuf,
    /// What it is told that it is called, if not its path.
    pub name: Option<OsString>,
    pub args: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub folder: Option<PathBuf>,
    pub stdin: Option<PathBuf>,
    /// Whether it gets our standard input, and a terminal for its messages if we have one.
    pub shares_terminal: bool,
    pub conventions: Conventions,
}

/// What the runner must know of a tool to start it and to read how it ended.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conventions {
    /// If it reads `@file`, how many of its first arguments must stay outside that file.
    pub response_file_after: Option<usize>,
    /// What it prints if it crashes and still exits by itself.
    pub crash_messages: &'static [&'static str],
    /// What it prints if it runs out of memory.
    pub memory_messages: &'static [&'static str],
    /// What marks a line of its messages that differs from run to run.
    pub timing_lines: &'static [&'static str],
    /// Whether it is faster with its heap in huge pages. NVIDIA's tools are slower, and gcc is the same.
    pub gains_from_huge_pages: bool,
}

/// Those of ptxas and the other programs of the CUDA toolkit.
pub(crate) const NVIDIA_TOOL: Conventions = Conventions {
    response_file_after: None,
    crash_messages: &[],
    memory_messages: &["Memory allocation failure", "std::bad_alloc'", "out of memory"],
    timing_lines: &["Compile time = "],
    gains_from_huge_pages: false,
};

impl Launch {
    /// Moves the arguments to a response file at `path`, if the kernel might refuse them and the tool reads one.
    pub(crate) fn shorten(&mut self, path: &Path) -> io::Result<()> {
        let sizes = || self.args.iter().map(|arg| arg.len() + 1 + size_of::<usize>());
        let is_long =
            sizes().any(|size| size > LONGEST_ARGUMENT) || sizes().sum::<usize>() > 2 * LONGEST_ARGUMENT;
        if let (true, Some(kept)) = (is_long, self.conventions.response_file_after) {
            fs::write(path, fatcc_options::response_file::write(&self.args.split_off(kept)))?;
            self.args.push(fatcc_plan::joined("@", path));
        }
        Ok(())
    }
}
