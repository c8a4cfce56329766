//! Deciding when a tool may start: it needs a slot and memory, and the most urgent task goes first.

mod demand;
mod gate;
mod memory;
mod once;
mod shared_files;
mod slots;

pub(crate) use gate::{Gate, Idle, Permit, Ticket};
pub(crate) use memory::ALONE;
pub(crate) use once::Making;
