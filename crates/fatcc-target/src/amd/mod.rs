//! AMD's processors and target IDs.

mod feature;
mod processor;
mod target_id;

pub use feature::Feature;
pub use processor::{PROCESSORS, Processor};
pub use target_id::{TargetId, check_compatible};
