//! What `stat` says of a file, and when that can be trusted.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000_000;
/// The coarsest timestamps of any file system in use.
const COARSEST: i64 = 2 * SECOND;

/// A time, in nanoseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(i64);

impl Moment {
    fn new(seconds: i64, nanoseconds: i64) -> Self {
        Self(seconds.saturating_mul(SECOND).saturating_add(nanoseconds))
    }

    fn on(clock: ClockId) -> Self {
        let time = clock_gettime(clock);
        Self::new(time.tv_sec, time.tv_nsec)
    }

    /// Now.
    pub fn now() -> Self {
        Self::on(ClockId::Realtime)
    }

    /// Waits, a few milliseconds at most, until every later change to a file is stamped later than this.
    /// The kernel stamps files from a clock that lags by up to a tick.
    pub fn wait_until_past(self) {
        for _ in (0..20).take_while(|_| Self::on(ClockId::RealtimeCoarse) < self) {
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// How long ago this was.
    pub fn elapsed(self) -> Duration {
        Duration::from_nanos(Self::now().0.abs_diff(self.0))
    }
}

/// The identity and last change of a file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: (u64, u64),
    size: u64,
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

    pub(crate) fn inode(self) -> (u64, u64) {
        self.inode
    }

    pub(crate) fn modified_second(self) -> i64 {
        self.modified.0.div_euclid(SECOND)
    }

    /// A write sets both times. A rename sets only one.
    pub(crate) fn last_change_was_a_write(self) -> bool {
        self.changed == self.modified
    }

    /// Whether both stamps are of one file, by whatever path.
    pub fn same_file(self, other: Self) -> bool {
        self.inode == other.inode
    }

    /// Whether the file may have changed at or after `moment`.
    pub fn changed_since(self, moment: Moment) -> bool {
        let rounding = if self.changed.0 % SECOND == 0 { COARSEST } else { 0 };
        self.changed.0.saturating_add(rounding) >= moment.0
    }

    /// The stamp, if it is old enough that any further change must give another.
    pub fn settled(self) -> Option<Self> {
        (self.changed.0.saturating_add(COARSEST) < Moment::now().0).then_some(self)
    }
}
