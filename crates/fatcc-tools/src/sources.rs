//! Source files, each read, hashed and scanned once for all the passes that use it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use fatcc_cache::{Digest, Stamp};
use fatcc_exec::lock;
use fatcc_headers::{Scan, scan};

/// A larger file is data. Whoever needs to know what it says must ask the compiler.
const LARGEST: u64 = 8 << 20;

#[derive(Debug)]
pub struct SourceFile {
    /// Its stamp after it was read.
    pub stamp: Stamp,
    /// Whether the stamp could be trusted by then to stand for the contents.
    settled: bool,
    pub digest: Digest,
    pub size: u64,
    pub scan: Scan,
}

#[derive(Debug, Default)]
pub struct Sources(Mutex<HashMap<OsString, Arc<SourceFile>>>);

impl Sources {
    /// A file as it is now; `None` if it is not a readable, regular file of a usual size.
    pub fn get(&self, path: &Path) -> Option<Arc<SourceFile>> {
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
        let source = SourceFile {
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
