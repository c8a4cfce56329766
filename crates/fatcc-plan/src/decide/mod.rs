//! The decisions that `--explain` prints, one to a file.

pub(crate) mod ptxas;
pub(crate) mod straight;
pub(crate) mod targets;
pub(crate) mod unit_id;
