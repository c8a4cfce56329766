//! Results that are known already, and the evidence that they still hold. Nothing here starts a compile.

mod cache;
mod history;
mod identity;
mod inputs;
mod kin;
pub(crate) mod product;
pub(crate) mod replay;
mod timings;
pub(crate) mod variants;
pub(crate) mod written;

pub use cache::Cache;
pub(crate) use history::Histories;
pub use history::{History, Verdict, last_source};
pub use inputs::{Inputs, KeyBuilder};
pub use kin::{Kinship, Relative, Trait};
pub(crate) use timings::Timings;
