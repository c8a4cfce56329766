//! Clang's offload bundles, in all four forms: binary, text, in an object, and compressed.

pub(crate) mod binary;
pub(crate) mod compressed;
mod entry;
mod entry_id;
pub(crate) mod object;
pub(crate) mod text;

pub use binary::write_binary;
pub use compressed::compress;
pub use entry::{BundleEntry, MAGIC};
pub(crate) use entry::{LocatedEntry, is_host};
pub use entry_id::EntryId;
pub use object::write_object;
pub use text::write_text;

use crate::elf::{self, Elf};
use crate::{FormatError, FormatResult};

/// The entries of a bundle of any form, in the order of the file, or `None` if this is no bundle.
///
/// The host's entry of a bundle in an object is that object without the bundle's sections.
pub fn read(bytes: &[u8]) -> FormatResult<Option<Vec<BundleEntry<'_>>>> {
    if !bytes.starts_with(compressed::MAGIC) {
        return read_plain(bytes);
    }
    let expanded = compressed::expand(bytes)?;
    let entries = read_plain(&expanded.bytes).map_err(|error| error.expanded_from(0))?;
    let entries = entries.ok_or_else(|| FormatError::new(0, "this compressed bundle holds no bundle"))?;
    Ok(Some(entries.into_iter().map(BundleEntry::into_owned).collect()))
}

fn read_plain(bytes: &[u8]) -> FormatResult<Option<Vec<BundleEntry<'_>>>> {
    let entries = if bytes.starts_with(elf::MAGIC) {
        return object::read(&Elf::parse(bytes)?);
    } else if bytes.starts_with(MAGIC.as_bytes()) {
        Some(binary::read(bytes)?.entries)
    } else {
        text::read(bytes)?.map(|bundle| bundle.entries)
    };
    Ok(entries
        .map(|entries| entries.into_iter().map(|entry| BundleEntry::new(entry.id, entry.bytes)).collect()))
}
