//! What a program is.

mod identify;
mod interception;

pub use identify::{identify, locate};
pub(crate) use identify::{is_fatcc, vouch_for_programs};
pub use interception::interception;
