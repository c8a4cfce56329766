//! NVIDIA's own compiler, run step by step. `nvcc --dryrun` is the only authority on what the steps are.
//!
//! Two of nvcc's waits are removed, each with a check that makes the build start over if it was needed:
//!
//! 1. cicc waits for cudafe++ only for a module id, so it starts with the id of the last compile.
//! 2. The host compile embeds an empty fat binary, and the real one is put into its object afterwards.

mod cicc;
mod depfile;
mod driver;
mod dry_run;
mod embed;
mod files;
mod front_end;
mod link;
mod module_id;
mod options;
mod outlook;
mod shell;
mod steps;
mod tasks;
mod unit;

pub use driver::run;
pub use outlook::SkipOptimiser;
