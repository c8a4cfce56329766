//! Compiles by gcc, or by a compiler with gcc's command line, such as clang.

mod commands;
mod compile;
mod flags;
mod kin;
mod launcher;
mod remote;
mod sharing;
mod unobserved;
mod words;

pub use compile::{GCC_CONVENTIONS, HostCompile};
pub use flags::PlainFlags;
pub use launcher::{run, run_whole};
pub use words::Words;
