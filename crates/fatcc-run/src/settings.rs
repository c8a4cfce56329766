//! How a plan is run, as opposed to what it builds.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fatcc_cache::Store;
use fatcc_plan::Pack;

use crate::role::Role;

/// Looks up an environment variable for the client of a server.
pub type Variables = fn(&str) -> Option<String>;

/// Does one of fatcc's own steps, from the paths of its inputs to the path of its output.
pub type Packer = fn(&Pack, &[PathBuf], &Path) -> Result<(), String>;

/// When shared preambles are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preambles {
    /// Never.
    Off,
    /// They hold only the toolkit's, ROCm's and the standard library's headers.
    Toolchain,
    /// They hold the project's too, as a precompiled header would.
    Project,
    /// The same, under full debug information too, which then lacks the headers' `using` declarations.
    EvenWithDebugInfo,
    /// They hold the project's, and instantiate the templates that their inline functions need, and so miss what a source declares later.
    Eager,
}

/// Why nvcc compiles sources for which the user has chosen clang.
pub struct Handover {
    /// What clang lacks.
    pub reason: String,
    /// Those of the command.
    pub sources: Vec<PathBuf>,
}

/// How a plan is run.
pub struct Settings {
    /// Does fatcc's own steps.
    pub packer: Packer,
    /// The jobserver of make, ninja or Cargo.
    pub jobserver: Option<jobserver::Client>,
    /// Without one, how many tools all of this user's processes run at once.
    pub slots: NonZeroUsize,
    /// Whether a process that holds all those slots may start its last waiting job too. Three jobs that share two
    /// cores end sooner than two and then one.
    pub spare_slot: bool,
    /// The most tools that this process runs at once.
    pub limit: Option<NonZeroUsize>,
    /// The memory that all of this user's tools may take; by default, what is available.
    pub memory: Option<u64>,
    /// How long one tool may run.
    pub timeout: Option<Duration>,
    /// A private folder through which processes share slots and memory.
    pub runtime_folder: Option<PathBuf>,
    /// fatcc itself, which serves as the janitor and stands in for the tools that wrappers start.
    pub executable: Option<PathBuf>,
    /// What this process is to another fatcc.
    pub role: Role,
    /// The cache.
    pub store: Option<Store>,
    /// Whether tools are observed where the kernel allows it. Otherwise the preprocessor runs every time.
    pub may_observe: bool,
    /// The share of reused results that are made again and compared, in percent.
    pub verify: u8,
    /// When shared preambles are used.
    pub preambles: Preambles,
    /// Whether a build tool is running, so that more sources are likely to follow.
    pub in_build: bool,
    /// The URL of a shared cache.
    pub remote_cache: Option<String>,
    /// The URL of a build farm.
    pub remote_exec: Option<String>,
    /// Whether a step that can go to the farm does, even if it would end sooner here.
    pub always_remote: bool,
    /// Where the client of the shared cache looks for credentials.
    pub cache_variables: Variables,
    /// Where that of the farm does.
    pub farm_variables: Variables,
    /// For the journal.
    pub handover: Option<Handover>,
    /// Where to write a timeline.
    pub trace: Option<PathBuf>,
    /// Whether messages are coloured.
    pub color: bool,
    /// Whether to show what is running.
    pub progress: bool,
    /// Whether to print each command.
    pub verbose: bool,
}

impl Settings {
    /// A slot for each core, and nothing shared or kept.
    pub fn plain(packer: Packer) -> Self {
        Self {
            packer,
            jobserver: None,
            slots: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            spare_slot: false,
            limit: None,
            memory: None,
            timeout: None,
            runtime_folder: None,
            executable: None,
            role: Role::Command,
            store: None,
            may_observe: true,
            verify: 0,
            preambles: Preambles::Off,
            in_build: false,
            remote_cache: None,
            remote_exec: None,
            always_remote: false,
            cache_variables: |_| None,
            farm_variables: |_| None,
            handover: None,
            trace: None,
            color: false,
            progress: false,
            verbose: false,
        }
    }
}
