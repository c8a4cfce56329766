//! What the families of compilers share: their programs, and what any compiler of C does with its arguments and headers.

mod arguments;
mod catalog;
mod overlay;
mod preprocessor;
mod ptx;
mod sources;

pub use arguments::{typed_args, typed_option};
pub use catalog::{CATALOG, CLANG, GCC, GNU, LLVM, NVCC, NVIDIA, NVIDIA_CONVENTIONS};
pub use overlay::{Overlay, has_twins, without_dots};
pub use preprocessor::{may_be_reused, preprocessed_digest, preprocessors_habits};
pub use ptx::files_dated_by_ptxas;
pub use sources::Sources;
