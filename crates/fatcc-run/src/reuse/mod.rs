//! Results that are known already, and the evidence that they still hold. Nothing here starts a compile.

mod cache;
mod history;
mod identity;
pub(crate) mod product;
pub(crate) mod replay;
mod timings;
pub(crate) mod variants;
pub(crate) mod written;

pub(crate) use cache::Cache;
pub(crate) use history::{Histories, Inputs, Verdict};
pub use history::{History, last_source};
pub(crate) use timings::Timings;
