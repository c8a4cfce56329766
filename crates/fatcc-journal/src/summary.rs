//! The totals of a build. Their fields are those of `cache report --json`, and times are in seconds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Serialize, Serializer};

use crate::compiles::Compiles;
use crate::reasons::{Miss, PreambleFate};
use crate::record::{CommandRecord, Micros, Span, SpanKind, TaskRecord};

#[derive(Default, Serialize)]
pub struct Summary {
    pub commands: usize,
    pub failed_commands: usize,
    pub cores: usize,
    /// From the start of the first command to the end of the last.
    pub wall_time: f64,
    /// Of tools on this machine, preambles included.
    pub tool_time: f64,
    /// What those took of the CPU, without preambles. Unlike their time, it does not grow when they share a core.
    pub cpu_time: f64,
    pub farm_time: f64,
    pub preamble_time: f64,
    pub saved_by_cache: f64,
    pub saved_by_preambles: f64,
    /// These are summed over the steps, many of which wait at once.
    pub waited_for_slots: f64,
    pub waited_for_memory: f64,
    pub waited_for_preambles: f64,
    pub compiles: Compiles,
    /// These count steps.
    pub hits: usize,
    pub misses: usize,
    /// Each list has the costliest first.
    pub files: Vec<Share>,
    pub targets: Vec<Share>,
    pub steps: Vec<Share>,
    /// A file counts under the first reason that any of its steps had.
    pub miss_reasons: Vec<Share>,
    /// What became of the preambles, with how many passes each is true of.
    #[serde(serialize_with = "by_wording")]
    pub preambles: BTreeMap<PreambleFate, usize>,
    /// The sources that went to nvcc though clang was chosen, by the reason.
    pub given_to_nvcc: BTreeMap<String, BTreeSet<String>>,
    /// The sources that their compiler compiled by itself, by the reason.
    pub passed_through: BTreeMap<String, BTreeSet<String>>,
    /// The reason that most compiles had for being no hit, with their number.
    pub commonest_reason: Option<(String, usize)>,
}

/// The work that goes under one name.
#[derive(Clone, Default, Serialize)]
pub struct Share {
    pub name: String,
    pub time: f64,
    /// Of one tool, in bytes.
    pub peak_memory: u64,
    pub files: usize,
    /// What the name stands for, in the list of reasons.
    #[serde(skip)]
    pub(crate) miss: Option<Miss>,
}

fn by_wording<S: Serializer>(counts: &BTreeMap<PreambleFate, usize>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(counts.iter().map(|(fate, count)| (fate.to_string(), count)))
}

pub fn seconds(time: Micros) -> f64 {
    time as f64 / 1e6
}

#[derive(Default)]
struct Shares(BTreeMap<String, (Share, BTreeSet<String>)>);

impl Shares {
    fn add(&mut self, name: &str, file: &str, span: &Span) -> &mut Share {
        let (share, files) = self.0.entry(name.to_owned()).or_default();
        share.time += seconds(span.duration);
        share.peak_memory = share.peak_memory.max(span.peak);
        files.insert(file.to_owned());
        share
    }

    fn ranked(self) -> Vec<Share> {
        let named =
            self.0.into_iter().map(|(name, (share, files))| Share { name, files: files.len(), ..share });
        let mut shares: Vec<Share> = named.collect();
        shares.sort_by(|a, b| b.time.total_cmp(&a.time));
        shares
    }
}

impl Summary {
    pub fn of(commands: &[CommandRecord]) -> Self {
        let start = commands.iter().map(|command| command.started).min().unwrap_or(0);
        let end = commands.iter().map(|command| command.started + command.duration).max().unwrap_or(0);
        let mut summary = Self {
            commands: commands.len(),
            failed_commands: commands.iter().filter(|command| command.failed).count(),
            cores: commands.iter().map(|command| command.cores).max().unwrap_or(1),
            wall_time: seconds(end - start),
            compiles: commands.iter().map(CommandRecord::compiles).sum(),
            commonest_reason: commonest_reason(commands),
            ..Self::default()
        };
        let [mut files, mut targets, mut steps, mut reasons] = [(); 4].map(|()| Shares::default());
        for command in commands {
            for (list, reason) in [
                (&mut summary.given_to_nvcc, &command.handover),
                (&mut summary.passed_through, &command.passed_through),
            ] {
                if let Some(reason) = reason {
                    list.entry(reason.clone()).or_default().extend(command.sources.iter().cloned());
                }
            }
            for task in &command.tasks {
                summary.add(task);
                let (file, reason) = (file_of(command, task), first_miss(command, task.source));
                for span in task.work() {
                    files.add(&file, &file, span);
                    targets.add(task.target.as_deref().unwrap_or("no target"), &file, span);
                    steps.add(&span.activity, &file, span);
                    if let Some(reason) = reason {
                        reasons.add(&name_of(reason), &file, span).miss = Some(reason.clone());
                    }
                }
            }
        }
        let [files, targets, steps, miss_reasons] = [files, targets, steps, reasons].map(Shares::ranked);
        Self { files, targets, steps, miss_reasons, ..summary }
    }

    fn add(&mut self, task: &TaskRecord) {
        let time_in = |kind: SpanKind| seconds(task.time_in(kind));
        self.tool_time += time_in(SpanKind::Tool) + time_in(SpanKind::Preamble);
        self.cpu_time += seconds(task.cpu_time);
        self.farm_time += time_in(SpanKind::Remote);
        self.preamble_time += time_in(SpanKind::Preamble);
        self.waited_for_slots += time_in(SpanKind::WaitForSlot);
        self.waited_for_memory += time_in(SpanKind::WaitForMemory);
        self.waited_for_preambles += time_in(SpanKind::WaitForPreamble);
        self.saved_by_cache += seconds(task.saved_by_cache);
        self.saved_by_preambles += seconds(task.saved_by_preamble);
        let misses = task.lookups.iter().filter(|lookup| lookup.miss.is_some()).count();
        self.misses += misses;
        self.hits += task.lookups.len() - misses;
        for fate in &task.preamble {
            *self.preambles.entry(fate.clone()).or_default() += 1;
        }
    }
}

/// A recursive make gives files in different folders one name, so the folder is part of it.
pub(crate) fn file_of(command: &CommandRecord, task: &TaskRecord) -> String {
    match command.source_of(task) {
        Some(source) => Path::new(&command.folder).join(source).display().to_string(),
        None => "(link)".to_owned(),
    }
}

/// Later steps miss only because an earlier one has.
fn first_miss(command: &CommandRecord, source: Option<usize>) -> Option<&Miss> {
    let tasks = command.tasks.iter().filter(|task| source.is_some() && task.source == source);
    tasks.flat_map(|task| &task.lookups).find_map(|lookup| lookup.miss.as_ref())
}

/// The sources that were edited count together.
fn name_of(reason: &Miss) -> String {
    if let Miss::SourceChanged(_) = reason { "the source changed".into() } else { reason.to_string() }
}

fn commonest_reason(commands: &[CommandRecord]) -> Option<(String, usize)> {
    let mut counts = BTreeMap::<String, usize>::new();
    for command in commands {
        for source in (0..command.sources.len()).filter(|&source| !command.is_hit(source)) {
            let reason =
                command.passed_through.clone().or_else(|| first_miss(command, Some(source)).map(name_of));
            reason.into_iter().for_each(|reason| *counts.entry(reason).or_default() += 1);
        }
    }
    counts.into_iter().max_by_key(|&(_, count)| count)
}
