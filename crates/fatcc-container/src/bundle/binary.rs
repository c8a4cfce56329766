//! The binary form: a table of entries, then their contents.

use super::{BundleEntry, LocatedEntry, MAGIC};
use crate::bytes::{Fields, push_words, slice, text};
use crate::{FormatError, FormatResult, Rope};

const HEADER_SIZE: usize = MAGIC.len() + 8;
const ROW_SIZE: usize = 24;

pub(crate) struct BinaryBundle<'a> {
    pub entries: Vec<LocatedEntry<'a>>,
    /// No size is stored: this is where the table or the last entry ends.
    pub size: usize,
}

pub(crate) fn read(bytes: &[u8]) -> FormatResult<BinaryBundle<'_>> {
    let count = Fields::at(bytes, 0, HEADER_SIZE as u64, "a bundle's header")?.u64(MAGIC.len());
    if count > (bytes.len() / ROW_SIZE) as u64 {
        return Err(FormatError::new(
            MAGIC.len() as u64,
            format!("truncated or damaged: {count} entries cannot fit"),
        ));
    }
    let (mut entries, mut position) = (Vec::new(), HEADER_SIZE as u64);
    for _ in 0..count {
        let row = Fields::at(bytes, position, ROW_SIZE as u64, "a bundle's table")?;
        let (offset, size, id_length) = (row.u64(0), row.u64(8), row.u64(16));
        let id = text(slice(bytes, position + ROW_SIZE as u64, id_length, "the name of a bundle's entry")?);
        entries.push(LocatedEntry { id, offset, bytes: slice(bytes, offset, size, "a bundle's entry")? });
        position += ROW_SIZE as u64 + id_length;
    }
    if let Some(entry) = entries.iter().find(|entry| entry.offset < position && !entry.bytes.is_empty()) {
        return Err(FormatError::new(entry.offset, "a bundle's entry overlaps its table"));
    }
    let size = entries.iter().map(|entry| entry.offset + entry.bytes.len() as u64).fold(position, u64::max);
    Ok(BinaryBundle { entries, size: size as usize })
}

pub fn write_binary(entries: &[BundleEntry], align: u64) -> Vec<u8> {
    lay_out(entries.iter().map(|entry| BundleEntry::new(&entry.id, &*entry.bytes)).collect(), align).to_vec()
}

pub(crate) fn lay_out(entries: Vec<BundleEntry<'_>>, align: u64) -> Rope<'_> {
    let mut output = MAGIC.as_bytes().to_vec();
    push_words(&mut output, [entries.len()]);
    let mut end = HEADER_SIZE + entries.iter().map(|entry| ROW_SIZE + entry.id.len()).sum::<usize>();
    for entry in &entries {
        let offset = end.next_multiple_of(align.max(1) as usize);
        push_words(&mut output, [offset, entry.bytes.len(), entry.id.len()]);
        output.extend(entry.id.as_bytes());
        end = offset + entry.bytes.len();
    }
    let mut rope = Rope::from(output);
    for entry in entries {
        rope.pad_to(rope.len().next_multiple_of(align.max(1)));
        rope.push(entry.bytes);
    }
    rope
}
