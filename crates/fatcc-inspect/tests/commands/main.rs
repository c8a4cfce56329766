//! The subcommands from their command lines to their output, judged by the vendors' and LLVM's tools.

mod bad_input;
mod bundle;
mod comparing;
mod explain;
mod fixtures;
mod harness;
mod libraries;
mod listing;
mod properties;
mod ranking;
mod trim;
mod unusual;
