//! AMD's processors and target IDs.

mod processor;
mod target_id;

pub use processor::{PROCESSORS, Processor};
pub use target_id::{Feature, TargetId, check_compatible};
