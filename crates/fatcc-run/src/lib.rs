//! Runs a [`Plan`]: every ready task at once, within the slots and memory that the machine has to spare,
//! taking from the cache whatever is already known.
//!
//! ```
//! use fatcc_plan::Plan;
//! use fatcc_run::{Outcome, Settings, run};
//!
//! let settings = Settings::plain(|_, _, _| Ok(()));
//! assert_eq!(run(&Plan::default(), &settings), Outcome::Success);
//! ```

// Each group uses only those above it.
mod label;
mod machine;
mod options;
mod outcome;
mod ptx;
mod settings;
mod sync;

mod process;
mod wrapper;

mod memo;

mod admission;
mod command;
mod remote;

mod reuse;

mod worker;

mod task;

mod perform;

mod clang;
mod gcc;
mod schedule;

mod nvcc;

mod runner;

pub use ::jobserver::Client as Jobserver;
pub use admission::jobserver;
pub use memo::ask;
pub use options::Variables;
pub use outcome::Outcome;
pub use process::janitor;
pub use reuse::{History, last_source};
pub use runner::{Runner, Unsuited, run};
pub use settings::{Packer, Preambles, Settings};
