//! What every form of bundle holds.

use std::borrow::Cow;

/// Opens a binary bundle, and the name of each section of a bundle in an object.
pub const MAGIC: &str = "__CLANG_OFFLOAD_BUNDLE__";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BundleEntry<'a> {
    /// What it is for, such as `hipv4-amdgcn-amd-amdhsa--gfx90a`; see [`EntryId`].
    pub id: String,
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> BundleEntry<'a> {
    pub fn new(id: impl Into<String>, bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { id: id.into(), bytes: bytes.into() }
    }

    pub fn is_host(&self) -> bool {
        is_host(&self.id)
    }

    pub(super) fn into_owned(self) -> BundleEntry<'static> {
        BundleEntry::new(self.id, self.bytes.into_owned())
    }
}

pub(crate) fn is_host(id: &str) -> bool {
    id.starts_with("host-")
}

/// An entry where it lies in the bytes that were read.
pub(crate) struct LocatedEntry<'a> {
    pub id: String,
    pub offset: u64,
    pub bytes: &'a [u8],
}
