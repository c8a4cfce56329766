//! The containers, judged by the tools that define them.

mod like_llvm;
mod round_trip;
