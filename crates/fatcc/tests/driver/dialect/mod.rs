//! nvcc's dialect under clang, in sweeps with nvcc as the oracle. Each prints its count with `--nocapture`.
//! Those that repeat a sweep for other clangs, toolkits and flags run a seeded slice, and `scripts/sweep` runs them whole.

mod declarations;
mod flags;
mod intrinsics;
mod linkage;
mod macros;
mod numerics;
mod pair;
mod ptx;
mod warnings;
