//! A script or program in front of a tool. It may do anything, so it runs every time, and fatcc stands in for the tool that it starts.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Digest, bytes_of};
use fatcc_observe::intercept::{self, LIBRARY, LIBRARY_SUFFIX};
use rustix::fs::{StatVfsMountFlags, statvfs};

use crate::options::RunOptions;

pub const NO_LIBRARY: &str = "fatcc has no folder from which a program could load its library";

/// The variables under which a wrapper starts fatcc in place of a compiler; `None` if that cannot be arranged.
pub fn interception(options: &RunOptions) -> Option<[(OsString, OsString); 2]> {
    let folders =
        options.runtime_folder.as_deref().into_iter().chain(options.store.iter().map(|store| store.folder()));
    let library = folders.filter(|_| !LIBRARY.is_empty()).find_map(install)?;
    Some(intercept::variables(
        &library,
        options.executable.as_ref()?,
        options.environment.get(intercept::PRELOAD),
    ))
}

fn install(folder: &Path) -> Option<PathBuf> {
    // The loader splits its list at these, and complains aloud of a library that it cannot map.
    if bytes_of(folder).find_byteset(b" :$").is_some()
        || statvfs(folder).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC)
    {
        return None;
    }
    let path = folder.join(format!("{:.16}{LIBRARY_SUFFIX}", Digest::of(LIBRARY).to_string()));
    if fs::read(&path).ok().is_none_or(|contents| contents != LIBRARY) {
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(LIBRARY).ok()?;
        file.persist(&path).ok()?;
    }
    Some(path)
}
