//! Which tasks wait for which.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crate::admission::Ticket;
use crate::arg::File;
use crate::task::Task;

pub(super) struct Graph {
    readers: Vec<Vec<usize>>,
    /// How many tasks each still waits for.
    unmet: Vec<usize>,
    /// The time of the longest chain that each begins.
    urgency: Vec<u32>,
    writers: HashMap<File, usize>,
    ready: BTreeSet<Ticket>,
    succeeded: Vec<bool>,
}

impl Graph {
    /// The files of the tasks that are `done` are there already.
    pub(super) fn of(tasks: &[Task<'_>], done: Vec<bool>) -> Self {
        let count = tasks.len();
        let mut graph = Self {
            readers: vec![Vec::new(); count],
            unmet: vec![0; count],
            urgency: vec![0; count],
            writers: HashMap::new(),
            ready: BTreeSet::new(),
            succeeded: done,
        };
        for (index, task) in tasks.iter().enumerate() {
            for &writer in task.command.reads().filter_map(|input| graph.writers.get(input)) {
                graph.readers[writer].push(index);
                graph.unmet[index] += usize::from(!graph.succeeded[writer]);
            }
            graph.writers.extend(task.command.writes().map(|output| (output.clone(), index)));
        }
        for (index, task) in tasks.iter().enumerate().rev() {
            let rest = graph.readers[index].iter().map(|&reader| graph.urgency[reader]).max();
            graph.urgency[index] = task.cost.time + rest.unwrap_or(0);
            graph.offer(index);
        }
        graph
    }

    fn offer(&mut self, task: usize) {
        if self.unmet[task] == 0 && !self.succeeded[task] {
            self.ready.insert(Ticket { urgency: Reverse(self.urgency[task]), task });
        }
    }

    /// Takes the most urgent task whose inputs exist.
    pub(super) fn next_ready(&mut self) -> Option<Ticket> {
        self.ready.pop_first()
    }

    pub(super) fn succeed(&mut self, task: usize) {
        self.succeeded[task] = true;
        for reader in std::mem::take(&mut self.readers[task]) {
            self.unmet[reader] -= 1;
            self.offer(reader);
        }
    }

    pub(super) fn successes(&self) -> usize {
        self.succeeded.iter().filter(|&&succeeded| succeeded).count()
    }

    /// Only the tasks `before` this one count.
    pub(super) fn has_made(&self, file: &File, before: usize) -> bool {
        self.writers.get(file).is_none_or(|&task| task < before && self.succeeded[task])
    }
}
