//! Slots: tokens of a jobserver, or else lock files that all of a user's fatcc processes share.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};

use jobserver::{Acquired, Client, HelperThread};
use rustix::thread::{CpuSet, sched_getaffinity};

use super::shared_files::{is_suspended, open_shared};
use crate::options::RunOptions;
use crate::process::janitor::Janitor;
use crate::sync::lock;

pub(super) enum Slot {
    /// The one that a jobserver's every client has without asking.
    Implicit,
    Token(#[allow(dead_code, reason = "dropping it returns it")] JobToken),
    /// The kernel unlocks the file if this process dies.
    Locked(#[allow(dead_code, reason = "closing it unlocks")] File),
    /// Counted by this process alone, since there is no folder to share.
    Private,
}

pub(super) struct JobToken {
    _acquired: Acquired,
    janitor: Arc<Janitor>,
}

impl Drop for JobToken {
    fn drop(&mut self) {
        self.janitor.tokens_changed(-1);
    }
}

/// What the thread that waits for tokens shares with the gate.
#[derive(Default)]
struct TokenRequest {
    wanted: bool,
    pending: bool,
    arrived: Option<JobToken>,
}

pub(super) struct Slots {
    jobserver: Option<Client>,
    helper: Option<HelperThread>,
    request: Arc<Mutex<TokenRequest>>,
    implicit_is_free: bool,
    folder: Option<PathBuf>,
    count: usize,
    /// Each slot is named after one of the cores that this process may use, so that jobs on other cores have their own.
    cores: Vec<usize>,
    private: usize,
    janitor: Arc<Janitor>,
    moved: Arc<Condvar>,
}

impl Slots {
    pub(super) fn new(options: &RunOptions, janitor: Arc<Janitor>, moved: Arc<Condvar>) -> Self {
        // With a farm, -j says how many commands to keep going, and is far more than this machine has cores.
        let jobserver = options.jobserver.clone().filter(|_| options.remote_exec.is_none());
        let (folder, count) = (options.runtime_folder.clone(), options.slots.get());
        Self {
            jobserver,
            helper: None,
            request: Arc::default(),
            implicit_is_free: true,
            folder,
            count,
            cores: allowed_cores(),
            private: 0,
            janitor,
            moved,
        }
    }

    /// A slot, if one is free now. A jobserver has no `spare`.
    pub(super) fn take(&mut self, spare: bool) -> Option<Slot> {
        if self.jobserver.is_none() {
            return self.take_shared(0, self.count + usize::from(spare));
        }
        if std::mem::take(&mut self.implicit_is_free) {
            return Some(Slot::Implicit);
        }
        if self.helper.is_none() {
            self.helper = self.start_helper();
        }
        let mut request = lock(&self.request);
        request.wanted = true;
        if request.arrived.is_none() && !std::mem::replace(&mut request.pending, true) {
            self.helper.as_ref()?.request_token();
        }
        request.arrived.take().map(Slot::Token)
    }

    fn start_helper(&self) -> Option<HelperThread> {
        let (request, janitor, moved) =
            (Arc::clone(&self.request), Arc::clone(&self.janitor), Arc::clone(&self.moved));
        // If the jobserver breaks, the request stays pending and the build goes on in the implicit slot.
        let arrive = move |token: std::io::Result<Acquired>| {
            let Ok(acquired) = token else { return };
            janitor.tokens_changed(1);
            let token = JobToken { _acquired: acquired, janitor: Arc::clone(&janitor) };
            let mut request = lock(&request);
            *request = TokenRequest {
                wanted: request.wanted,
                pending: false,
                arrived: request.wanted.then_some(token),
            };
            moved.notify_all();
        };
        self.jobserver.clone()?.into_helper_thread(arrive).ok()
    }

    /// One of the shared slots, other than the `first` few.
    pub(super) fn take_shared_from(&mut self, first: usize) -> Option<Slot> {
        self.take_shared(first, self.count)
    }

    fn take_shared(&mut self, first: usize, mut count: usize) -> Option<Slot> {
        let mut number = first;
        while number < count {
            let Some(file) =
                self.folder.as_ref().and_then(|folder| open_shared(&folder.join(self.name_of(number))))
            else {
                return self.take_private(count - first);
            };
            match file.try_lock() {
                Ok(()) => {
                    let _ = file.write_all_at(&std::process::id().to_le_bytes(), 0);
                    return Some(Slot::Locked(file));
                }
                Err(std::fs::TryLockError::WouldBlock) => {
                    let mut holder = [0; 4];
                    count += usize::from(
                        file.read_exact_at(&mut holder, 0).is_ok()
                            && is_suspended(u32::from_le_bytes(holder).into()),
                    );
                    number += 1;
                }
                Err(std::fs::TryLockError::Error(_)) => self.folder = None,
            }
        }
        None
    }

    fn name_of(&self, number: usize) -> String {
        format!("slot-{}-{}", self.cores[number % self.cores.len()], number / self.cores.len())
    }

    fn take_private(&mut self, count: usize) -> Option<Slot> {
        if self.private >= count {
            return None;
        }
        self.private += 1;
        Some(Slot::Private)
    }

    pub(super) fn give_back(&mut self, slot: Slot) {
        match slot {
            Slot::Implicit => self.implicit_is_free = true,
            Slot::Private => self.private -= 1,
            Slot::Token(_) | Slot::Locked(_) => {}
        }
    }

    /// Returns a token that arrived after its job had found another slot.
    pub(super) fn want_no_more(&mut self) {
        let mut request = lock(&self.request);
        (request.wanted, request.arrived) = (false, None);
    }
}

/// Never none.
fn allowed_cores() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let cores = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)));
    if cores.is_empty() { vec![0] } else { cores }
}
