//! Compiles of plain C and C++ by gcc, or by a compiler with gcc's command line, such as clang.

mod compile;
mod driver;
mod flags;
mod launcher;
mod remote;

pub(crate) use compile::HostCompile;
pub(crate) use flags::{Action, Flags};
pub(crate) use launcher::Gcc;
