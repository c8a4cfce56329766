//! The way in: each kind of command line, handed to the scheduler.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use fatcc_plan::Plan;

use crate::clang::Clang;
use crate::gcc::Gcc;
use crate::nvcc::Nvcc;
use crate::options::{Options, Variables};
use crate::outcome::Outcome;
use crate::schedule;
use crate::settings::Settings;
use crate::task::Compiler;

/// Runs a plan.
pub fn run(plan: &Plan, settings: &Settings) -> Outcome {
    Runner::new(settings).run(plan)
}

/// Why a compiler's command must be run unchanged. Nothing has been printed for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsuited(&'static str);

impl fmt::Display for Unsuited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Unsuited {}

/// Runs builds with the same settings.
pub struct Runner<'a> {
    settings: &'a Settings,
    options: Options,
}

impl<'a> Runner<'a> {
    /// A runner that trusts its cache.
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, options: Options::default() }
    }

    /// Makes this share of the results from the cache or a preamble again, plainly, and warns of any difference.
    #[must_use]
    pub fn verifying(self, percent: u8) -> Self {
        Self { options: Options { verify: percent, ..self.options }, ..self }
    }

    /// Lets preambles instantiate the templates that their inline functions need. That is faster, and misses
    /// any overload or specialisation that a source declares later.
    #[must_use]
    pub fn instantiating_early(self, eager: bool) -> Self {
        Self { options: Options { eager, ..self.options }, ..self }
    }

    /// Sends every step that a farm can run there, even one that would end sooner here.
    #[must_use]
    pub fn always_remote(self, always_remote: bool) -> Self {
        Self { options: Options { always_remote, ..self.options }, ..self }
    }

    /// Has the clients of the shared cache and of the farm look up credentials here, and not in the environment.
    #[must_use]
    pub fn with_server_variables(self, cache_variables: Variables, farm_variables: Variables) -> Self {
        Self { options: Options { cache_variables, farm_variables, ..self.options }, ..self }
    }

    /// Runs a plan.
    pub fn run(&self, plan: &Plan) -> Outcome {
        let clang = Clang::new(plan, self.settings);
        clang.print_remarks();
        self.schedule(&clang)
    }

    /// Runs a command of nvcc step by step, if that is certain to give what nvcc gives.
    pub fn run_nvcc(&self, program: &Path, args: &[OsString]) -> Result<Outcome, Unsuited> {
        let nvcc = Nvcc::new(program, args, self.settings).map_err(Unsuited)?;
        match self.schedule(&nvcc) {
            Outcome::Failure(_) if nvcc.has_given_up() => Err(Unsuited("a step did not go as expected")),
            outcome => Ok(outcome),
        }
    }

    /// Runs a compile of C or C++ by gcc or clang through the cache, if all that it reads and writes is known.
    pub fn run_gcc(&self, program: &Path, args: &[OsString]) -> Result<Outcome, Unsuited> {
        Ok(self.schedule(&Gcc::new(program, args, self.settings).map_err(Unsuited)?))
    }

    fn schedule(&self, compiler: &dyn Compiler) -> Outcome {
        keep_freed_memory();
        schedule::run(compiler, self.settings, self.options)
    }
}

/// A cache hit is short enough for it to matter that glibc hands pages back, or gives each thread its
/// own, only to fault them in again.
fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (option, value) in
        [(libc::M_ARENA_MAX, 1), (libc::M_MMAP_THRESHOLD, 4 << 20), (libc::M_TRIM_THRESHOLD, 8 << 20)]
    {
        // SAFETY: mallopt only sets the allocator's parameters, under its lock.
        unsafe { libc::mallopt(option, value) };
    }
}
