//! What a simulated farm holds, how it behaves, and what it has seen.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2::ActionResult;
use tokio::sync::Semaphore;

#[derive(Clone, Copy)]
pub struct Conduct {
    /// How many actions it runs at once.
    pub workers: usize,
    /// How many times longer than at first an action takes.
    pub slowness: u32,
    /// What goes wrong with every action.
    pub fault: Option<WorkerFault>,
}

impl Conduct {
    pub fn with(workers: usize) -> Self {
        Self { workers, slowness: 1, fault: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkerFault {
    /// The farm reports that it is gone.
    Dies,
    Hangs,
    /// The kernel kills its tool.
    RunsOutOfMemory,
    /// It returns the first half of each output, under that half's digest.
    CutsOutputsShort,
}

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub connections: usize,
    pub bytes_received: usize,
    pub actions: usize,
    /// Submitted, and neither finished nor given up.
    pub actions_now: usize,
    pub most_actions_at_once: usize,
    /// Those that had not been seen before.
    pub actions_really_run: usize,
    /// The time that the finished actions took when they really ran.
    pub work: Duration,
}

pub struct State {
    pub traffic: Traffic,
    pub(super) conduct: Conduct,
    pub(super) workers: Arc<Semaphore>,
    /// By their hashes.
    pub(super) blobs: HashMap<String, Arc<Vec<u8>>>,
    /// Those that were uploaded since the store was last emptied. Only these are admitted to.
    pub(super) uploaded: HashMap<String, bool>,
    pub(super) results: HashMap<String, (ActionResult, Duration)>,
}

impl Default for State {
    fn default() -> Self {
        let (traffic, blobs, uploaded, results) = Default::default();
        Self {
            traffic,
            conduct: Conduct::with(0),
            workers: Arc::new(Semaphore::new(0)),
            blobs,
            uploaded,
            results,
        }
    }
}

impl State {
    /// Begins another build. The farm keeps its tools, and asks for every other input again.
    pub fn reset(&mut self, conduct: Conduct) {
        (self.traffic, self.conduct, self.workers) =
            (Traffic::default(), conduct, Arc::new(Semaphore::new(conduct.workers)));
        self.uploaded.retain(|_, is_tool| *is_tool);
    }

    pub(super) fn receive(&mut self, hash: &str, bytes: Vec<u8>) {
        self.traffic.bytes_received += bytes.len();
        self.uploaded.entry(hash.to_owned()).or_default();
        self.blobs.insert(hash.to_owned(), Arc::new(bytes));
    }
}
