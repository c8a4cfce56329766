//! What `stat` says of a file, and when that can be trusted.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::machine::{self, FileSystem};

const SECOND: i64 = 1_000_000_000;
/// The coarsest timestamps of any file system in use.
const COARSEST: i64 = 2 * SECOND;

/// A time, in nanoseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(i64);

impl Moment {
    fn new(seconds: i64, nanoseconds: i64) -> Self {
        Self(seconds.saturating_mul(SECOND).saturating_add(nanoseconds))
    }

    pub fn now() -> Self {
        let time = clock_gettime(ClockId::Realtime);
        Self::new(time.tv_sec, time.tv_nsec)
    }

    pub fn elapsed(self) -> Duration {
        Duration::from_nanos(Self::now().0.abs_diff(self.0))
    }
}

/// A device, and a file's number on it.
pub(crate) type Inode = (u64, u64);

/// The identity and last change of a file or folder. It means nothing on another machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub(crate) inode: Inode,
    /// In bytes.
    pub size: u64,
    modified: Moment,
    /// Unlike `modified`, no program can set this.
    changed: Moment,
}

impl Stamp {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from_metadata)
    }

    pub(crate) fn from_metadata(file: &Metadata) -> Self {
        let (modified, changed) =
            (Moment::new(file.mtime(), file.mtime_nsec()), Moment::new(file.ctime(), file.ctime_nsec()));
        Self { inode: (file.dev(), file.ino()), size: file.size(), modified, changed }
    }

    pub(crate) fn modified_second(self) -> i64 {
        self.modified.0.div_euclid(SECOND)
    }

    /// Whether both stamps are of one file, by whatever path.
    pub fn same_file(self, other: Self) -> bool {
        self.inode == other.inode
    }

    /// The stamp, if any further change to the file at `path` must give another: it is old enough, and this
    /// machine's kernel made it.
    pub fn trusted(self, path: &Path) -> Option<Self> {
        let is_local = || match machine::file_system(path, self.inode.0) {
            FileSystem::Local => true,
            FileSystem::Overlay => self.changed.0 % SECOND != 0,
            FileSystem::Other => false,
        };
        let is_settled = self.changed.0.saturating_add(COARSEST) < Moment::now().0;
        (is_settled && machine::boot().is_some() && is_local()).then_some(self)
    }
}
