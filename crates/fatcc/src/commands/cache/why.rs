//! `fatcc cache why`.

use std::collections::BTreeMap;
use std::path::Path;

use fatcc_cache::Store;
use fatcc_exec::{History, StepName};
use fatcc_journal::{Journal, Micros, SpanKind, TaskRecord, duration, seconds};
use fatcc_target::Side;
use serde_json::{Value, json};

/// `None` if the cache remembers no compile of the file.
pub(super) fn run(store: &Store, file: &Path) -> Option<(String, Value)> {
    let (tasks, given_to_nvcc) = last_command(store, file).unwrap_or_default();
    let history = History::of(store, file).or(given_to_nvcc.is_some().then(History::default))?;
    let (mut times, mut preambles) = (BTreeMap::new(), BTreeMap::new());
    for task in tasks {
        for lookup in task.lookups.iter().filter(|lookup| lookup.miss.is_some()) {
            let target = task.target.clone().filter(|target| *target != Side::Host.to_string());
            times.insert(
                StepName { step: lookup.step.clone(), target }.to_string(),
                seconds(time_of(&task, &lookup.step)),
            );
        }
        if !task.preamble.is_empty() {
            let (cost, saved) = (
                task.time_in(SpanKind::Preamble) + task.time_in(SpanKind::WaitForPreamble),
                task.saved_by_preamble,
            );
            let preamble = PreambleUse {
                fate: Vec::from_iter(task.preamble.iter().map(ToString::to_string)).join(", "),
                cost: seconds(cost),
                saved: seconds(saved),
            };
            preambles.insert(task.target.unwrap_or_default(), preamble);
        }
    }

    let mut text = format!("The last compile of {}:\n", file.display());
    text.extend(given_to_nvcc.iter().map(|reason| format!("  given to nvcc: {reason}\n")));
    let steps = BTreeMap::from_iter(
        history.verdicts.iter().map(|(step, verdict)| (step.to_string(), verdict.to_string())),
    );
    for (step, verdict) in &steps {
        let time = times.get(step).map(|&time| format!(" ({})", duration(time)));
        text += &format!("  {step}: {verdict}{}\n", time.unwrap_or_default());
    }
    for (target, PreambleUse { fate, cost, saved }) in &preambles {
        text += &format!(
            "  preamble ({target}): {fate} (cost {}, saved {})\n",
            duration(*cost),
            duration(*saved)
        );
    }
    Some((
        text,
        json!({ "file": file.to_string_lossy(), "steps": steps, "times": times, "preambles": preambles, "given_to_nvcc": given_to_nvcc }),
    ))
}

#[derive(serde::Serialize)]
struct PreambleUse {
    fate: String,
    cost: f64,
    saved: f64,
}

/// A task with several lookups has a span by the name of each.
fn time_of(task: &TaskRecord, step: &str) -> Micros {
    let spans = task.work().filter(|span| span.kind != SpanKind::Preamble);
    spans.filter(|span| task.lookups.len() == 1 || step == span.activity).map(|span| span.duration).sum()
}

/// The tasks for a source of the last command that had it, and why that went to nvcc if it did.
fn last_command(store: &Store, file: &Path) -> Option<(Vec<TaskRecord>, Option<String>)> {
    let wanted = file.canonicalize().ok()?;
    let journal = Journal::within(store.folder());
    let mut commands = journal.builds().flat_map(|build| build.into_iter().rev());
    commands.find_map(|command| {
        let is_wanted = |source: &String| {
            Path::new(&command.folder).join(source).canonicalize().is_ok_and(|path| path == wanted)
        };
        let source = command.sources.iter().position(is_wanted)?;
        Some((
            command.tasks.into_iter().filter(|task| task.source == Some(source)).collect(),
            command.handover,
        ))
    })
}
