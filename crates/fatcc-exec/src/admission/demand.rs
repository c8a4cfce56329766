//! Whether any of a user's processes has a task that waits for a slot. Each that has holds a shared lock on one file.

use std::fs::File;
use std::path::Path;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::shared_files::{is_suspended, open_shared};

#[derive(Default)]
pub(super) struct Demand {
    file: Option<File>,
    /// How many tasks of this process wait.
    here: usize,
}

impl Demand {
    pub(super) fn shared_in(folder: &Path) -> Self {
        Self { file: open_shared(&folder.join("demand-v1")), here: 0 }
    }

    pub(super) fn change(&mut self, by: isize) {
        self.here = self.here.saturating_add_signed(by);
        let operation = if self.here > 0 {
            FlockOperation::NonBlockingLockShared
        } else {
            FlockOperation::NonBlockingUnlock
        };
        self.file.as_ref().inspect(|file| _ = fcntl_lock(file, operation));
    }

    pub(super) fn exists(&self) -> bool {
        let holder = || fcntl_getlk(self.file.as_ref()?, &Flock::from(FlockType::WriteLock)).ok()?;
        let is_running =
            |lock: Flock| !lock.pid.is_some_and(|pid| is_suspended(pid.as_raw_pid().unsigned_abs().into()));
        self.here > 0 || holder().is_some_and(is_running)
    }
}
