//! `fatcc cache why`.

use std::collections::BTreeMap;
use std::path::Path;

use fatcc_cache::Store;
use fatcc_journal::{Journal, Kind, Micros, Task, duration};
use fatcc_run::History;
use serde_json::{Value, json};

/// `None` if the cache remembers no compile of the file.
pub(super) fn run(store: &Store, file: &Path) -> Option<(String, Value)> {
    let (tasks, given_to_nvcc) = last_command(store, file).unwrap_or_default();
    let history = History::of(store, file).or(given_to_nvcc.is_some().then(History::default))?;
    let (mut times, mut preambles) = (BTreeMap::new(), BTreeMap::new());
    for task in tasks {
        for lookup in task.lookups.iter().filter(|lookup| lookup.miss.is_some()) {
            times.insert(lookup.step.clone(), seconds(time_of(&task, &lookup.step)));
        }
        if !task.preamble.is_empty() {
            let (cost, saved) =
                (task.time_in(Kind::Preamble) + task.time_in(Kind::WaitForPreamble), task.saved_by_preamble);
            let preamble =
                Preamble { fate: task.preamble.join(", "), cost: seconds(cost), saved: seconds(saved) };
            preambles.insert(task.target.unwrap_or_default(), preamble);
        }
    }

    let mut text = format!("The last compile of {}:\n", file.display());
    text.extend(given_to_nvcc.iter().map(|reason| format!("  given to nvcc: {reason}\n")));
    for (step, verdict) in &history.verdicts {
        let time = times.get(step).map(|&time| format!(" ({})", duration(time)));
        text += &format!("  {step}: {verdict}{}\n", time.unwrap_or_default());
    }
    for (target, Preamble { fate, cost, saved }) in &preambles {
        text += &format!(
            "  preamble ({target}): {fate} (cost {}, saved {})\n",
            duration(*cost),
            duration(*saved)
        );
    }
    Some((
        text,
        json!({ "file": file.to_string_lossy(), "steps": history.verdicts, "times": times, "preambles": preambles, "given_to_nvcc": given_to_nvcc }),
    ))
}

#[derive(serde::Serialize)]
struct Preamble {
    fate: String,
    cost: f64,
    saved: f64,
}

fn seconds(time: Micros) -> f64 {
    time as f64 / 1e6
}

/// A task with several lookups has a span by the name of each.
fn time_of(task: &Task, step: &str) -> Micros {
    let spans = task.work().filter(|span| span.kind != Kind::Preamble);
    spans
        .filter(|span| task.lookups.len() == 1 || step.starts_with(&span.activity))
        .map(|span| span.duration)
        .sum()
}

/// The tasks for a source of the last command that had it, and why that went to nvcc if it did.
fn last_command(store: &Store, file: &Path) -> Option<(Vec<Task>, Option<String>)> {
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
            command.given_to_nvcc,
        ))
    })
}
