//! Source files, each read, hashed and scanned once for all the passes that use it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use fatcc_cache::{Digest, Stamp};
use fatcc_headers::{Scan, scan};

use crate::sync::lock;

/// A larger file is data. Whoever needs to know what it says must ask the compiler.
const LARGEST: u64 = 8 << 20;

/// One version of a source file.
#[derive(Debug)]
pub(crate) struct Source {
    /// Its stamp after it was read.
    pub stamp: Stamp,
    /// Whether the stamp could be trusted by then to stand for the contents.
    settled: bool,
    /// The digest of its contents.
    pub digest: Digest,
    /// Its size.
    pub size: u64,
    /// What it says.
    pub scan: Scan,
}

/// The files read so far.
#[derive(Debug, Default)]
pub(crate) struct Sources(Mutex<HashMap<OsString, Arc<Source>>>);

impl Sources {
    /// A file as it is now; `None` if it is not a readable, regular file of a usual size.
    pub(crate) fn get(&self, path: &Path) -> Option<Arc<Source>> {
        let known = || lock(&self.0);
        let before = Stamp::of(path).filter(|stamp| stamp.size <= LARGEST)?;
        if let Some(source) =
            known().get(path.as_os_str()).filter(|source| source.settled && source.stamp == before)
        {
            return Some(Arc::clone(source));
        }
        let was_settled = before.trusted(path).is_some();
        let text = path.is_file().then(|| fs::read(path).ok())??;
        let stamp = Stamp::of(path)?;
        let source = Source {
            stamp,
            settled: was_settled && stamp == before,
            digest: Digest::of(&text),
            size: text.len() as u64,
            scan: scan(&text),
        };
        let source = Arc::new(source);
        known().insert(path.into(), Arc::clone(&source));
        Some(source)
    }
}
