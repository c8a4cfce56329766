//! What C and C++ sources include, read without a preprocessor. Bytes in, data out.
//!
//! ```
//! let scan = fatcc_headers::scan(b"#pragma once\n#include <vector> // why\nint x;\n");
//! assert_eq!(scan.includes[0].name, b"vector");
//! assert!(scan.guard.is_some());
//! ```

mod assembly;
pub mod depfile;
mod generated;
mod lex;
mod line_numbers;
mod lowered;
mod markers;
mod scan;

pub use assembly::assembly_may_read_files;
pub use generated::LiveText;
pub use line_numbers::without_line_numbers;
pub use lowered::LoweredCode;
pub use markers::LineMarker;
pub use scan::{Guard, Hazard, Include, Leading, Scan, hazard, scan};
