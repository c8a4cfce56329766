//! The module id of a source's last compile. It follows from the source's path and its first external name.

use std::path::Path;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Store, bytes_of};
use fatcc_exec::Failure;
use serde::{Deserialize, Serialize};

/// What follows the checksum of a path and the name of a source, as in `_529d96cd_4_m_cu`, for each id in a text.
fn ends_of_ids(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.find_iter("_").filter_map(|at| {
        let (length, name) = after_checksum(&text[at..])?.split_once_str("_")?;
        name.get(length.to_str().ok()?.parse::<usize>().ok()?..)
    })
}

fn after_checksum(text: &[u8]) -> Option<&[u8]> {
    let (checksum, rest) = text.strip_prefix(b"_")?.split_at_checked(8)?;
    rest.strip_prefix(b"_").filter(|rest| {
        checksum.iter().all(u8::is_ascii_hexdigit) && rest.first().is_some_and(u8::is_ascii_digit)
    })
}

pub(crate) fn has_module_id(text: &[u8]) -> bool {
    ends_of_ids(text).next().is_some()
}

/// Whether a text has the id of a source with no external name, which is made of a process id: `_529d96cd_4_m_cu_5dfb7f10_24418`.
/// In any other, the source's name is followed by an external name, or by one checksum alone.
pub(crate) fn has_unique_id(text: &[u8]) -> bool {
    ends_of_ids(text).any(|end| after_checksum(end).is_some())
}

#[derive(PartialEq, Serialize, Deserialize)]
struct LastId {
    id: Vec<u8>,
    /// Whether the compile before it had another.
    has_changed: bool,
}

pub(crate) struct ModuleIds<'a> {
    store: Option<&'a Store>,
    key: Digest,
}

impl<'a> ModuleIds<'a> {
    pub(crate) fn of(store: Option<&'a Store>, source: &Path, output: Option<&Path>) -> Self {
        let paths = [source, output.unwrap_or(Path::new("link"))]
            .map(|path| std::path::absolute(path).unwrap_or_default());
        Self { store, key: Key::new("module id").fields("path", paths.iter().map(bytes_of)).finish() }
    }

    fn last(&self) -> Option<LastId> {
        self.store?.load(self.key)
    }

    /// The id that cudafe++ is likely to write.
    pub(crate) fn guess(&self) -> Option<Vec<u8>> {
        self.last().filter(|last| !last.has_changed && !has_unique_id(&last.id)).map(|last| last.id)
    }

    /// Remembers the real id, and checks that cicc has been given the same.
    pub(crate) fn confirm(&self, id: &[u8], expected: &[u8], is_second_try: bool) -> Result<(), Failure> {
        let (id, last) = (id.to_vec(), self.last());
        let now = LastId { has_changed: last.as_ref().is_some_and(|last| last.id != id), id };
        if let (Some(store), false) = (self.store, is_second_try || last.as_ref() == Some(&now)) {
            store.save(self.key, &now);
        }
        if now.id == expected { Ok(()) } else { Err(Failure::StartOver) }
    }
}
