//! How tasks are run, as opposed to what they build.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use fatcc_cache::{Files, Roots, Store};
use fatcc_journal::BuildId;
use fatcc_remote::ServerAddress;

use crate::environment::Environment;
use crate::role::Role;
use crate::tool::Catalog;

#[derive(Clone)]
pub struct RunOptions {
    pub catalog: &'static Catalog,
    pub environment: Environment,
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
    pub timeout: Option<Duration>,
    /// A private folder through which processes share slots and memory.
    pub runtime_folder: Option<PathBuf>,
    /// fatcc itself, which serves as the janitor and stands in for the tools that wrappers start.
    pub executable: Option<PathBuf>,
    pub role: Role,
    pub store: Option<Store>,
    /// Whether tools are observed where the kernel allows it. Otherwise the preprocessor runs every time.
    pub may_observe: bool,
    /// The share of reused results that are made again and compared, in percent.
    pub verify: u8,
    pub remote_cache: Option<ServerAddress>,
    pub remote_exec: Option<ServerAddress>,
    /// Whether a step that can go to the farm does, even if it would end sooner here.
    pub always_remote: bool,
    /// Why the sources go to another compiler than the user has chosen.
    pub handover: Option<String>,
    pub trace: Option<PathBuf>,
    pub color: bool,
    pub progress: bool,
    pub verbose: bool,
}

impl RunOptions {
    /// A slot for each core, and nothing shared or kept.
    pub fn plain(catalog: &'static Catalog, environment: Environment) -> Self {
        Self {
            catalog,
            role: Role::of(&environment),
            environment,
            jobserver: None,
            slots: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            spare_slot: false,
            limit: None,
            memory: None,
            timeout: None,
            runtime_folder: None,
            executable: None,

            store: None,
            may_observe: true,
            verify: 0,

            remote_cache: None,
            remote_exec: None,
            always_remote: false,

            handover: None,
            trace: None,
            color: false,
            progress: false,
            verbose: false,
        }
    }

    pub fn files(&self, roots: Roots) -> Files<'_> {
        Files::new(self.store.as_ref(), roots, self.environment.search_path())
    }

    pub fn build(&self) -> BuildId {
        BuildId::current(self.environment.get(BuildId::VARIABLE))
    }

    /// Whether the system calls of tools can be seen.
    pub fn observes(&self) -> bool {
        self.may_observe && fatcc_observe::refusal().is_none()
    }
}
