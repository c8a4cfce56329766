//! Clang's offload bundles, in all four forms: binary, text, in an object, and compressed.

pub(crate) mod binary;
pub(crate) mod compressed;
mod entry_id;
pub(crate) mod object;
pub(crate) mod text;

use std::borrow::Cow;

pub use binary::write_binary;
pub use compressed::compress;
pub use entry_id::EntryId;
pub use object::write_object;
pub use text::write_text;

use crate::elf::{self, Elf};
use crate::{Error, Result};

/// Opens a binary bundle, and the name of each section of a bundle in an object.
pub const MAGIC: &str = "__CLANG_OFFLOAD_BUNDLE__";

/// One file of a bundle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// What it is for, such as `hipv4-amdgcn-amd-amdhsa--gfx90a`; see [`EntryId`].
    pub id: String,
    /// Its contents.
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Entry<'a> {
    /// An entry with borrowed or owned contents.
    pub fn new(id: impl Into<String>, bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { id: id.into(), bytes: bytes.into() }
    }

    /// Whether this is the host's entry.
    pub fn is_host(&self) -> bool {
        is_host(&self.id)
    }

    fn into_owned(self) -> Entry<'static> {
        Entry::new(self.id, self.bytes.into_owned())
    }
}

pub(crate) fn is_host(id: &str) -> bool {
    id.starts_with("host-")
}

/// An entry where it lies in the bytes that were read.
pub(crate) struct Located<'a> {
    pub id: String,
    pub offset: u64,
    pub bytes: &'a [u8],
}

/// The entries of a bundle of any form, in the order of the file, or `None` if this is no bundle.
///
/// The host's entry of a bundle in an object is that object without the bundle's sections.
pub fn read(bytes: &[u8]) -> Result<Option<Vec<Entry<'_>>>> {
    if !bytes.starts_with(compressed::MAGIC) {
        return read_plain(bytes);
    }
    let expanded = compressed::expand(bytes)?;
    let entries = read_plain(&expanded.bytes).map_err(|error| error.expanded_from(0))?;
    let entries = entries.ok_or_else(|| Error::new(0, "this compressed bundle holds no bundle"))?;
    Ok(Some(entries.into_iter().map(Entry::into_owned).collect()))
}

fn read_plain(bytes: &[u8]) -> Result<Option<Vec<Entry<'_>>>> {
    let entries = if bytes.starts_with(elf::MAGIC) {
        return object::read(&Elf::parse(bytes)?);
    } else if bytes.starts_with(MAGIC.as_bytes()) {
        Some(binary::read(bytes)?.entries)
    } else {
        text::read(bytes)?.map(|bundle| bundle.entries)
    };
    Ok(entries.map(|entries| entries.into_iter().map(|entry| Entry::new(entry.id, entry.bytes)).collect()))
}
