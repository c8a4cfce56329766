//! What a program is, and so which variables it reads.

mod identify;
mod tool;
pub mod variables;
mod wrapper;

pub use identify::{identify, locate};
pub(crate) use identify::{is_fatcc, vouch_for_programs};
pub use tool::Tool;
pub use wrapper::interception;
