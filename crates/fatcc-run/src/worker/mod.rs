//! A task as it runs: how it gets a slot, starts tools here or on the farm, and judges how they ended.

mod failure;
mod reproducer;
mod shared;
mod tools;
mod trace;

pub(crate) use failure::{Failure, check_whole};
pub(crate) use reproducer::Reproducer;
pub(crate) use shared::{Build, Shortcuts};
pub(crate) use tools::{Attempt, Watch, Worker};
