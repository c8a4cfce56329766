//! Compiles by gcc, or by a compiler with gcc's command line, such as clang.

mod commands;
mod compile;
mod flags;
mod launcher;
mod remote;
mod sharing;
mod unobserved;
mod words;

pub(crate) use compile::{GCC, HostCompile};
pub(crate) use flags::Flags;
pub(crate) use launcher::Gcc;
pub(crate) use words::Words;
