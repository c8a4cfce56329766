//! Deciding when a tool may start: it needs a slot and memory, and the most urgent job goes first.

mod memory;
mod slots;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::janitor::Janitor;
use crate::{Settings, lock};
pub(crate) use memory::{ALONE, Reservation};
pub use slots::jobserver;
use slots::{Slot, Slots};

/// How often the first in line looks for what other processes have freed.
const POLL: Duration = Duration::from_millis(4);

fn open_shared(path: &Path) -> Option<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path).ok()
}

/// Whether a process has been stopped, as by Ctrl-Z. What it holds is then lent to the others.
fn is_suspended(pid: u64) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    status.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with('T'))
}

/// A place in line: the longest chain of work first, then the order of the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    pub urgency: Reverse<u32>,
    pub job: usize,
}

pub(crate) struct Gate {
    line: Mutex<Line>,
    moved: Arc<Condvar>,
    memory: memory::Ledger,
    limit: usize,
    /// With this many seats taken, the last in line may have the spare slot.
    spare_at: Option<usize>,
}

struct Line {
    waiting: BTreeSet<Ticket>,
    slots: Slots,
    /// The numbers of the seats that are taken; a trace draws a lane for each.
    seated: BTreeSet<usize>,
    closed: bool,
}

/// The right to run one tool at a time.
pub(crate) struct Seat<'a> {
    gate: &'a Gate,
    slot: Option<Slot>,
    pub lane: usize,
    pub memory: Reservation,
}

impl Gate {
    pub(crate) fn new(settings: &Settings, janitor: Arc<Janitor>) -> Self {
        let moved = Arc::new(Condvar::new());
        let slots = Slots::new(settings, janitor, Arc::clone(&moved));
        let line =
            Mutex::new(Line { waiting: BTreeSet::new(), slots, seated: BTreeSet::new(), closed: false });
        Self {
            line,
            moved,
            memory: memory::Ledger::new(settings),
            limit: settings.limit.map_or(usize::MAX, Into::into),
            spare_at: settings.spare_slot.then_some(settings.slots.get()),
        }
    }

    /// Holds a job's place while it looks in the cache, so that a less urgent one cannot slip past.
    pub(crate) fn queue(&self, ticket: Ticket) {
        lock(&self.line).waiting.insert(ticket);
    }

    pub(crate) fn leave(&self, ticket: Ticket) {
        let mut line = lock(&self.line);
        line.waiting.remove(&ticket);
        self.after_change(&mut line);
    }

    /// Waits for a seat with `bytes` of memory; `None` if the build stops first.
    pub(crate) fn enter(&self, ticket: Ticket, bytes: u64) -> Option<Seat<'_>> {
        let mut line = lock(&self.line);
        line.waiting.insert(ticket);
        while !line.closed {
            if line.waiting.first() != Some(&ticket) || line.seated.len() >= self.limit {
                line = self.moved.wait(line).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let mut pause = POLL;
            let spare = line.waiting.len() == 1 && self.spare_at == Some(line.seated.len());
            if let Some(slot) = line.slots.take(spare) {
                if let Some(memory) = self.memory.reserve(bytes, line.seated.is_empty()) {
                    let lane = (0..).find(|lane| !line.seated.contains(lane)).unwrap_or_default();
                    line.seated.insert(lane);
                    line.waiting.remove(&ticket);
                    self.after_change(&mut line);
                    return Some(Seat { gate: self, slot: Some(slot), lane, memory });
                }
                line.slots.give_back(slot);
                pause *= 8;
            }
            line = self.moved.wait_timeout(line, pause).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    /// Turns away everyone who waits, now or later.
    pub(crate) fn close(&self) {
        let mut line = lock(&self.line);
        line.closed = true;
        line.waiting.clear();
        self.after_change(&mut line);
    }

    fn after_change(&self, line: &mut Line) {
        if line.waiting.is_empty() {
            line.slots.want_no_more();
        }
        self.moved.notify_all();
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.memory.release();
        let mut line = lock(&self.gate.line);
        line.seated.remove(&self.lane);
        if let Some(slot) = self.slot.take() {
            line.slots.give_back(slot);
        }
        self.gate.after_change(&mut line);
    }
}
