//! fatcc can be started by a tool that another fatcc has started.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::environment::Environment;

const ROLE: &str = "FATCC_STEP";
const WRAPPERS: &str = "FATCC_WRAPPERS";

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
    pub fn of(environment: &Environment) -> Self {
        match environment.get(ROLE) {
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

/// The real paths of the wrappers that have led to this process, the outermost first.
pub fn wrappers_so_far(environment: &Environment) -> Vec<PathBuf> {
    environment.get(WRAPPERS).into_iter().flat_map(env::split_paths).collect()
}

/// What tells the next fatcc of those.
pub fn wrappers_variable(wrappers: &[PathBuf]) -> Option<(&'static str, OsString)> {
    Some((WRAPPERS, env::join_paths(wrappers).ok()?))
}
