//! Which jobs wait for which.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use fatcc_plan::{File, Job, Plan};

use crate::admission::Ticket;

pub(crate) struct Graph {
    /// The jobs that read each job's outputs.
    readers: Vec<Vec<usize>>,
    /// How many jobs each still waits for.
    unmet: Vec<usize>,
    /// The weight of the longest chain that each begins.
    urgency: Vec<u32>,
    writers: HashMap<File, usize>,
    ready: BTreeSet<Ticket>,
    succeeded: Vec<bool>,
}

impl Graph {
    pub(crate) fn of(plan: &Plan) -> Self {
        let count = plan.jobs.len();
        let mut graph = Self {
            readers: vec![Vec::new(); count],
            unmet: vec![0; count],
            urgency: vec![0; count],
            writers: HashMap::new(),
            ready: BTreeSet::new(),
            succeeded: vec![false; count],
        };
        for (index, job) in plan.jobs.iter().enumerate() {
            let (inputs, outputs) = job.files();
            for &writer in inputs.iter().filter_map(|input| graph.writers.get(input)) {
                graph.readers[writer].push(index);
                graph.unmet[index] += 1;
            }
            graph.writers.extend(outputs.into_iter().map(|output| (output, index)));
        }
        graph
    }

    /// Ranks the jobs, and makes the first ones ready.
    pub(crate) fn start(&mut self, plan: &Plan, weight: impl Fn(&Job) -> u32) {
        for (index, job) in plan.jobs.iter().enumerate().rev() {
            let rest = self.readers[index].iter().map(|&reader| self.urgency[reader]).max();
            self.urgency[index] = weight(job) + rest.unwrap_or(0);
            self.offer(index);
        }
    }

    fn offer(&mut self, job: usize) {
        if self.unmet[job] == 0 {
            self.ready.insert(Ticket { urgency: Reverse(self.urgency[job]), job });
        }
    }

    /// Takes the most urgent job whose inputs exist.
    pub(crate) fn next_ready(&mut self) -> Option<Ticket> {
        self.ready.pop_first()
    }

    pub(crate) fn succeed(&mut self, job: usize) {
        self.succeeded[job] = true;
        for reader in std::mem::take(&mut self.readers[job]) {
            self.unmet[reader] -= 1;
            self.offer(reader);
        }
    }

    pub(crate) fn successes(&self) -> usize {
        self.succeeded.iter().filter(|&&succeeded| succeeded).count()
    }

    pub(crate) fn has_made(&self, file: &File) -> bool {
        self.writers.get(file).is_none_or(|&job| self.succeeded[job])
    }
}
