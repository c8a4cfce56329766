//! What only one of a user's processes should do.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use fatcc_cache::Digest;

use super::shared_files::{is_suspended, open_shared};
use crate::options::RunOptions;

const BUILDS_KEPT: usize = 16;

/// The right to make the result of a key. The kernel takes it from a process that dies.
pub(crate) struct Making {
    _locked: File,
    path: PathBuf,
}

/// Another process is at work on it.
pub(crate) struct Taken;

impl Making {
    /// `None` if there is no way to tell, or the other process is suspended.
    pub(crate) fn try_to_start(options: &RunOptions, key: Digest) -> Result<Option<Self>, Taken> {
        let path = options.runtime_folder.as_ref().map(|folder| folder.join(format!("making-{key}")));
        let Some((file, path)) = path.and_then(|path| open_shared(&path).zip(Some(path))) else {
            return Ok(None);
        };
        match file.try_lock() {
            Ok(()) => {
                let _ = file.write_all_at(&std::process::id().to_le_bytes(), 0);
                Ok(Some(Self { _locked: file, path }))
            }
            Err(TryLockError::WouldBlock) => {
                let mut holder = [0; 4];
                let _ = file.read_exact_at(&mut holder, 0);
                if is_suspended(u32::from_le_bytes(holder).into()) { Ok(None) } else { Err(Taken) }
            }
            Err(TryLockError::Error(_)) => Ok(None),
        }
    }
}

impl Drop for Making {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl RunOptions {
    /// Of the commands that a build tool runs, only the first to ask should warn of a `topic`.
    pub fn is_first_in_build(&self, topic: &str) -> bool {
        let build = self.build();
        let folder = self.runtime_folder.as_ref().filter(|_| build.has_build_tool);
        let Some(path) = folder.map(|folder| folder.join(format!("warned-of-{topic}"))) else { return true };
        let Some(locked) = open_shared(&path) else { return true };
        let (_, line) = (locked.lock(), format!("{}\n", build.name()));
        let builds = fs::read_to_string(&path).unwrap_or_default();
        let latest = Vec::from_iter(builds.split_inclusive('\n').take(BUILDS_KEPT));
        let is_first = !latest.contains(&line.as_str());
        if is_first {
            let _ = fs::write(&path, line + &latest.concat());
        }
        is_first
    }
}
