//! What one command did.

use serde::{Deserialize, Deserializer, Serialize};

use crate::compiles::Compiles;
use crate::reasons::{Miss, PreambleFate};

pub type Micros = u64;

/// The name of a step that only preprocesses.
pub const PREPROCESS: &str = "preprocess";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CommandRecord {
    /// Since the epoch.
    pub started: Micros,
    pub duration: Micros,
    pub cores: usize,
    pub folder: String,
    /// As the command names them.
    pub sources: Vec<String>,
    pub failed: bool,
    /// What clang lacks, if the user had chosen it and nvcc has taken over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handover: Option<String>,
    /// Why the compiler ran by itself, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_through: Option<String>,
    pub tasks: Vec<TaskRecord>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskRecord {
    pub step: String,
    /// An index into [`CommandRecord::sources`].
    pub source: Option<usize>,
    pub target: Option<String>,
    pub lookups: Vec<Lookup>,
    pub preamble: Vec<PreambleFate>,
    /// The time that it took when it last ran whole, less the time that it took now.
    pub saved_by_cache: Micros,
    /// Of its tools on this machine, but for those that made preambles.
    #[serde(default)]
    pub cpu_time: Micros,
    pub saved_by_preamble: Micros,
    pub spans: Vec<Span>,
}

/// A look in the cache for a task, or for a part of one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lookup {
    pub step: String,
    /// Why it had to run; `None` for a hit.
    #[serde(deserialize_with = "miss_of_either_version")]
    pub miss: Option<Miss>,
}

fn miss_of_either_version<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Miss>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum StoredMiss {
        Typed(Option<Miss>),
        Sentence(String),
    }
    Ok(match StoredMiss::deserialize(source)? {
        StoredMiss::Typed(miss) => miss,
        StoredMiss::Sentence(sentence) => Some(Miss::Worded(sentence)),
    })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub activity: String,
    pub kind: SpanKind,
    /// Since the command started.
    pub start: Micros,
    pub duration: Micros,
    /// Spans of one command that share a lane do not overlap.
    pub lane: usize,
    /// The tool's greatest resident size, in bytes.
    pub peak: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    Tool,
    /// A tool that builds or checks a preamble.
    Preamble,
    Remote,
    Hit,
    WaitForSlot,
    WaitForMemory,
    WaitForPreamble,
}

impl SpanKind {
    /// Whether a tool ran, here or on a farm.
    pub fn is_work(self) -> bool {
        matches!(self, Self::Tool | Self::Preamble | Self::Remote)
    }
}

impl TaskRecord {
    pub fn time_in(&self, kind: SpanKind) -> Micros {
        self.spans.iter().filter(|span| span.kind == kind).map(|span| span.duration).sum()
    }

    /// What it would have taken here with no shortcut but the cache.
    pub fn time_without_shortcuts(&self) -> Micros {
        self.time_taken() + self.saved_by_preamble
    }

    pub fn time_taken(&self) -> Micros {
        self.time_in(SpanKind::Tool).max(self.time_in(SpanKind::Remote))
    }

    pub fn work(&self) -> impl Iterator<Item = &Span> {
        self.spans.iter().filter(|span| span.kind.is_work())
    }
}

impl CommandRecord {
    pub fn compiles(&self) -> Compiles {
        let (all, hits) = (
            self.sources.len() as u64,
            (0..self.sources.len()).filter(|&source| self.is_hit(source)).count() as u64,
        );
        let passed_through = if self.passed_through.is_some() { all } else { 0 };
        Compiles { hits, misses: all - hits - passed_through, passed_through }
    }

    /// Whether nothing but the preprocessor ran for a source.
    pub(crate) fn is_hit(&self, source: usize) -> bool {
        let lookups =
            || self.tasks.iter().filter(|task| task.source == Some(source)).flat_map(|task| &task.lookups);
        lookups().any(|lookup| lookup.miss.is_none())
            && lookups().all(|lookup| lookup.miss.is_none() || lookup.step == PREPROCESS)
    }

    pub fn source_of(&self, task: &TaskRecord) -> Option<&str> {
        self.sources.get(task.source?).map(String::as_str)
    }
}
