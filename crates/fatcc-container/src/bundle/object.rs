//! A bundle in an object: the host's object, with one more section for each entry.

use super::{BundleEntry, LocatedEntry, MAGIC, is_host};
use crate::bytes::text;
use crate::elf::{Editor, Elf, Section};
use crate::{FormatError, FormatResult};

/// What the host's section holds to say that its entry is the enclosing object.
const ENCLOSING_OBJECT: &[u8] = &[0];

pub(crate) fn entry_of<'a>(section: &Section<'a>) -> Option<LocatedEntry<'a>> {
    let id = text(section.name.strip_prefix(MAGIC.as_bytes())?);
    Some(LocatedEntry { id, offset: section.offset, bytes: section.data })
}

pub(super) fn read<'a>(elf: &Elf<'a>) -> FormatResult<Option<Vec<BundleEntry<'a>>>> {
    let mut entries = Vec::new();
    for LocatedEntry { id, bytes, .. } in elf.sections.iter().filter_map(entry_of) {
        entries.push(if is_host(&id) && bytes == ENCLOSING_OBJECT {
            let mut editor = Editor::new(elf)?;
            editor.remove(|_, section| entry_of(section).is_some());
            BundleEntry::new(id, editor.write_like_objcopy()?)
        } else {
            BundleEntry::new(id, bytes)
        });
    }
    Ok(Some(entries).filter(|entries| !entries.is_empty()))
}

/// A bundle in an object. The entry whose ID starts with `host-` is the ELF object that encloses the rest.
pub fn write_object(entries: &[BundleEntry]) -> FormatResult<Vec<u8>> {
    let host = entries.iter().find(|entry| entry.is_host());
    let elf = Elf::parse(
        &host.ok_or_else(|| FormatError::new(0, "a bundle in an object needs a host entry"))?.bytes,
    )?;
    let names: Vec<String> = entries.iter().map(|entry| format!("{MAGIC}{}", entry.id)).collect();
    let mut editor = Editor::new(&elf)?;
    for (entry, name) in entries.iter().zip(&names) {
        editor.add_excluded(name.as_bytes(), if entry.is_host() { ENCLOSING_OBJECT } else { &entry.bytes });
    }
    editor.write_like_objcopy()
}
