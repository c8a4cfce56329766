//! The decisions that `--explain` prints, one to a file. None adds a job.

pub(crate) mod compression;
pub(crate) mod driver;
pub(crate) mod ptxas;
pub(crate) mod runtime;
pub(crate) mod straight;
pub(crate) mod targets;
pub(crate) mod unit_id;
