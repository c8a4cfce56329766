//! The entries that `fatbinary --concat` makes: several images of one kind, compressed as one stream.
//!
//! Where an ordinary entry has its options, this one has a count, the size of a table, and a header for each member.
//! In those headers, the field for the header's size holds the member's offset in the stream once it is expanded.

use super::entry::{ConcatMember, EntryKind, FatbinEntry, MIN_ENTRY_HEADER_SIZE, field};
use crate::bytes::{Fields, put};
use crate::{Compression, FormatResult};

pub(super) const KIND: EntryKind = EntryKind::Other(0x100);
const TABLE_HEADER_SIZE: usize = 8;

/// `None` unless this is such an entry, and its table is just as expected.
pub(super) fn members<'a>(outer: &FatbinEntry<'a>) -> Option<Vec<FatbinEntry<'a>>> {
    let table = table_of(outer).filter(|_| outer.kind == KIND && outer.compression().is_some())?;
    let (count, size) = (Fields(table).u32(0), Fields(table).u32(4));
    let mut rest = table.get(TABLE_HEADER_SIZE..size as usize)?;
    let mut members = Vec::new();
    for _ in 0..count {
        let header;
        (header, rest) = rest.split_at_checked(header_size(rest)?)?;
        let (start, size) =
            (Fields(header).u32(field::HEADER_SIZE).into(), Fields(header).u64(field::PADDED_SIZE));
        let member = FatbinEntry::new(outer.offset, header, outer.stored);
        if size.checked_add(start)? > outer.size() || member.compression().is_some() {
            return None;
        }
        members.push(FatbinEntry {
            member: Some(ConcatMember { outer_header: outer.header, start, size }),
            ..member
        });
    }
    (rest.is_empty() && !members.is_empty()).then_some(members)
}

fn table_of<'a>(outer: &FatbinEntry<'a>) -> Option<&'a [u8]> {
    let start = Fields(outer.header).u32(field::OPTIONS) as usize;
    outer
        .header
        .get(start..)
        .filter(|table| start >= MIN_ENTRY_HEADER_SIZE as usize && table.len() >= TABLE_HEADER_SIZE)
}

/// A member's header ends with the last of its strings, each of which has a NUL and padding.
fn header_size(header: &[u8]) -> Option<usize> {
    let end_of_string = |pair: usize| {
        let pair = Fields(header.get(pair..)?.get(..8)?);
        Some((pair.u32(0) as usize + pair.u32(4) as usize + 1).next_multiple_of(8))
    };
    let options = Fields(header.get(..MIN_ENTRY_HEADER_SIZE as usize)?).u32(field::OPTIONS) as usize;
    let options = if options == 0 { 0 } else { end_of_string(options)?.max(options + 8) };
    Some(end_of_string(field::IDENTIFIER)?.max(options).max(MIN_ENTRY_HEADER_SIZE as usize))
}

/// An entry with only these `kept` members of `outer`. One alone becomes an ordinary entry.
pub(super) fn repack(
    outer: &FatbinEntry<'_>,
    kept: &[FatbinEntry<'_>],
    method: Compression,
) -> FormatResult<Vec<u8>> {
    let whole = outer.expand()?;
    let (mut table, mut payload) = (Vec::new(), Vec::new());
    for entry in kept {
        let mut header = entry.header.to_vec();
        let own_size = if kept.len() == 1 { header.len() } else { payload.len() };
        put(&mut header, field::HEADER_SIZE, (own_size as u32).to_le_bytes());
        table.extend(header);
        payload.extend(entry.member.map_or(&[][..], |member| &whole[member.range()]));
    }
    let header = match kept.len() {
        1 => table,
        count => {
            let before = &outer.header[..outer.header.len() - table_of(outer).unwrap_or_default().len()];
            let sizes = [count, TABLE_HEADER_SIZE + table.len()].map(|size| (size as u32).to_le_bytes());
            let mut header = [before, sizes.as_flattened(), &table].concat();
            let size = header.len() as u32;
            put(&mut header, field::HEADER_SIZE, size.to_le_bytes());
            header
        }
    };
    super::entry::compressed(&header, &payload, method)
}
