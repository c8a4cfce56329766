//! fatcc's own folders.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use fatcc_cache::make_private;

use crate::config;

pub(crate) fn path_in(variable: &str) -> Option<PathBuf> {
    config::variable(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(crate) fn cache_folder() -> Option<PathBuf> {
    let usual = || {
        path_in("XDG_CACHE_HOME")
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".cache")))
    };
    path_in("FATCC_CACHE_DIR").or_else(|| Some(usual()?.join("fatcc")))
}

/// A private folder for what this user's processes share while they run.
pub(crate) fn runtime_folder() -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let own_name = format!("fatcc-{user}");
    // A folder that the user has made keeps its mode. If it is open to others, ours goes inside it.
    let named = path_in("FATCC_RUNTIME_DIR").map(|folder| match folder.symlink_metadata() {
        Ok(found) if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 => {
            folder.join(&own_name)
        }
        _ => folder,
    });
    // Not TMPDIR, which build tools give each job its own of.
    let in_tmp = PathBuf::from("/tmp").join(&own_name);
    [named, Some(in_tmp), path_in("XDG_RUNTIME_DIR").map(|folder| folder.join("fatcc"))]
        .into_iter()
        .flatten()
        .filter_map(|folder| std::path::absolute(folder).ok())
        .find(|folder| make_private(folder).is_ok())
}
