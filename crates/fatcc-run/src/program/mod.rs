//! What a program is, and so which variables it reads.

mod identify;
mod interception;
mod tool;
pub mod variables;
pub mod wrappers;

pub use identify::{identify, locate};
pub(crate) use identify::{is_fatcc, vouch_for_programs};
pub use interception::interception;
pub use tool::Tool;
