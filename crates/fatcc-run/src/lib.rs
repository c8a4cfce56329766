//! Runs a [`Plan`]: every ready task at once, within the slots and memory that the machine has to spare,
//! taking from the cache whatever is already known.
//!
//! ```
//! use fatcc_plan::Plan;
//! use fatcc_run::{Outcome, Settings, run};
//!
//! let settings = Settings::plain(|_, _, _| Ok(()));
//! assert_eq!(run(&Plan::default(), &settings, &|_| None), Ok(Outcome::Success));
//! ```

// Each group uses only those above it.
mod label;
mod outcome;
mod ptx;
mod role;
mod sync;

mod settings;
mod sources;

mod process;
mod program;

mod question;

mod admission;
mod command;
mod remote;

mod reuse;

mod worker;

mod task;

mod perform;
mod preprocessed;
mod tool_run;

mod gcc;
mod schedule;

mod clang;
mod nvcc;

mod runner;

pub use ::jobserver::Client as Jobserver;
pub use admission::jobserver;
pub use clang::GivesUp;
pub use outcome::Outcome;
pub use process::{janitor, prepare_signals};
pub use program::{Tool, identify, interception, locate, variables, wrappers};
pub use question::Asker;
pub use reuse::{History, last_source};
pub use role::Role;
pub use runner::{Unsuited, run, run_clang, run_nvcc, run_whole};
pub use settings::{Handover, Packer, Preambles, Settings, Variables};
pub use worker::log_unchanged;
