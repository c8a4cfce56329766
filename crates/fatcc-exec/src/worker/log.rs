//! What the tasks of a command did, for the journal and for `--trace`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs};

use fatcc_cache::Store;
use fatcc_journal::{CommandRecord, Journal, Micros, TaskRecord, trace_of_command};

use crate::label::Label;
use crate::options::RunOptions;
use crate::reuse::Timings;
use crate::role::Role;
use crate::sync::lock;

pub(crate) fn micros(time: Duration) -> Micros {
    time.as_micros() as Micros
}

/// The record of a task that has done nothing yet.
pub(crate) fn new_record(label: &Label) -> TaskRecord {
    let target = label.side.map(|side| side.to_string());
    TaskRecord { step: label.step.to_owned(), source: label.unit, target, ..TaskRecord::default() }
}

/// For a command that its compiler is about to run by itself. Its trace is empty.
pub fn log_unchanged(options: &RunOptions, sources: &[PathBuf], reason: &str) {
    if let Some(store) = options.store.as_ref().filter(|_| options.role == Role::Command) {
        let _ = store.count(&[("passed through".to_owned(), [(reason.to_owned(), 1)].into())].into());
    }
    if !sources.is_empty() || options.handover.is_some() || options.trace.is_some() {
        let _ = Log::start().write(options, sources, false, Some(reason.to_owned()));
    }
}

pub(crate) struct Log {
    pub started: Instant,
    /// Each with its place in the recipe.
    tasks: Mutex<Vec<(usize, Label, TaskRecord)>>,
}

impl Log {
    pub(crate) fn start() -> Self {
        Self { started: Instant::now(), tasks: Mutex::default() }
    }

    pub(crate) fn add(&self, place: usize, label: Label, record: TaskRecord) {
        if !record.spans.is_empty() || !record.lookups.is_empty() {
            lock(&self.tasks).push((place, label, record));
        }
    }

    /// The error is a warning about the trace. A journal that cannot be written is only a loss to reports.
    pub(crate) fn write(
        &self,
        options: &RunOptions,
        sources: &[PathBuf],
        failed: bool,
        passed_through: Option<String>,
    ) -> Result<(), String> {
        let mut tasks = std::mem::take(&mut *lock(&self.tasks));
        tasks.sort_by_key(|(place, ..)| *place);
        // The fatcc above accounts for a step.
        let store = options.store.as_ref().filter(|_| options.role == Role::Command);
        if let Some(store) = store {
            compare_with_timings(store, sources, &mut tasks);
        }
        let duration = self.started.elapsed();
        let command = CommandRecord {
            started: micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(duration)),
            duration: micros(duration),
            cores: options.slots.get(),
            folder: env::current_dir().unwrap_or_default().display().to_string(),
            sources: sources.iter().map(|source| source.display().to_string()).collect(),
            failed,
            handover: options.handover.clone(),
            passed_through,
            tasks: tasks.into_iter().map(|(.., record)| record).collect(),
        };
        if let Some(store) = store {
            let _ = store.count(&command.compiles().counters());
            let _ = Journal::within(store.folder()).append(&options.build(), &command);
        }
        let Some(path) = &options.trace else { return Ok(()) };
        fs::write(path, trace_of_command(&command))
            .map_err(|error| format!("cannot write the trace '{}': {error}", path.display()))
    }
}

/// Works out what each hit has saved, and remembers the times of the tasks that ran.
fn compare_with_timings(store: &Store, sources: &[PathBuf], tasks: &mut [(usize, Label, TaskRecord)]) {
    let mut units: BTreeMap<usize, (Timings, bool)> = BTreeMap::new();
    for (_, label, record) in tasks {
        let Some(unit) = label.unit else { continue };
        let (timings, has_changed) =
            units.entry(unit).or_insert_with(|| (Timings::of(store, &sources[unit]), false));
        let timing = timings.entry(label);
        if record.lookups.iter().any(|lookup| lookup.miss.is_none()) {
            // A result that was made in another folder, or on another machine, has brought its own time.
            if timing.whole == 0 && record.saved_by_cache > 0 {
                (timing.whole, *has_changed) = (record.saved_by_cache, true);
            }
            record.saved_by_cache = timing.whole.saturating_sub(record.time_without_shortcuts());
        } else {
            timing.whole = record.time_without_shortcuts();
        }
        if record.lookups.iter().any(|lookup| lookup.miss.is_some()) {
            (timing.last, *has_changed) = (record.time_taken(), true);
        }
    }
    for (unit, (timings, _)) in units.iter().filter(|(_, (_, has_changed))| *has_changed) {
        timings.save(store, &sources[*unit]);
    }
}
