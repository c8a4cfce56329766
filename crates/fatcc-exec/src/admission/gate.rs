//! The line in which tasks wait for a slot and for memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::demand::Demand;
use super::memory::{MemoryLedger, Reservation};
use super::slots::{Slot, Slots};
use crate::options::RunOptions;
use crate::process::Cutoff;
use crate::process::janitor::Janitor;
use crate::sync::lock;

/// How often the first in line looks for what other processes have freed.
const POLL: Duration = Duration::from_millis(4);
/// Looking costs CPU, so it looks less often the longer it has waited, up to this.
const LONGEST_POLL: Duration = Duration::from_millis(32);
/// A build with a farm has hundreds of processes that look.
const LONGEST_POLL_WITH_FARM: Duration = Duration::from_millis(100);

/// Which idle slots a task may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Idle {
    Any,
    AllButOne,
}

/// A place in line: the longest chain of work first, then the order of the recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    pub urgency: Reverse<u32>,
    pub task: usize,
}

pub(crate) struct Gate {
    line: Mutex<Queue>,
    moved: Arc<Condvar>,
    memory: MemoryLedger,
    cutoff: Cutoff,
    limit: usize,
    /// With this many permits out, the last in line may have the spare slot.
    spare_at: Option<usize>,
    longest_poll: Duration,
}

struct Queue {
    waiting: BTreeSet<Ticket>,
    /// The tasks that would take an idle slot, each with whether it is likely to end without one.
    standing_by: BTreeMap<Ticket, bool>,
    slots: Slots,
    /// A number for each permit that is out; a trace draws a lane for each.
    lanes: BTreeSet<usize>,
    demand: Demand,
    /// When a task last looked for an idle slot in vain.
    last_look: Option<Instant>,
    /// For how long the first in line has had a slot and no memory. All behind it wait for memory too.
    short_of_memory: Duration,
}

/// The right to run one tool at a time.
pub(crate) struct Permit<'a> {
    gate: &'a Gate,
    slot: Option<Slot>,
    pub lane: usize,
    pub memory: Reservation,
    /// The part of its wait in which a slot was free.
    pub waited_for_memory: Duration,
}

impl Gate {
    pub(crate) fn new(options: &RunOptions, janitor: Arc<Janitor>, cutoff: Cutoff) -> Self {
        let moved = Arc::new(Condvar::new());
        let slots = Slots::new(options, janitor, Arc::clone(&moved));
        let has_farm = options.remote_exec.is_some();
        let demand =
            options.runtime_folder.as_deref().filter(|_| has_farm).map(Demand::shared_in).unwrap_or_default();
        let line = Mutex::new(Queue {
            waiting: BTreeSet::new(),
            standing_by: BTreeMap::new(),
            slots,
            lanes: BTreeSet::new(),
            demand,
            last_look: None,
            short_of_memory: Duration::ZERO,
        });
        Self {
            line,
            moved,
            cutoff,
            memory: MemoryLedger::new(options),
            limit: options.limit.map_or(usize::MAX, Into::into),
            spare_at: (options.spare_slot && !has_farm).then_some(options.slots.get()),
            longest_poll: if has_farm { LONGEST_POLL_WITH_FARM } else { LONGEST_POLL },
        }
    }

    /// Holds a task's place while it looks in the cache, so that a less urgent one cannot slip past.
    pub(crate) fn queue(&self, ticket: Ticket) {
        lock(&self.line).waiting.insert(ticket);
    }

    /// Holds a task's place for an idle slot while the farm has it.
    pub(crate) fn stand_by(&self, ticket: Ticket, can_do_without: bool) {
        lock(&self.line).standing_by.insert(ticket, can_do_without);
    }

    pub(crate) fn leave(&self, ticket: Ticket) {
        let mut line = lock(&self.line);
        line.waiting.remove(&ticket);
        line.standing_by.remove(&ticket);
        self.after_change(&mut line);
    }

    /// Waits for a permit with `bytes` of memory; `None` if the task is stopped first.
    pub(crate) fn enter(&self, ticket: Ticket, bytes: u64) -> Option<Permit<'_>> {
        let mut line = lock(&self.line);
        line.waiting.insert(ticket);
        line.demand.change(1);
        let (asked, short_before, mut permit) = (Instant::now(), line.short_of_memory, None);
        while !self.cutoff.stops(ticket.task) {
            if line.waiting.first() != Some(&ticket) || line.lanes.len() >= self.limit {
                line = self.moved.wait(line).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let spare = line.waiting.len() == 1 && self.spare_at == Some(line.lanes.len());
            let slot = line.slots.take(spare);
            let (lacks_memory, waited_for_memory) = (slot.is_some(), line.short_of_memory - short_before);
            permit = slot.and_then(|slot| self.admit(&mut line, slot, bytes, waited_for_memory));
            if permit.is_some() {
                break;
            }
            let shortest = if lacks_memory { 8 * POLL } else { POLL };
            let pause = (shortest + asked.elapsed() / 16).min(self.longest_poll);
            let paused = Instant::now();
            line = self.moved.wait_timeout(line, pause).unwrap_or_else(PoisonError::into_inner).0;
            if lacks_memory {
                line.short_of_memory += paused.elapsed();
            }
        }
        line.waiting.remove(&ticket);
        line.demand.change(-1);
        self.after_change(&mut line);
        permit
    }

    /// A permit with `bytes` of memory, if that takes no wait and keeps no task waiting.
    pub(crate) fn enter_if_idle(
        &self,
        ticket: Ticket,
        idle: Idle,
        bytes: impl FnOnce() -> u64,
    ) -> Option<Permit<'_>> {
        let mut line = lock(&self.line);
        let has_just_looked = line.last_look.is_some_and(|when| when.elapsed() < self.longest_poll);
        if (idle == Idle::Any && has_just_looked) || !is_next(&line.standing_by, ticket) {
            return None;
        }
        let is_free = line.lanes.len() < self.limit && !line.demand.exists();
        let slot =
            is_free.then(|| line.slots.take_shared_from(usize::from(idle == Idle::AllButOne))).flatten();
        let permit = slot.and_then(|slot| self.admit(&mut line, slot, bytes(), Duration::ZERO));
        if permit.is_some() {
            line.standing_by.remove(&ticket);
        } else if idle == Idle::Any {
            line.last_look = Some(Instant::now());
        }
        permit
    }

    /// Whether a task of any process waits for a slot.
    pub(crate) fn is_wanted(&self) -> bool {
        lock(&self.line).demand.exists()
    }

    /// Gives the slot back if the memory is not to be had.
    fn admit(
        &self,
        line: &mut Queue,
        slot: Slot,
        bytes: u64,
        waited_for_memory: Duration,
    ) -> Option<Permit<'_>> {
        let Some(memory) = self.memory.reserve(bytes, line.lanes.is_empty()) else {
            line.slots.give_back(slot);
            return None;
        };
        let lane = (0..).find(|lane| !line.lanes.contains(lane)).unwrap_or_default();
        line.lanes.insert(lane);
        Some(Permit { gate: self, slot: Some(slot), lane, memory, waited_for_memory })
    }

    /// Lets those who wait see that the cutoff has moved.
    pub(crate) fn wake_all(&self) {
        self.after_change(&mut lock(&self.line));
    }

    fn after_change(&self, line: &mut Queue) {
        if line.waiting.is_empty() {
            line.slots.want_no_more();
        }
        self.moved.notify_all();
    }
}

/// Idle slots go by urgency, as others do: if the farm fails to deliver, a long chain that began last would run alone.
fn is_next(standing_by: &BTreeMap<Ticket, bool>, ticket: Ticket) -> bool {
    let own = (standing_by.get(&ticket) == Some(&true), ticket);
    standing_by.iter().all(|(&other, &can_do_without)| own <= (can_do_without, other))
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.memory.release();
        let mut line = lock(&self.gate.line);
        line.lanes.remove(&self.lane);
        line.last_look = None;
        if let Some(slot) = self.slot.take() {
            line.slots.give_back(slot);
        }
        self.gate.after_change(&mut line);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_slot_goes_to_the_longest_chain_that_needs_one() {
        let [long, middling, short] = [9, 5, 1].map(|time| Ticket { urgency: Reverse(time), task: 0 });
        let next = |standing_by: &[(Ticket, bool)]| {
            [long, middling, short].map(|ticket| is_next(&standing_by.iter().copied().collect(), ticket))
        };
        assert_eq!(next(&[]), [true; 3]);
        assert_eq!(next(&[(long, false), (middling, false)]), [true, false, false]);
        assert_eq!(next(&[(long, true), (middling, false)]), [false, true, false]);
        assert_eq!(next(&[(long, true), (middling, true)]), [true, false, true]);
    }
}
