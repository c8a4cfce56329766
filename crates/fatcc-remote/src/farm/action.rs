//! What a farm is asked to do, and what it answers.

use std::path::PathBuf;

use crate::digest::FileDigest;

/// A command to run in a folder, the input root, that holds only its inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RemoteAction {
    /// The program, by its path in the input root, and its arguments.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub inputs: Vec<RemoteInput>,
    /// The files that it writes, relative to the input root. The worker makes their folders.
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteInput {
    /// Its place in the input root: a relative path with no `.` or `..` in it.
    pub path: String,
    /// Where it is on this machine. It is read only if the farm lacks it.
    pub source: PathBuf,
    pub digest: FileDigest,
    pub executable: bool,
}

/// What an [`Action`] did. Every byte has been checked against its digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteOutcome {
    pub exit_code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Its outputs, in the action's order. If the exit code is zero, all of them are here.
    pub outputs: Vec<(String, Vec<u8>)>,
}
