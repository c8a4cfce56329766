//! Offload bundles, fatbins, and the ELF files and archives around them: bytes in, bytes out.
//!
//! Readers borrow from their input, walk it by the sizes that it records, and answer damage with
//! an [`Error`] that gives the offset. Writers give the bytes that LLVM's tools give.
//!
//! ```
//! use fatcc_container::bundle::{self, Entry};
//!
//! let entries = [Entry::new("hipv4-amdgcn-amd-amdhsa--gfx90a", b"code".as_slice())];
//! let compressed = bundle::compress(&bundle::write_binary(&entries, 4096), 3, 3)?;
//! assert_eq!(bundle::read(&compressed)?.unwrap(), entries);
//! # Ok::<(), fatcc_container::Error>(())
//! ```

pub mod archive;
pub mod bundle;
mod bytes;
mod compression;
pub mod elf;
mod error;
pub mod fatbin;
pub mod offload_binary;
mod string_table;

pub use compression::{Compression, MAX_EXPANDED_SIZE};
pub use error::{Error, Result};
