//! A timeline of the tasks, in the Trace Event format that Perfetto opens.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use serde_json::{Value, json};

use crate::label::Label;
use crate::sync::lock;

pub(crate) struct Trace {
    started: Instant,
    events: Mutex<Vec<Value>>,
}

impl Default for Trace {
    fn default() -> Self {
        Self { started: Instant::now(), events: Mutex::default() }
    }
}

impl Trace {
    pub(crate) fn add(
        &self,
        task: &Label,
        units: &[PathBuf],
        activity: &str,
        lane: usize,
        time: Range<Instant>,
    ) {
        let source = task.unit.map(|unit| units[unit].to_string_lossy());
        let target = task.side.map(|side| side.to_string());
        let name: Vec<&str> =
            [Some(activity), target.as_deref(), source.as_deref()].into_iter().flatten().collect();
        lock(&self.events).push(json!({
            "name": name.join(" "),
            "cat": activity,
            "ph": "X",
            "ts": (time.start - self.started).as_micros() as u64,
            "dur": (time.end - time.start).as_micros() as u64,
            "pid": std::process::id(),
            "tid": lane,
            "args": { "step": task.step, "target": target, "source": source },
        }));
    }

    pub(crate) fn write(&self, path: &Path) -> Result<(), String> {
        let trace = json!({ "version": 1, "displayTimeUnit": "ms", "traceEvents": *lock(&self.events) });
        std::fs::write(path, format!("{trace}\n"))
            .map_err(|error| format!("cannot write the trace '{}': {error}", path.display()))
    }
}
