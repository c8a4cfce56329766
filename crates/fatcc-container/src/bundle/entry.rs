//! What every form of bundle holds.

use std::borrow::Cow;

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

    pub(super) fn into_owned(self) -> Entry<'static> {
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
