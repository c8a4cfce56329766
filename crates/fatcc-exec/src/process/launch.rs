//! A command with real paths.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{fs, io, process};

use crate::environment::{Environment, Overrides};

/// The kernel takes no argument longer than this. Twice as much in all is within its limit on any stack size in use.
const LONGEST_ARGUMENT: usize = 128 << 10;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: PathBuf,
    /// What it is told that it is called, if not its path.
    pub name: Option<OsString>,
    pub args: Vec<OsString>,
    pub variables: Overrides,
    pub folder: Option<PathBuf>,
    pub stdin: Option<PathBuf>,
    /// Whether it gets our standard input, and a terminal for its messages if we have one.
    pub shares_terminal: bool,
    pub conventions: Conventions,
}

/// What the executor must know of a tool to start it and to read how it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conventions {
    /// If it reads `@file`, how many of its first arguments must stay outside that file.
    pub response_file_after: Option<usize>,
    /// What it prints if it crashes and still exits by itself.
    pub crash_messages: &'static [&'static str],
    /// What it prints if it runs out of memory.
    pub memory_messages: &'static [&'static str],
    /// What marks a line of its messages that differs from run to run.
    pub timing_lines: &'static [&'static str],
    pub gains_from_huge_pages: bool,
}

impl Launch {
    pub fn new(program: &Path, args: Vec<OsString>) -> Self {
        Self { program: program.to_owned(), args, ..Self::default() }
    }

    pub(crate) fn process(&self, environment: &Environment) -> process::Command {
        let mut command = process::Command::new(&self.program);
        command.arg0(self.name.as_deref().unwrap_or(self.program.as_os_str())).args(&self.args);
        environment.give_to(&mut command).envs(self.variables.set.iter().cloned());
        if !self.variables.path_prefix.is_empty() {
            command.env("PATH", environment.search_path_of(&self.variables));
        }
        command
    }

    /// Moves the arguments to a response file at `path`, if the kernel might refuse them and the tool reads one.
    pub fn shorten(&mut self, path: &Path) -> io::Result<()> {
        let sizes = || self.args.iter().map(|arg| arg.len() + 1 + size_of::<usize>());
        let is_long =
            sizes().any(|size| size > LONGEST_ARGUMENT) || sizes().sum::<usize>() > 2 * LONGEST_ARGUMENT;
        if let (true, Some(kept)) = (is_long, self.conventions.response_file_after) {
            fs::write(path, response_file(&self.args.split_off(kept)))?;
            self.args.push(OsString::from_iter(["@".as_ref(), path.as_os_str()]));
        }
        Ok(())
    }
}

pub fn response_file(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        for &byte in word.as_bytes() {
            if byte.is_ascii_whitespace() || b"\\\"'".contains(&byte) {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.push(b'\n');
    }
    text
}
