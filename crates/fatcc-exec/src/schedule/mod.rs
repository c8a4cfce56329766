//! From a compiler's recipe to its outputs.

mod graph;
mod group;
mod messages;
mod progress;
mod publish;
mod round;
mod session;

pub use session::run;
