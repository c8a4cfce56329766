//! The command line of each tool.

pub(crate) mod clang;
mod folder;
pub(crate) mod front_end;
pub(crate) mod lld;
pub(crate) mod nvcc;
pub(crate) mod nvidia;
