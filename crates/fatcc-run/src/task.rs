//! The interface between the runner and a compiler. The runner sees nothing of a compiler but this.

use std::path::{Path, PathBuf};

use fatcc_cache::{Digest, Footprint, Key, Unsafe};
use fatcc_plan::Output;

use crate::command::Command;
use crate::label::{Cost, Label};
use crate::process::Printed;
use crate::reuse::{Cache, Inputs};
use crate::worker::{Failure, Shortcuts, Worker};

/// The temporary file that holds fatcc's standard input, if a task reads it.
pub(crate) const STDIN: &str = "stdin";

/// One command line of a compiler.
pub(crate) trait Compiler: Sync {
    fn recipe(&self, shortcuts: Shortcuts) -> Recipe<'_>;

    /// What to print on standard error once the tasks of one source have ended. They are in the recipe's order.
    fn report(&self, ended: &[Ended], color: bool) -> Vec<u8>;
}

/// All that a command line does.
pub(crate) struct Recipe<'a> {
    /// Each comes after those whose files it reads.
    pub tasks: Vec<Task<'a>>,
    pub outputs: &'a [Output],
    /// The sources that labels count.
    pub units: &'a [PathBuf],
    /// Folders whose place should not matter to the cache, each with a name for it.
    pub roots: &'a [(String, PathBuf)],
    pub on_failure: OnFailure,
    /// Whether a tool that crashes leaves a folder that reproduces it.
    pub keeps_crashes: bool,
    /// The files and folders from which the recipe itself was worked out; `None` if they are not all known.
    pub causes: Option<Vec<PathBuf>>,
}

/// What becomes of the other tasks when one fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnFailure {
    StopAll,
    /// Those before it go on, so that the result is that of running the tasks in a row.
    StopLater,
}

pub(crate) struct Task<'a> {
    pub label: Label,
    pub cost: Cost,
    /// The plain way to do it. Any other way must give the same result.
    pub command: Command,
    pub work: Work<'a>,
}

type DatedFiles = fn(&[u8]) -> Vec<PathBuf>;
type InternalStep<'a> = dyn Fn(&Path) -> Result<(), Failure> + Sync + 'a;

/// What a task reads, and so whether its result can be used again.
pub(crate) enum Work<'a> {
    /// Only the files that its command declares.
    Declared {
        may_leave_machine: bool,
        /// Given the contents of an input, the files whose date and size the tool records.
        dated_files: Option<DatedFiles>,
    },
    /// A source, and the headers that it leads to.
    Headers(Box<dyn FrontEnd + 'a>),
    /// It may read anything, so it always runs. A reason is counted in `cache stats`.
    Unknown { reason: Option<&'static str> },
    /// Only the declared files, and fatcc does it by itself, given the temporary folder.
    Internal(Box<InternalStep<'a>>),
}

/// A task that has ended.
pub(crate) struct Ended {
    /// Its place in the recipe.
    pub task: usize,
    pub printed: Printed,
    pub fault: Option<Fault>,
}

/// How a task failed, each in a sentence that names the task.
pub(crate) enum Fault {
    /// The tool has given its reason.
    Refused(String),
    Other(String),
}

/// Why a compile does not go through the cache.
pub(crate) enum Declined {
    /// Its command can still be run plainly.
    NotCacheable(&'static str),
    Failed(Failure),
}

impl From<Failure> for Declined {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// A program that finds headers, and can tell which it found.
pub(crate) trait FrontEnd: Sync {
    /// What the cache calls it.
    fn step(&self) -> &'static str;

    /// Adds to a key whatever steers it that its command does not show.
    fn spell(&self, key: Key) -> Key {
        key
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined>;
}

impl<T: FrontEnd + ?Sized> FrontEnd for &T {
    fn step(&self) -> &'static str {
        T::step(self)
    }

    fn spell(&self, key: Key) -> Key {
        T::spell(self, key)
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined> {
        T::prepare(self, worker, cache)
    }
}

/// A compile of which everything but the headers is known.
pub(crate) trait Compile {
    fn inputs(&self) -> &Inputs;

    /// The files that make up its product. Any others that it writes come from [`Self::restore`].
    fn products(&self) -> &[PathBuf];

    /// The places where a change could change its inputs; `None` if they are not all known.
    fn causes(&self) -> Option<&[PathBuf]>;

    fn run(&self, worker: &mut Worker<'_>) -> Result<Compiled, Declined>;

    /// Completes a hit, from the notes of the run that made it. `None` if they do not serve this compile.
    fn restore(&self, worker: &Worker<'_>, footprint: &Footprint, notes: &[u8]) -> Option<()>;

    /// The result with these notes has proved wrong, so the way that led to it must not be taken again.
    fn distrust(&self, _notes: &[u8]) {}

    /// A last check, once the outputs are in place.
    fn check(&self) -> Result<(), Failure> {
        Ok(())
    }
}

/// A compile whose outputs are in place.
pub(crate) struct Compiled {
    pub printed: Printed,
    pub footprint: Result<Footprint, Unsafe>,
    /// The roots whose paths are in the output.
    pub ties: Vec<(Vec<u8>, Vec<u8>)>,
    /// The entry that holds the product, if one does already.
    pub product: Option<Digest>,
    pub notes: Vec<u8>,
    /// Whether any of the work came from the cache.
    pub reused_work: bool,
}
