//! The cache's size and counters, and eviction.
//!
//! One small locked file keeps a running total, so that no hit or store has to list the folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::Store;

pub(crate) const LEDGER: &str = "ledger.json";

/// How often each thing has happened, by group and then by name.
pub type Counters = BTreeMap<String, BTreeMap<String, u64>>;

/// How much a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// Files.
    pub entries: u64,
    /// Their size, in whole disk blocks.
    pub bytes: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    bytes: u64,
    counters: Counters,
}

fn on_disk(size: u64) -> u64 {
    size.next_multiple_of(4096)
}

impl Store {
    fn with_ledger<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> io::Result<T> {
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.folder.join(LEDGER))?;
        file.lock()?;
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        let mut ledger = serde_json::from_slice(&text)
            .unwrap_or_else(|_| Ledger { bytes: self.usage().bytes, ..Ledger::default() });
        let result = change(&mut ledger);
        if ledger.bytes > self.limit {
            // Making some room at once keeps the next stores from listing the folder again.
            ledger.bytes = self.evict(self.limit / 10 * 8).bytes;
        }
        // One write that covers the old text, so that a kill cannot leave half of each.
        let mut updated = serde_json::to_vec(&ledger)?;
        updated.resize(updated.len().max(text.len()), b' ');
        file.write_all_at(&updated, 0)?;
        Ok(result)
    }

    pub(crate) fn account(&self, before: u64, after: u64) {
        let _ = self.with_ledger(|ledger| {
            ledger.bytes = ledger.bytes.saturating_add(on_disk(after)).saturating_sub(on_disk(before))
        });
    }

    /// Adds to the counters, and returns their totals.
    pub fn count(&self, more: &Counters) -> io::Result<Counters> {
        self.with_ledger(|ledger| {
            for (group, counts) in more {
                for (name, count) in counts {
                    let total =
                        ledger.counters.entry(group.clone()).or_default().entry(name.clone()).or_default();
                    *total = total.saturating_add(*count);
                }
            }
            ledger.counters.clone()
        })
    }

    /// Sets every counter back to zero.
    pub fn reset_counters(&self) -> io::Result<()> {
        self.with_ledger(|ledger| ledger.counters.clear())
    }

    /// Removes the least recently used entries until at most `size` bytes are left, and returns what is.
    pub fn prune(&self, size: u64) -> io::Result<Usage> {
        self.with_ledger(|ledger| {
            let left = self.evict(size);
            ledger.bytes = left.bytes;
            left
        })
    }

    /// What the folder really holds.
    pub fn usage(&self) -> Usage {
        self.evict(u64::MAX)
    }

    fn evict(&self, size: u64) -> Usage {
        let mut files = self.files();
        let mut usage =
            Usage { entries: files.len() as u64, bytes: files.iter().map(|(_, bytes, _)| bytes).sum() };
        files.sort_unstable();
        for (_, bytes, path) in files {
            if usage.bytes > size && fs::remove_file(path).is_ok() {
                usage = Usage { entries: usage.entries - 1, bytes: usage.bytes - bytes };
            }
        }
        usage
    }

    /// Every entry, and every temporary file that a killed process left.
    fn files(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let shards =
            (0..=u8::MAX).filter_map(|shard| fs::read_dir(self.folder.join(format!("{shard:02x}"))).ok());
        let describe = |file: fs::DirEntry| {
            let metadata = file.metadata().ok()?;
            Some((metadata.modified().ok()?, on_disk(metadata.len()), file.path()))
        };
        shards.flatten().flatten().filter_map(describe).collect()
    }
}
