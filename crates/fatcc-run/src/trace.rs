//! A timeline of the jobs, in the Trace Event format that Perfetto opens.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use fatcc_plan::Plan;
use serde_json::{Value, json};

use crate::lock;

/// Work that takes no seat is drawn in a lane for its job, from this number on.
const UNSEATED_LANES: usize = 1000;

pub(crate) struct Trace {
    started: Instant,
    events: Mutex<Vec<Value>>,
}

impl Trace {
    pub(crate) fn new() -> Self {
        Self { started: Instant::now(), events: Mutex::default() }
    }

    pub(crate) fn add(
        &self,
        plan: &Plan,
        index: usize,
        activity: &str,
        lane: Option<usize>,
        time: Range<Instant>,
    ) {
        let job = &plan.jobs[index];
        let source = job.unit.map(|unit| plan.units[unit].to_string_lossy());
        let target = job.side.map(|side| side.to_string());
        let name: Vec<&str> =
            [Some(activity), target.as_deref(), source.as_deref()].into_iter().flatten().collect();
        lock(&self.events).push(json!({
            "name": name.join(" "),
            "cat": activity,
            "ph": "X",
            "ts": (time.start - self.started).as_micros() as u64,
            "dur": (time.end - time.start).as_micros() as u64,
            "pid": std::process::id(),
            "tid": lane.unwrap_or(UNSEATED_LANES + index),
            "args": { "step": job.step.name(), "target": target, "source": source },
        }));
    }

    pub(crate) fn write(&self, path: &Path) -> Result<(), String> {
        let trace = json!({ "version": 1, "displayTimeUnit": "ms", "traceEvents": *lock(&self.events) });
        std::fs::write(path, format!("{trace}\n"))
            .map_err(|error| format!("cannot write the trace '{}': {error}", path.display()))
    }
}
