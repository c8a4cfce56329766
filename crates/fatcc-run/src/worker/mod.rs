//! A task as it runs: how it gets a slot, starts tools here or on the farm, and judges how they ended.

mod failure;
mod log;
mod observation;
mod placement;
mod reproducer;
mod shared;
mod tools;

pub(crate) use failure::{Failure, check_whole};
pub use log::log_unchanged;
pub(crate) use log::{Log, new_record};
pub(crate) use placement::{Portable, Rejected, wherever_sooner};
pub(crate) use reproducer::Reproducer;
pub(crate) use shared::{Build, Shortcuts};
pub(crate) use tools::{Attempt, Watch, Worker};
