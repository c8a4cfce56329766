//! Offload bundles, fatbins, and the ELF files and archives around them: bytes in, bytes out.
//!
//! Readers borrow from their input, walk it by the sizes that it records, and answer damage with
//! an [`FormatError`] that gives the offset. Writers give the bytes that LLVM's tools give.
//!
//! Each format has a module. Above them, [`scan`] finds the GPU code in a file of any format as
//! [`Unit`]s of [`Image`]s, and [`trim`] writes that file again with fewer images.
//!
//! ```
//! use fatcc_container::bundle::{self, BundleEntry};
//!
//! let entries = [BundleEntry::new("hipv4-amdgcn-amd-amdhsa--gfx90a", b"code".as_slice())];
//! let compressed = bundle::compress(&bundle::write_binary(&entries, 4096), 3, 3)?;
//! assert_eq!(bundle::read(&compressed)?.unwrap(), entries);
//!
//! let units = fatcc_container::scan(&compressed)?;
//! assert_eq!(units[0].images[0].name, "gfx90a");
//! # Ok::<(), fatcc_container::FormatError>(())
//! ```

pub mod archive;
pub mod bitcode;
mod bitcode_strings;
pub mod bundle;
mod bytes;
mod compression;
pub mod elf;
mod error;
pub mod fatbin;
mod identify;
mod image;
pub mod kernels;
pub mod lto;
pub mod offload_binary;
mod origin;
pub mod registration;
mod rope;
mod scan;
mod string_table;
pub mod trim;
mod unit;

pub use compression::{Compression, MAX_EXPANDED_SIZE};
pub use error::{FormatError, FormatResult};
pub use identify::{stated_size, target_of};
pub use image::{Image, ImageKind};
pub use origin::name_sources;
pub use rope::Rope;
pub use scan::{MAX_NESTING, is_container, scan};
pub use unit::{OpenUnit, Unit, UnitFormat, UnitRole};
