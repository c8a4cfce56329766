//! What a farm is asked to do, and what it answers.

use std::path::PathBuf;

use crate::digest::FileDigest;

/// A command to run in a folder, the input root, that holds only its inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Action {
    /// The program, by its path in the input root, and its arguments.
    pub arguments: Vec<String>,
    /// Its environment variables.
    pub environment: Vec<(String, String)>,
    /// The files that it may read.
    pub inputs: Vec<Input>,
    /// The files that it writes, relative to the input root. The worker makes their folders.
    pub outputs: Vec<String>,
}

/// A file that an [`Action`] needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Its place in the input root: a relative path with no `.` or `..` in it.
    pub path: String,
    /// Where it is on this machine. It is read only if the farm lacks it.
    pub source: PathBuf,
    /// The digest of `source`.
    pub digest: FileDigest,
    /// Whether it may be run.
    pub executable: bool,
}

/// What an [`Action`] did. Every byte has been checked against its digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The command's exit code.
    pub exit_code: i32,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
    /// Its outputs, in the action's order. If the exit code is zero, all of them are here.
    pub outputs: Vec<(String, Vec<u8>)>,
}
