//! What the executor is given: tasks as data, and the ways in which their results can be reused.

use std::fmt;
use std::path::{Path, PathBuf};

use fatcc_cache::{Digest, Footprint, Incomplete, Manner, Record};
use fatcc_headers::depfile::DepfileLayout;

use crate::arg::File;
use crate::command::Command;
use crate::label::{Cost, Label};
use crate::process::Printed;
use crate::reuse::{Cache, Inputs, Kinship, Relative, Trait};
use crate::worker::{Failure, Shortcuts, Worker};

/// The temporary file that holds fatcc's standard input, if a task reads it.
pub const STDIN: &str = "stdin";

/// Why a command must be run in another way. Nothing has been printed for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsuited {
    pub reason: &'static str,
    /// The one that is the cause, if one is.
    pub flag: Option<String>,
}

impl From<&'static str> for Unsuited {
    fn from(reason: &'static str) -> Self {
        Self { reason, flag: None }
    }
}

impl fmt::Display for Unsuited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reason)?;
        self.flag.iter().try_for_each(|flag| write!(f, " ({flag})"))
    }
}

/// One command line of a compiler.
pub trait Driver: Sync {
    fn recipe(&self, shortcuts: Shortcuts) -> Recipe<'_>;

    /// What to print on standard error once the tasks of one source have ended. They are in the recipe's order.
    fn report(&self, ended: &[Ended], color: bool) -> Result<Vec<u8>, Unsuited>;

    /// What to exit with after a tool has failed with this code.
    fn exit_code(&self, code: u8) -> u8 {
        code
    }

    /// What becomes of a file that is in the place of one of its outputs.
    fn manner(&self, _output: &Output) -> Manner {
        Manner::Replace
    }
}

/// All that a command line does.
pub struct Recipe<'a> {
    /// Each comes after those whose files it reads.
    pub tasks: Vec<Task<'a>>,
    pub outputs: &'a [Output],
    /// The sources that labels count. The tasks of each are replayed by themselves, and so are those of none: the link.
    pub units: &'a [PathBuf],
    /// Folders whose place should not matter to the cache, each with a name for it.
    pub roots: &'a [(String, PathBuf)],
    pub on_failure: OnFailure,
    /// Whether a tool that crashes leaves a folder that reproduces it.
    pub keeps_crashes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// Its contents, one after another.
    pub parts: Vec<File>,
    /// Its path; `None` is standard output.
    pub path: Option<PathBuf>,
    /// Whether it is wanted even from a build that fails, as intermediate files can be.
    pub despite_failure: bool,
}

/// What becomes of the other tasks when one fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    StopAll,
    /// Those before it go on, so that the result is that of running the tasks in a row.
    StopLater,
}

pub struct Task<'a> {
    pub label: Label,
    pub cost: Cost,
    /// The plain way to do it. Any other way must give the same result.
    pub command: Command,
    pub work: Work<'a>,
}

type InternalStep<'a> = dyn Fn(&Path) -> Result<(), Failure> + Sync + 'a;

/// Whether the result of a task can be used again.
pub enum Work<'a> {
    Cached(Box<dyn Cacheable + 'a>),
    /// It always runs. A reason is counted in `cache stats`.
    Unknown {
        reason: Option<&'static str>,
    },
    /// fatcc does it by itself, from the declared files alone, given the temporary folder.
    Internal(Box<InternalStep<'a>>),
}

pub struct Ended {
    /// Its place in the recipe.
    pub task: usize,
    pub printed: Printed,
    pub fault: Option<Fault>,
}

/// How a task failed, each in a sentence that names the task.
pub enum Fault {
    /// The tool has given its reason.
    Refused(String),
    Other(String),
}

/// Why a compile does not go through the cache.
pub enum Declined {
    /// Its command can still be run plainly.
    NotCacheable(&'static str),
    Failed(Failure),
}

impl From<Failure> for Declined {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// For a command of which too little is known to reuse it without observing it.
pub const UNOBSERVED: Declined = Declined::NotCacheable("its files cannot be known without observation");

pub const UNREADABLE: Declined = Declined::NotCacheable("an input is not a readable file");

/// The work of a task whose program is a known tool.
pub trait Cacheable: Sync {
    /// What the cache calls it.
    fn step(&self) -> &'static str;

    fn run_uncached(&self, worker: &mut Worker<'_>) -> Result<Printed, Failure> {
        worker.run_plainly()
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined>;
}

/// Work whose key is known.
pub trait Compile {
    fn inputs(&self) -> &Inputs;

    /// What was learnt from the machine to work out those inputs; `None` if that is not known.
    fn footprint_of_inputs(&self) -> Option<Footprint> {
        Some(Footprint::default())
    }

    /// The temporary files that it writes, but for those that come from [`Self::restore`].
    fn products(&self) -> &[PathBuf];

    /// A file of the user's that it writes, and whose name is not among its inputs.
    fn named_output(&self) -> Option<&Path> {
        None
    }

    /// What a result must share with this work, beyond its inputs, if it [is owned](Compiled::is_owned).
    fn owner(&self) -> Digest {
        Digest::of(b"")
    }

    /// That of any depfile that the tool writes by itself.
    fn depfile_layout(&self) -> Option<DepfileLayout> {
        None
    }

    fn run(&self, worker: &mut Worker<'_>) -> Result<Compiled, Declined>;

    /// What it has in common with other work whose result may serve it, though their keys differ.
    fn kinship(&self, _worker: &Worker<'_>) -> Option<Kinship> {
        None
    }

    /// Puts the result of such work in place, if there is evidence that this would give the same. `traits` are its own.
    fn adopt(
        &self,
        _worker: &mut Worker<'_>,
        _traits: &[Trait],
        _relative: Relative,
    ) -> Result<Option<Record>, Failure> {
        Ok(None)
    }

    /// Completes a hit, from the notes of the run that made it. `None` if they do not serve this compile.
    fn restore(&self, _worker: &Worker<'_>, _notes: &[u8]) -> Option<()> {
        Some(())
    }

    /// The result with these notes has proved wrong, so the way that led to it must not be taken again.
    fn distrust(&self, _notes: &[u8]) {}

    /// A last check, once the outputs are in place.
    fn check(&self) -> Result<(), Failure> {
        Ok(())
    }
}

/// Work whose outputs are in place.
pub struct Compiled {
    pub printed: Printed,
    pub record: Result<Record, Incomplete>,
    /// Whether the result serves only work with the same [owner](Compile::owner).
    pub is_owned: bool,
    /// The entry that holds the product, if one does already.
    pub product: Option<Digest>,
    pub notes: Vec<u8>,
    /// Whether any of the work came from the cache or from another machine.
    pub reused_work: bool,
}

impl Compiled {
    pub fn new(printed: Printed, record: Result<Record, Incomplete>) -> Self {
        Self { printed, record, is_owned: false, product: None, notes: Vec::new(), reused_work: false }
    }
}

/// How a build ended. Its messages have been printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every output is in place.
    Success,
    /// No output was written; exit with this code.
    Failure(u8),
    /// Die of this signal.
    Interrupted(i32),
}
