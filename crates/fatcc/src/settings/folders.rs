//! fatcc's own folders.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fatcc_cache::make_private;
use fatcc_exec::Environment;

/// fatcc's folder in one of XDG's, which is `usual` in the home folder unless `variable` names it.
pub(super) fn of_user(environment: &Environment, variable: &str, usual: &str) -> Option<PathBuf> {
    let named = environment.get(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(usual)))?.join("fatcc"))
}

/// A private folder for what this user's processes share while they run.
pub(super) fn runtime(environment: &Environment, named: Option<PathBuf>) -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let own_name = format!("fatcc-{user}");
    // A folder that the user has made keeps its mode. If it is open to others, ours goes inside it.
    let named = named.map(|folder| match folder.symlink_metadata() {
        Ok(found) if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 => {
            folder.join(&own_name)
        }
        _ => folder,
    });
    // Not TMPDIR, which build tools give each job its own of.
    let in_tmp = PathBuf::from("/tmp").join(&own_name);
    [
        named,
        Some(in_tmp),
        environment
            .get("XDG_RUNTIME_DIR")
            .filter(|folder| !folder.is_empty())
            .map(|folder| Path::new(folder).join("fatcc")),
    ]
    .into_iter()
    .flatten()
    .filter_map(|folder| std::path::absolute(folder).ok())
    .find(|folder| make_private(folder).is_ok())
}
