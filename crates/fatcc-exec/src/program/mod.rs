//! What a program is.

mod identify;
mod interception;

pub(crate) use identify::vouch_for_programs;
pub use identify::{identify, locate};
pub use interception::{NO_LIBRARY, interception};
