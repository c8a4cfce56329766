//! Spans on a line of time, and in the Trace Event format that Perfetto opens.

use serde_json::{Value, json};

use crate::record::{CommandRecord, Micros, Span, SpanKind, TaskRecord};

/// A span in the time of a whole build.
pub(crate) struct Placed<'a> {
    pub command: &'a CommandRecord,
    pub task: &'a TaskRecord,
    pub span: &'a Span,
    pub start: Micros,
    pub lane: usize,
}

impl Placed<'_> {
    pub(crate) fn name(&self) -> String {
        let words = [
            Some(self.span.activity.as_str()),
            self.task.target.as_deref(),
            self.command.source_of(self.task),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn event(&self, process: u32) -> Value {
        json!({
            "name": self.name(),
            "cat": self.span.activity,
            "ph": "X",
            "ts": self.start,
            "dur": self.span.duration,
            "pid": process,
            "tid": self.lane,
            "args": { "step": self.task.step, "target": self.task.target, "source": self.command.source_of(self.task) },
        })
    }
}

fn spans(command: &CommandRecord, origin: Micros) -> impl Iterator<Item = Placed<'_>> {
    command.tasks.iter().flat_map(move |task| {
        task.spans.iter().map(move |span| Placed {
            command,
            task,
            span,
            start: command.started - origin + span.start,
            lane: span.lane,
        })
    })
}

/// The work of a build in as few lanes as hold it, the farm's after this machine's.
pub(crate) fn place(commands: &[CommandRecord]) -> Vec<Placed<'_>> {
    let origin = commands.iter().map(|command| command.started).min().unwrap_or(0);
    let mut work: Vec<Placed<'_>> = commands
        .iter()
        .flat_map(|command| spans(command, origin))
        .filter(|placed| placed.span.kind.is_work())
        .collect();
    let is_remote = |placed: &Placed<'_>| placed.span.kind == SpanKind::Remote;
    work.sort_by_key(|placed| (is_remote(placed), placed.start));
    let mut lanes: Vec<(bool, Micros)> = Vec::new();
    for placed in &mut work {
        let free = lanes.iter().position(|&(remote, end)| remote == is_remote(placed) && end <= placed.start);
        placed.lane = free.unwrap_or(lanes.len());
        lanes.resize(lanes.len().max(placed.lane + 1), (false, 0));
        lanes[placed.lane] = (is_remote(placed), placed.start + placed.span.duration);
    }
    work
}

fn trace(events: impl Iterator<Item = Value>) -> String {
    format!(
        "{}\n",
        json!({ "version": 1, "displayTimeUnit": "ms", "traceEvents": events.collect::<Vec<_>>() })
    )
}

pub fn trace_of_build(commands: &[CommandRecord]) -> String {
    trace(place(commands).iter().map(|placed| placed.event(1)))
}

/// The work and the hits of this process's command.
pub fn trace_of_command(command: &CommandRecord) -> String {
    let shown = spans(command, command.started)
        .filter(|placed| placed.span.kind.is_work() || placed.span.kind == SpanKind::Hit);
    trace(shown.map(|placed| placed.event(std::process::id())))
}
