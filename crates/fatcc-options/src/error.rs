//! What can be wrong with a command line.

use std::io;
use std::path::PathBuf;

use fatcc_target::TargetError;

#[derive(Debug, thiserror::Error)]
pub enum OptionError {
    #[error("'{flag}' needs a value")]
    MissingValue { flag: String },
    #[error("invalid value '{value}' for '{flag}'; expected {expected}")]
    InvalidValue { flag: String, value: String, expected: String },
    #[error("unknown option '{flag}'; {hint}")]
    Unknown { flag: String, hint: String },
    #[error("'{flag}' is not supported: {reason}")]
    Refused { flag: String, reason: &'static str },
    #[error("in '{flag}': {source}")]
    Target { flag: String, source: TargetError },
    #[error("cannot read the response file '{}': {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("the response file '{}' {problem}", path.display())]
    ResponseFile { path: PathBuf, problem: String },
}
