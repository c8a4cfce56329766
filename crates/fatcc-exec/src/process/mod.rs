//! Processes: starting tools, watching them, and leaving nothing behind however the driver ends.

mod children;
mod cutoff;
pub mod janitor;
mod launch;
mod printed;
mod scratch;
mod signals;
pub(crate) mod terminal;

pub use children::{ChildEvent, Children, Finished, Observer};
pub(crate) use cutoff::Cutoff;
pub use launch::{Conventions, Launch, response_file};
pub use printed::{Printed, Remark, Severity, print_stderr, without_color};
pub(crate) use scratch::Scratch;
pub(crate) use signals::Signals;
pub use signals::{prepare_signals, signals_that_interrupt};
