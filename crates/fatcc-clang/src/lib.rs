//! All that is particular to clang: a plan as tasks, and each pass made as cheap as it can be without
//! changing a byte of what it writes.
//!
//! 1. The driver is asked once what it would run for a set of flags (`driver`), and that is run directly.
//! 2. A pass begins with a shared preamble where one pays and is shown to change nothing (`preamble`).
//! 3. A device pass shows its IR before optimising it, and is ended there if that IR is known (`ir`).

mod cc1;
mod compile;
mod depfile;
mod driver;
mod invocation;
mod ir;
mod listed;
mod listing;
mod merge;
mod options;
mod pass;
mod preamble;
mod registration;
mod remote;
mod report;
mod search;
mod tasks;

pub use options::{ClangOptions, Packer, Preambles};
pub use report::GivesUp;
pub use tasks::{run_listed, run_plan};
