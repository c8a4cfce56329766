//! What the tools print, held back until their source is done so that sources do not mingle.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use crate::process::print_stderr;
use crate::task::{Driver, Ended, OnFailure, Recipe, Unsuited};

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
    /// Whether the sources are to look as if they were compiled in a row.
    keeps_order: bool,
    has_failed: bool,
    /// Once this is set, nothing more is printed.
    pub given_up: Option<Unsuited>,
}

impl<'a> Messages<'a> {
    pub(super) fn new(driver: &'a dyn Driver, color: bool) -> Self {
        Self {
            driver,
            color,
            pending: BTreeMap::new(),
            reported: HashSet::new(),
            keeps_order: false,
            has_failed: false,
            given_up: None,
        }
    }

    /// Begins a round of these tasks, and forgets what is held back from any before it.
    pub(super) fn expect(&mut self, recipe: &Recipe<'_>) {
        self.pending.clear();
        (self.keeps_order, self.has_failed) = (recipe.on_failure == OnFailure::StopLater, false);
        for task in &recipe.tasks {
            self.pending.entry(task.label.unit).or_default().tasks_left += 1;
        }
    }

    pub(super) fn add(&mut self, unit: Option<usize>, ended: Ended) {
        let pending = self.pending.entry(unit).or_default();
        pending.ended.push(ended);
        pending.tasks_left = pending.tasks_left.saturating_sub(1);
        for unit in self.units() {
            match self.pending[&unit].tasks_left {
                0 => self.print(unit),
                _ if self.keeps_order => break,
                _ => {}
            }
        }
    }

    /// Prints what is held back for sources that did not finish, and then for the tasks that have no source.
    pub(super) fn flush(&mut self) {
        self.units().into_iter().for_each(|unit| self.print(unit));
    }

    fn units(&self) -> Vec<Option<usize>> {
        let mut units = Vec::from_iter(self.pending.keys().copied());
        units.sort_by_key(Option::is_none);
        units
    }

    fn print(&mut self, unit: Option<usize>) {
        let Some(HeldBack { mut ended, .. }) = self.pending.remove(&unit) else { return };
        if self.given_up.is_some()
            || (self.keeps_order && self.has_failed)
            || (!self.reported.insert(unit) && ended.iter().all(|task| task.fault.is_none()))
        {
            return;
        }
        self.has_failed |= ended.iter().any(|task| task.fault.is_some());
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
