//! What the tools print, held back until their source is done so that sources do not mingle.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use crate::process::{own_message, print_stderr};
use crate::task::{Compiler, Ended, Task};

/// What the tasks of one source have printed so far.
#[derive(Default)]
struct Pending {
    tasks_left: usize,
    ended: Vec<Ended>,
}

pub(super) struct Messages<'a> {
    compiler: &'a dyn Compiler,
    color: bool,
    pending: BTreeMap<Option<usize>, Pending>,
    /// The sources whose messages are out, and are not repeated if the build starts over.
    reported: HashSet<Option<usize>>,
}

impl<'a> Messages<'a> {
    pub(super) fn new(compiler: &'a dyn Compiler, color: bool) -> Self {
        Self { compiler, color, pending: BTreeMap::new(), reported: HashSet::new() }
    }

    /// Begins a round of these tasks, and forgets what is held back from any before it.
    pub(super) fn expect(&mut self, tasks: &[Task<'_>]) {
        self.pending.clear();
        for task in tasks {
            self.pending.entry(task.label.unit).or_default().tasks_left += 1;
        }
    }

    pub(super) fn say(&self, severity: &str, text: &str) {
        print_stderr(&own_message(severity, text, self.color));
    }

    pub(super) fn add(&mut self, unit: Option<usize>, ended: Ended) {
        let pending = self.pending.entry(unit).or_default();
        pending.ended.push(ended);
        pending.tasks_left -= 1;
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
        let Some(Pending { mut ended, .. }) = self.pending.remove(&unit) else { return };
        if !self.reported.insert(unit) && ended.iter().all(|task| task.fault.is_none()) {
            return;
        }
        ended.sort_by_key(|task| task.task);
        let stdout: Vec<u8> = ended.iter().flat_map(|task| &task.printed.stdout).copied().collect();
        let _ = io::stdout().write_all(&stdout).and_then(|()| io::stdout().flush());
        print_stderr(&self.compiler.report(&ended, self.color));
    }
}
