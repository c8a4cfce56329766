//! Finds clang, CUDA, ROCm and the machine's GPUs.
//!
//! Flags outrank variables, which outrank the search. What is found is plain data.
//!
//! ```
//! use fatcc_toolchain::{Cuda, Search};
//!
//! match Cuda::find(&Search::new(&|name| std::env::var_os(name)), None, None) {
//!     Ok(cuda) => println!("CUDA {} in {} ({})", cuda.version, cuda.root.display(), cuda.origin),
//!     Err(missing) => println!("{missing}"),
//! }
//! ```

mod clang;
mod cuda;
pub mod gpus;
mod missing;
mod rocm;
mod search;
mod support;

pub use clang::{Ask, Clang, OLDEST_CLANG, OlderFormats};
pub use cuda::Cuda;
pub use missing::Missing;
pub use rocm::{Rocm, RocmPaths};
pub use search::{Origin, Search};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolchain {
    pub clang: Clang,
    pub cuda: Option<Cuda>,
    pub rocm: Option<Rocm>,
}
