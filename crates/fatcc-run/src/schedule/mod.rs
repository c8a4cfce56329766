//! From a compiler's recipe to its outputs.

mod graph;
mod messages;
mod progress;
mod publish;
mod round;
mod session;

pub(crate) use session::run;
