//! The size and counters of a cache folder, and eviction.
//!
//! One small locked file keeps a running total, so that no hit or store has to list the folder.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

const NAME: &str = "ledger.json";
/// On a file system without `flock`, whoever makes this file has the lock.
const LOCK_NAME: &str = "ledger.lock";
/// The lock is held for microseconds, or seconds during an eviction, unless its holder has been suspended.
const PATIENCE: Duration = Duration::from_secs(2);

/// How often each thing has happened, by group and then by name.
pub type Counters = BTreeMap<String, BTreeMap<String, u64>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub entries: u64,
    /// Their size, in whole disk blocks.
    pub bytes: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub bytes: u64,
    pub counters: Counters,
}

#[derive(Clone, Debug)]
pub(crate) struct Ledger {
    folder: PathBuf,
    /// Set once a wait for the lock has been in vain, so that a build waits only once.
    is_stuck: Arc<AtomicBool>,
}

/// The open ledger. Dropping it unlocks it.
struct Locked {
    file: File,
    _lock_file: Option<TempPath>,
}

pub(crate) fn on_disk(size: u64) -> u64 {
    size.next_multiple_of(4096)
}

impl Ledger {
    pub(crate) fn of(folder: PathBuf) -> Self {
        Self { folder, is_stuck: Arc::default() }
    }

    pub(crate) fn exists(&self) -> bool {
        self.folder.join(NAME).exists()
    }

    fn lock(&self) -> io::Result<Locked> {
        let path = self.folder.join(NAME);
        let open = || File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let (file, started) = (open()?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Locked { file, _lock_file: None }),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(_)) => {
                    if let Some(lock_file) = self.make_lock_file(started)? {
                        // NFS shows another machine's writes only to a later `open`.
                        return Ok(Locked { file: open()?, _lock_file: Some(lock_file) });
                    }
                }
            }
            if started.elapsed() > PATIENCE || self.is_stuck.load(Ordering::Relaxed) {
                self.is_stuck.store(true, Ordering::Relaxed);
                let problem = format!("another process keeps {NAME} locked; resume or end that process");
                return Err(io::Error::new(io::ErrorKind::TimedOut, problem));
            }
            thread::sleep(Duration::from_micros(200).max(started.elapsed() / 8));
        }
    }

    /// Nothing removes the lock file of a process that was killed, so one that outlasts our patience is taken over.
    fn make_lock_file(&self, started: Instant) -> io::Result<Option<TempPath>> {
        let path = self.folder.join(LOCK_NAME);
        match File::create_new(&path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            Err(_) if started.elapsed() < PATIENCE / 2 => Ok(None),
            _ => TempPath::try_from_path(path).map(Some),
        }
    }

    /// Changes the totals, and evicts entries if they are then over `limit`.
    pub(crate) fn update<T>(&self, limit: u64, change: impl FnOnce(&mut Totals) -> T) -> io::Result<T> {
        let (Locked { file, .. }, mut text) = (&mut self.lock()?, Vec::new());
        file.read_to_end(&mut text)?;
        let mut totals = serde_json::from_slice(&text)
            .unwrap_or_else(|_| Totals { bytes: self.evict(u64::MAX).bytes, ..Totals::default() });
        let result = change(&mut totals);
        if totals.bytes > limit {
            // Making some room at once keeps the next stores from listing the folder again.
            totals.bytes = self.evict(limit / 10 * 8).bytes;
        }
        // One write that covers the old text, so that a kill cannot leave half of each.
        let mut updated = serde_json::to_vec(&totals)?;
        updated.resize(updated.len().max(text.len()), b' ');
        file.write_all_at(&updated, 0)?;
        Ok(result)
    }

    /// Removes the least recently used entries until at most `size` bytes are left, and returns what is.
    pub(crate) fn evict(&self, size: u64) -> Usage {
        self.evict_older(size, SystemTime::UNIX_EPOCH)
    }

    pub(crate) fn evict_older(&self, size: u64, since: SystemTime) -> Usage {
        let mut files = self.files();
        let mut usage =
            Usage { entries: files.len() as u64, bytes: files.iter().map(|(_, bytes, _)| bytes).sum() };
        files.sort_unstable();
        for (used, bytes, path) in files {
            if (usage.bytes > size || used < since) && fs::remove_file(path).is_ok() {
                usage = Usage { entries: usage.entries - 1, bytes: usage.bytes - bytes };
            }
        }
        usage
    }

    /// Every entry, and every temporary file that a killed process left.
    pub(crate) fn files(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let shards =
            (0..=u8::MAX).filter_map(|shard| fs::read_dir(self.folder.join(format!("{shard:02x}"))).ok());
        let describe = |file: fs::DirEntry| {
            let metadata = file.metadata().ok()?;
            Some((metadata.modified().ok()?, on_disk(metadata.len()), file.path()))
        };
        shards.flatten().flatten().filter_map(describe).collect()
    }
}
