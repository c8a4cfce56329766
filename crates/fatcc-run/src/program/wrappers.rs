//! The wrappers that have led to this process, by their real paths.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

const VARIABLE: &str = "FATCC_WRAPPERS";

/// The outermost comes first.
pub fn so_far() -> Vec<PathBuf> {
    env::var_os(VARIABLE).iter().flat_map(env::split_paths).collect()
}

/// What tells the next fatcc of these.
pub fn variable(wrappers: &[PathBuf]) -> Option<(&'static str, OsString)> {
    Some((VARIABLE, env::join_paths(wrappers).ok()?))
}
