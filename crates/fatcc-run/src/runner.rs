//! The way in: each kind of command line, handed to the scheduler.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;

use fatcc_plan::Plan;

use crate::clang::{Clang, Messages};
use crate::gcc::Gcc;
use crate::nvcc::Nvcc;
use crate::outcome::Outcome;
use crate::schedule;
use crate::settings::Settings;
use crate::task::Compiler;

/// Why a compiler's command must be run unchanged. Nothing has been printed for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsuited(&'static str);

impl fmt::Display for Unsuited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Unsuited {}

/// Runs a plan.
pub fn run(plan: &Plan, settings: &Settings) -> Outcome {
    let clang = Clang::new(plan, settings, Messages::Merged);
    clang.print_remarks();
    schedule(&clang, settings)
}

/// Runs a plan in place of a command of clang, whose driver would print these `warnings`.
/// If it fails, clang must run: what it leaves behind depends on which of its jobs fails.
pub fn run_for_clang(plan: &Plan, warnings: &[u8], settings: &Settings) -> Result<Outcome, Unsuited> {
    match schedule(&Clang::new(plan, settings, Messages::AsClangs(warnings)), settings) {
        Outcome::Failure(_) if settings.timeout.is_none() => Err(Unsuited("the compile fails")),
        outcome => Ok(outcome),
    }
}

/// Runs a command of nvcc step by step, if that is certain to give what nvcc gives.
pub fn run_nvcc(program: &Path, args: &[OsString], settings: &Settings) -> Result<Outcome, Unsuited> {
    let nvcc = Nvcc::new(program, args, settings).map_err(Unsuited)?;
    match schedule(&nvcc, settings) {
        Outcome::Failure(_) if nvcc.has_given_up() => Err(Unsuited("a step did not go as expected")),
        outcome => Ok(outcome),
    }
}

/// Runs a compile by gcc or clang, just as it is written, through the cache. The program is given `name` as its own.
pub fn run_whole(
    program: &Path,
    name: &OsStr,
    args: &[OsString],
    settings: &Settings,
) -> Result<Outcome, Unsuited> {
    Ok(schedule(&Gcc::new(program, name, args, settings).map_err(Unsuited)?, settings))
}

fn schedule(compiler: &dyn Compiler, settings: &Settings) -> Outcome {
    keep_freed_memory();
    schedule::run(compiler, settings)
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
