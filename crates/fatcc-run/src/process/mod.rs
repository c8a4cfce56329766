//! Processes: starting tools, watching them, and leaving nothing behind however the driver ends.

mod children;
mod cutoff;
pub mod janitor;
mod launch;
mod printed;
mod scratch;
mod signals;
pub(crate) mod terminal;

pub(crate) use children::{Children, Event, Finished, Observer};
pub(crate) use cutoff::Cutoff;
pub(crate) use launch::{Conventions, Launch, NVIDIA_TOOL};
pub(crate) use printed::{Printed, own_message, print_stderr, without_color};
pub(crate) use scratch::Scratch;
pub(crate) use signals::Signals;
pub use signals::prepare_signals;
