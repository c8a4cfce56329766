//! The temporary folder of a build.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;
use fatcc_cache::bytes_of;

use super::janitor::Janitor;
use crate::options::RunOptions;

/// Removed when it is dropped, or by the janitor if that never happens.
pub struct Scratch {
    pub path: PathBuf,
    pub(crate) janitor: Arc<Janitor>,
}

impl Scratch {
    pub(crate) fn create(options: &RunOptions) -> io::Result<Self> {
        let name = format!("fatcc-{:016x}", RandomState::new().hash_one(std::process::id()));
        let path = std::path::absolute(options.environment.temporary_folder())?.join(name);
        // The janitor comes first, so that there is no moment at which a kill would leave the folder.
        let scratch = Self { janitor: Arc::new(Janitor::start(options, &path)), path };
        DirBuilder::new().mode(0o700).create(&scratch.path)?;
        Ok(scratch)
    }

    /// The folder will be gone by the time that anyone reads a message, so its files go by their names alone.
    pub(crate) fn hide(&self, text: &[u8]) -> Vec<u8> {
        text.replace([bytes_of(&self.path), b"/"].concat(), "")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
        self.janitor.dismiss();
    }
}
