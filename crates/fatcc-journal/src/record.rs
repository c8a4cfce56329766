//! What one command did.

use serde::{Deserialize, Serialize};

/// A length of time, in microseconds.
pub type Micros = u64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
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
    pub given_to_nvcc: Option<String>,
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    pub step: String,
    /// An index into [`Command::sources`].
    pub source: Option<usize>,
    pub target: Option<String>,
    pub lookups: Vec<Lookup>,
    /// What became of its preamble, in the words of `cache stats`.
    pub preamble: Vec<String>,
    /// The time that it took when it last ran whole, less the time that it took now.
    pub saved_by_cache: Micros,
    pub saved_by_preamble: Micros,
    pub spans: Vec<Span>,
}

/// A look in the cache for a task, or for a part of one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lookup {
    /// With its target, as `cache why` lists it.
    pub step: String,
    /// Why it had to run; `None` for a hit.
    pub miss: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub activity: String,
    pub kind: Kind,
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
pub enum Kind {
    Tool,
    /// A tool that builds or checks a preamble.
    Preamble,
    Remote,
    Hit,
    WaitForSlot,
    WaitForMemory,
    WaitForPreamble,
}

impl Kind {
    /// Whether a tool ran, here or on a farm.
    pub fn is_work(self) -> bool {
        matches!(self, Self::Tool | Self::Preamble | Self::Remote)
    }
}

impl Task {
    pub fn time_in(&self, kind: Kind) -> Micros {
        self.spans.iter().filter(|span| span.kind == kind).map(|span| span.duration).sum()
    }

    pub fn work(&self) -> impl Iterator<Item = &Span> {
        self.spans.iter().filter(|span| span.kind.is_work())
    }
}

impl Command {
    pub fn source_of(&self, task: &Task) -> Option<&str> {
        self.sources.get(task.source?).map(String::as_str)
    }
}
