//! What the tools print, held back until their source is done so that sources do not mingle.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use crate::process::print_stderr;
use crate::task::{Driver, Ended, Task, Unsuited};

/// What the tasks of one source have printed so far.
#[derive(Default)]
struct HeldBack {
    tasks_left: usize,
    ended: Vec<Ended>,
}

pub(super) struct Messages<'a> {
    driver: &'a dyn Driver,
    color: bool,
    pending: BTreeMap<Option<usize>, HeldBack>,
    /// The sources whose messages are out, and are not repeated if the build starts over.
    reported: HashSet<Option<usize>>,
    /// Once this is set, nothing more is printed.
    pub given_up: Option<Unsuited>,
}

impl<'a> Messages<'a> {
    pub(super) fn new(driver: &'a dyn Driver, color: bool) -> Self {
        Self { driver, color, pending: BTreeMap::new(), reported: HashSet::new(), given_up: None }
    }

    /// Begins a round of these tasks, and forgets what is held back from any before it.
    pub(super) fn expect(&mut self, tasks: &[Task<'_>]) {
        self.pending.clear();
        for task in tasks {
            self.pending.entry(task.label.unit).or_default().tasks_left += 1;
        }
    }

    pub(super) fn add(&mut self, unit: Option<usize>, ended: Ended) {
        let pending = self.pending.entry(unit).or_default();
        pending.ended.push(ended);
        pending.tasks_left = pending.tasks_left.saturating_sub(1);
        if pending.tasks_left == 0 {
            self.print(unit);
        }
    }

    /// Prints what is held back for sources that did not finish, and then for the tasks that have no source.
    pub(super) fn flush(&mut self) {
        let units: Vec<Option<usize>> = self.pending.keys().copied().filter(Option::is_some).collect();
        for unit in units.into_iter().chain([None]) {
            self.print(unit);
        }
    }

    fn print(&mut self, unit: Option<usize>) {
        let Some(HeldBack { mut ended, .. }) = self.pending.remove(&unit) else { return };
        if self.given_up.is_some()
            || (!self.reported.insert(unit) && ended.iter().all(|task| task.fault.is_none()))
        {
            return;
        }
        ended.sort_by_key(|task| task.task);
        let stderr = match self.driver.report(&ended, self.color) {
            Ok(text) => text,
            Err(reason) => return self.given_up = Some(reason),
        };
        let stdout: Vec<u8> = ended.iter().flat_map(|task| &task.printed.stdout).copied().collect();
        let _ = io::stdout().write_all(&stdout).and_then(|()| io::stdout().flush());
        print_stderr(&stderr);
    }
}
