//! A task as it runs: how it gets a slot, starts tools here or on the farm, and judges how they ended.

mod cheaper_key;
mod failure;
mod log;
mod observation;
mod placement;
mod reproducer;
mod shared;
mod tools;

pub use cheaper_key::CheaperKey;
pub use failure::Failure;
pub use log::log_unchanged;
pub(crate) use log::{Log, new_record};
pub use placement::{Portable, Rejected, wherever_sooner};
pub(crate) use reproducer::Reproducer;
pub use shared::{SharedState, Shortcuts};
pub use tools::{ToolAttempt, Watch, Worker};
