//! What C and C++ sources include, read without a preprocessor. Bytes in, data out.
//!
//! ```
//! let scan = fatcc_headers::scan(b"#pragma once\n#include <vector> // why\nint x;\n");
//! assert_eq!(scan.includes[0].name, b"vector");
//! assert!(scan.guard.is_some());
//! ```

pub mod depfile;
mod device_functions;
mod lex;
mod scan;

pub use device_functions::device_only_functions;
pub use scan::{Guard, Hazard, Include, Leading, Scan, scan};
