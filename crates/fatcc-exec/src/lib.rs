//! Tasks in, files out: every ready task at once, within the slots and memory that the machine has to spare,
//! taking from the cache whatever is already known.
//!
//! It knows no compiler. A [`Driver`] turns a command line into a [`Recipe`] of tasks, and a [`Catalog`] tells how to
//! recognise their programs. `tests/sorting.rs` has a whole driver.

// Each group uses only those above it.
mod arg;
mod label;
mod sync;
mod tool;

mod environment;
mod options;
mod role;

mod process;
mod program;

mod admission;
mod command;
mod question;
mod remote;
mod reuse;

mod worker;

mod task;

mod perform;
mod schedule;
mod tool_run;

pub use arg::{Arg, File, SCRATCH, quote};
pub use command::{Command, WorkingFolder, can_replace};
pub use environment::{Environment, Overrides};
pub use label::{Cost, Label, StepName};
pub use options::RunOptions;
pub use process::{
    Conventions, Finished, Launch, Printed, Remark, Severity, janitor, prepare_signals, response_file,
    signals_that_interrupt, without_color,
};
pub use program::{NO_LIBRARY, identify, interception, locate};
pub use question::{Answer, Asker};
pub use remote::FarmJob;
pub use reuse::written::{is_executable, new_file_beside, write_as_tool};
pub use reuse::{Cache, History, Inputs, KeyBuilder, Kinship, Relative, Trait, Verdict, last_source};
pub use role::{Role, wrappers_so_far, wrappers_variable};
pub use schedule::run;
pub use sync::lock;
pub use task::{
    Cacheable, Compile, Compiled, Declined, Driver, Ended, Fault, OnFailure, Outcome, Output, Recipe, STDIN,
    Task, UNOBSERVED, UNREADABLE, Unsuited, Work,
};
pub use tool::{Catalog, Influence, Signature, Tool, VariableList};
pub use tool_run::{ToolRun, UniqueIds};
pub use worker::{
    CheaperKey, Failure, Portable, Rejected, Shortcuts, ToolAttempt, Watch, Worker, log_unchanged,
    wherever_sooner,
};
