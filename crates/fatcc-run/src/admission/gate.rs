//! The line in which tasks wait for a slot and for memory.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::memory::{Ledger, Reservation};
use super::slots::{Slot, Slots};
use crate::process::Cutoff;
use crate::process::janitor::Janitor;
use crate::settings::Settings;
use crate::sync::lock;

/// How often the first in line looks for what other processes have freed.
const POLL: Duration = Duration::from_millis(4);

/// A place in line: the longest chain of work first, then the order of the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    pub urgency: Reverse<u32>,
    pub task: usize,
}

pub(crate) struct Gate {
    line: Mutex<Line>,
    moved: Arc<Condvar>,
    memory: Ledger,
    cutoff: Cutoff,
    limit: usize,
    /// With this many permits out, the last in line may have the spare slot.
    spare_at: Option<usize>,
}

struct Line {
    waiting: BTreeSet<Ticket>,
    slots: Slots,
    /// A number for each permit that is out; a trace draws a lane for each.
    lanes: BTreeSet<usize>,
}

/// The right to run one tool at a time.
pub(crate) struct Permit<'a> {
    gate: &'a Gate,
    slot: Option<Slot>,
    pub lane: usize,
    pub memory: Reservation,
}

impl Gate {
    pub(crate) fn new(settings: &Settings, janitor: Arc<Janitor>, cutoff: Cutoff) -> Self {
        let moved = Arc::new(Condvar::new());
        let slots = Slots::new(settings, janitor, Arc::clone(&moved));
        let line = Mutex::new(Line { waiting: BTreeSet::new(), slots, lanes: BTreeSet::new() });
        Self {
            line,
            moved,
            cutoff,
            memory: Ledger::new(settings),
            limit: settings.limit.map_or(usize::MAX, Into::into),
            spare_at: settings.spare_slot.then_some(settings.slots.get()),
        }
    }

    /// Holds a task's place while it looks in the cache, so that a less urgent one cannot slip past.
    pub(crate) fn queue(&self, ticket: Ticket) {
        lock(&self.line).waiting.insert(ticket);
    }

    pub(crate) fn leave(&self, ticket: Ticket) {
        let mut line = lock(&self.line);
        line.waiting.remove(&ticket);
        self.after_change(&mut line);
    }

    /// Waits for a permit with `bytes` of memory; `None` if the task is stopped first.
    pub(crate) fn enter(&self, ticket: Ticket, bytes: u64) -> Option<Permit<'_>> {
        let mut line = lock(&self.line);
        line.waiting.insert(ticket);
        while !self.cutoff.stops(ticket.task) {
            if line.waiting.first() != Some(&ticket) || line.lanes.len() >= self.limit {
                line = self.moved.wait(line).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let mut pause = POLL;
            let spare = line.waiting.len() == 1 && self.spare_at == Some(line.lanes.len());
            if let Some(slot) = line.slots.take(spare) {
                if let Some(memory) = self.memory.reserve(bytes, line.lanes.is_empty()) {
                    let lane = (0..).find(|lane| !line.lanes.contains(lane)).unwrap_or_default();
                    line.lanes.insert(lane);
                    line.waiting.remove(&ticket);
                    self.after_change(&mut line);
                    return Some(Permit { gate: self, slot: Some(slot), lane, memory });
                }
                line.slots.give_back(slot);
                pause *= 8;
            }
            line = self.moved.wait_timeout(line, pause).unwrap_or_else(PoisonError::into_inner).0;
        }
        line.waiting.remove(&ticket);
        self.after_change(&mut line);
        None
    }

    /// Lets those who wait see that the cutoff has moved.
    pub(crate) fn wake_all(&self) {
        self.after_change(&mut lock(&self.line));
    }

    fn after_change(&self, line: &mut Line) {
        if line.waiting.is_empty() {
            line.slots.want_no_more();
        }
        self.moved.notify_all();
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.memory.release();
        let mut line = lock(&self.gate.line);
        line.lanes.remove(&self.lane);
        if let Some(slot) = self.slot.take() {
            line.slots.give_back(slot);
        }
        self.gate.after_change(&mut line);
    }
}
