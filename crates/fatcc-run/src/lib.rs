//! Runs a [`Plan`]: every ready job at once, within the slots and memory that the machine has to spare,
//! taking from the cache whatever is already known.
//!
//! ```
//! use fatcc_plan::Plan;
//! use fatcc_run::{Outcome, Settings, run};
//!
//! let settings = Settings::plain(|_, _, _| Ok(()));
//! assert_eq!(run(&Plan::default(), &settings), Outcome::Success);
//! ```

mod admission;
mod cache;
mod crash;
mod farm;
mod graph;
mod history;
mod identity;
pub mod janitor;
mod memo;
mod messages;
mod pass;
mod process;
mod progress;
mod publish;
mod replay;
mod schedule;
mod server;
mod settings;
mod shared;
mod tool;
mod trace;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

use fatcc_plan::Plan;

pub use ::jobserver::Client as Jobserver;
pub use admission::jobserver;
pub use history::{History, last_source};
pub use memo::ask;
pub use settings::{Packer, Preambles, Settings};

/// How a build ended. Its messages have been printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every output is in place.
    Success,
    /// No output was written; exit with this code.
    Failure(u8),
    /// No output was written; die of this signal.
    Interrupted(i32),
}

/// Runs a plan.
pub fn run(plan: &Plan, settings: &Settings) -> Outcome {
    keep_freed_memory();
    schedule::run(plan, settings)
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

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
