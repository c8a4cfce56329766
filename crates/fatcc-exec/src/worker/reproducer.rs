//! Leaving behind what it takes to see a fault again.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::arg::{File, quote};
use crate::command::Command;

/// A folder that stays, with the temporary inputs of a command and a script that runs it.
pub(crate) struct Reproducer {
    pub folder: PathBuf,
}

impl Reproducer {
    pub(crate) fn create(prefix: &str, command: &Command, scratch: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(scratch.with_file_name(""))?;
        for input in command.reads() {
            if let File::Scratch(name) = input {
                fs::copy(scratch.join(name), folder.path().join(name))?;
            }
        }
        let place = quote([env::current_dir()?]);
        let script =
            [b"#!/bin/sh\ncd ", &place[..], b" || exit\n", &command.line(folder.path()), b"\n"].concat();
        fs::write(folder.path().join("reproduce.sh"), script)?;
        Ok(Self { folder: folder.keep() })
    }

    /// What to type.
    pub(crate) fn invocation(&self) -> String {
        format!("sh {}", String::from_utf8_lossy(&quote([self.folder.join("reproduce.sh")])))
    }
}
