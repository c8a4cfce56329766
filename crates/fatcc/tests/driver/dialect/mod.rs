//! nvcc's dialect under clang, in sweeps with nvcc as the oracle. Each prints its count with `--nocapture`.
//! `scripts/sweep` also runs the ignored ones, which repeat them for other clangs, toolkits and flags.

mod declarations;
mod flags;
mod intrinsics;
mod linkage;
mod macros;
mod numerics;
mod pair;
mod ptx;
mod warnings;
