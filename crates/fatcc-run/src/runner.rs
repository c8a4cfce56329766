//! The way in: each kind of command line, handed to the scheduler.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use fatcc_plan::Plan;

use crate::clang::{Clang, GivesUp, Messages, listed_plan};
use crate::gcc::{Gcc, Words};
use crate::nvcc::Nvcc;
use crate::outcome::Outcome;
use crate::question::Asker;
use crate::schedule;
use crate::settings::Settings;
use crate::task::Compiler;

/// Why a command must be run in another way. Nothing has been printed for it.
pub type Unsuited = &'static str;

/// Runs a plan.
pub fn run(plan: &Plan, settings: &Settings, gives_up: GivesUp<'_>) -> Result<Outcome, Unsuited> {
    run_plan(plan, settings, Messages::MergedUnless(gives_up))
}

fn run_plan(plan: &Plan, settings: &Settings, messages: Messages<'_>) -> Result<Outcome, Unsuited> {
    let clang = Clang::new(plan, settings, messages);
    clang.print_remarks();
    schedule(&clang, settings)
}

/// Runs the jobs that clang's driver lists for a CUDA or HIP source, or else the whole command through the cache.
/// If one fails, clang must run: what it leaves behind depends on which.
pub fn run_clang(program: &Path, args: &[OsString], settings: &Settings) -> Result<Outcome, Unsuited> {
    let words = Words::expand(args)?;
    words.unobservable().map_or(Ok(()), Err)?;
    let Some((plan, warnings)) =
        listed_plan(&Asker::new(settings.store.as_ref(), settings.may_observe), program, args)
    else {
        return run_whole(program, program.as_os_str(), args, settings);
    };
    run_plan(&Plan { roots: words.roots(), ..plan }, settings, Messages::AsClangs(&warnings))
}

/// Runs a command of nvcc step by step, if that is certain to give what nvcc gives.
pub fn run_nvcc(program: &Path, args: &[OsString], settings: &Settings) -> Result<Outcome, Unsuited> {
    schedule(&Nvcc::new(program, args, settings)?, settings)
}

/// Runs a compile by gcc or clang, just as it is written, through the cache. The program is given `name` as its own.
pub fn run_whole(
    program: &Path,
    name: &OsStr,
    args: &[OsString],
    settings: &Settings,
) -> Result<Outcome, Unsuited> {
    schedule(&Gcc::new(program, name, args, settings)?, settings)
}

fn schedule(compiler: &dyn Compiler, settings: &Settings) -> Result<Outcome, Unsuited> {
    keep_freed_memory();
    match (schedule::run(compiler, settings), compiler.given_up()) {
        (Outcome::Failure(_), Some(reason)) => Err(reason),
        (outcome, _) => Ok(outcome),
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
