//! fatcc can be started by a tool that another fatcc has started.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

const ROLE: &str = "FATCC_STEP";

/// What this process is to another fatcc above it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// There is none.
    Command,
    /// A wrapper that is one of that one's steps has started it. It leaves word of what it did in this temporary file.
    Step(PathBuf),
    /// A compiler that the other runs has started it, by a link. It only starts the compiler that the link stands for.
    Bystander,
}

impl Role {
    /// That of this process.
    pub fn current() -> Self {
        match env::var_os(ROLE) {
            None => Self::Command,
            Some(file) if file.is_empty() => Self::Bystander,
            Some(file) => Self::Step(file.into()),
        }
    }

    /// The variable that gives it to any fatcc below a command.
    pub fn variable(&self) -> (OsString, OsString) {
        (ROLE.into(), if let Self::Step(file) = self { file.into() } else { OsString::new() })
    }
}
