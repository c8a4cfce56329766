//! `fatcc cache why`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fatcc_cache::Store;
use fatcc_exec::{History, StepName, Verdict, last_source};
use fatcc_journal::{CommandRecord, Journal, Micros, Miss, SpanKind, TaskRecord, duration, seconds};
use fatcc_target::Side;
use serde_json::{Value, json};

/// `None` if the cache remembers no compile of the file. By default that is the last one compiled.
pub(super) fn run(store: &Store, asked: Option<&Path>) -> Option<(String, Value)> {
    let asked = asked.map(Path::to_owned).or_else(|| last_source(store))?;
    let real = asked.canonicalize().ok();
    let last = last_compile(store, |path| real.is_some() && path.canonicalize().ok() == real);
    let (file, last) = match last {
        None if History::of(store, &asked).is_none() => last_compile(store, |path| path.ends_with(&asked))?,
        _ => (asked, last.unwrap_or_default().1),
    };
    let CommandRecord { tasks, handover: given_to_nvcc, passed_through, .. } = last;
    let history = History::of(store, &file).filter(|_| passed_through.is_none()).unwrap_or_default();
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
    text.extend(passed_through.iter().map(|reason| format!("  passed through: {reason}\n")));
    let (mut steps, mut told) = (BTreeMap::new(), Vec::new());
    for (step, verdict) in &history.verdicts {
        let is_repeat = matches!(verdict, Verdict::Miss(Miss::FlagsChanged(_))) && told.contains(&verdict);
        let worded = if is_repeat { "miss: the same flags".to_owned() } else { verdict.to_string() };
        let time = times.get(&step.to_string()).filter(|&&time| time > 0.0);
        let time = time.map(|&time| format!(" ({})", duration(time))).unwrap_or_default();
        text += &format!("  {step}: {worded}{time}\n");
        steps.insert(step.to_string(), verdict.to_string());
        told.push(verdict);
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
        json!({ "file": file.to_string_lossy(), "steps": steps, "times": times, "preambles": preambles, "given_to_nvcc": given_to_nvcc, "passed_through": passed_through }),
    ))
}

#[derive(serde::Serialize)]
struct PreambleUse {
    fate: String,
    cost: f64,
    saved: f64,
}

/// A span belongs to the lookup of its name, or else to the task's first.
fn time_of(task: &TaskRecord, step: &str) -> Micros {
    let steps = || task.lookups.iter().map(|lookup| lookup.step.as_str());
    let spans = task.work().filter(|span| span.kind != SpanKind::Preamble);
    spans
        .filter(|span| steps().find(|&name| name == span.activity).or(steps().next()) == Some(step))
        .map(|span| span.duration)
        .sum()
}

/// The last source that is wanted, and its command with only that source's tasks.
fn last_compile(store: &Store, is_wanted: impl Fn(&Path) -> bool) -> Option<(PathBuf, CommandRecord)> {
    let journal = Journal::within(store.folder());
    journal.builds().flat_map(|build| build.into_iter().rev()).find_map(|mut command| {
        let paths = command.sources.iter().map(|source| Path::new(&command.folder).join(source));
        let (source, path) = paths.enumerate().find(|(_, path)| is_wanted(path))?;
        command.tasks.retain(|task| task.source == Some(source));
        Some((path, command))
    })
}
