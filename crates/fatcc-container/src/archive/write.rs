//! Writing an archive in GNU's form, with no dates or owners, as `llvm-ar` does.
//!
//! `ar_archive_writer` wants each member as one slice. A trimmed member is a rope over a mapped file, and may be gigabytes.

use std::collections::HashMap;

use super::{HEADER_SIZE, MAGIC, Member, decimal};
use crate::{FormatError, FormatResult, Rope, bitcode, elf};

/// The size field has ten digits.
const MAX_MEMBER_SIZE: u64 = 9_999_999_999;

#[derive(Clone, Debug)]
pub struct NewMember<'a> {
    pub name: Vec<u8>,
    pub contents: Rope<'a>,
    pub symbols: Vec<&'a [u8]>,
}

impl<'a> NewMember<'a> {
    /// A member that is indexed by the global symbols that it defines, if it is an object or bitcode.
    pub fn new(name: impl Into<Vec<u8>>, bytes: &'a [u8]) -> Self {
        let symbols = bitcode::defined_symbols(bytes).unwrap_or_else(|| {
            let symbols = elf::symbols(bytes).unwrap_or_default().into_iter();
            symbols.filter(|symbol| symbol.defined && symbol.global).map(|symbol| symbol.name).collect()
        });
        Self { name: name.into(), contents: bytes.into(), symbols }
    }

    /// The members of an archive with the contents that were found for them, indexed as they were.
    /// The old index is kept because it may list symbols that only a compiler's plugin can see.
    pub fn copies(archive: &'a [u8], members: impl IntoIterator<Item = (Member<'a>, &'a [u8])>) -> Vec<Self> {
        let mut index = read_index(archive);
        let copy = |(member, bytes): (Member<'a>, &'a [u8])| {
            let name = member.name.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
            match &mut index {
                Some(index) => {
                    let symbols = index.remove(&(member.offset - HEADER_SIZE as u64)).unwrap_or_default();
                    Self { name: name.into(), contents: bytes.into(), symbols }
                }
                None => Self::new(name, bytes),
            }
        };
        members.into_iter().map(copy).collect()
    }
}

/// The symbols of each member by the offset of its header, if the archive has an index in GNU's form.
fn read_index(archive: &[u8]) -> Option<HashMap<u64, Vec<&[u8]>>> {
    let (header, rest) = archive.get(MAGIC.len()..)?.split_at_checked(HEADER_SIZE)?;
    let width = match header[..16].trim_ascii_end() {
        b"/" => 4,
        b"/SYM64/" => 8,
        _ => return None,
    };
    let big_endian = |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let (count, rest) = rest.get(..decimal(&header[48..58])? as usize)?.split_at_checked(width)?;
    let (offsets, names) = rest.split_at_checked((big_endian(count) as usize).checked_mul(width)?)?;
    let mut index: HashMap<u64, Vec<&[u8]>> = HashMap::new();
    for (offset, name) in offsets.chunks(width).zip(names.split(|&byte| byte == 0)) {
        index.entry(big_endian(offset)).or_default().push(name);
    }
    Some(index)
}

fn header(name: &[u8], attributes: [&str; 4], size: u64) -> Vec<u8> {
    let [date, owner, group, mode] = attributes;
    let mut header = name.to_vec();
    header.resize(16, b' ');
    header.extend(format!("{date:12}{owner:6}{group:6}{mode:8}{size:<10}`\n").bytes());
    header
}

pub fn write(members: Vec<NewMember<'_>>) -> FormatResult<Rope<'_>> {
    let (mut body, mut symbols) = (Rope::default(), Vec::new());
    let (mut long_names, mut long_name_offsets) = (Vec::new(), HashMap::new());
    for member in members {
        let size = member.contents.len();
        if size > MAX_MEMBER_SIZE {
            return Err(FormatError::new(0, format!("an archive cannot hold a member of {size} bytes")));
        }
        let name = if (1..16).contains(&member.name.len()) && !member.name.contains(&b'/') {
            [&member.name[..], b"/"].concat()
        } else {
            let offset = *long_name_offsets.entry(member.name).or_insert_with_key(|name| {
                let offset = long_names.len();
                long_names.extend(name.iter().chain(b"/\n"));
                offset
            });
            format!("/{offset}").into_bytes()
        };
        symbols.extend(member.symbols.into_iter().map(|symbol| (symbol, body.len())));
        body.push(header(&name, ["0", "0", "0", "644"], size));
        body.append(member.contents);
        body.push(&b"\n"[..size as usize % 2]);
    }
    if !long_names.is_empty() {
        long_names.resize(long_names.len().next_multiple_of(2), b'\n');
        long_names.splice(..0, header(b"//", [""; 4], long_names.len() as u64));
    }
    let mut archive = Rope::from(MAGIC);
    if !body.is_empty() {
        let before = long_names.len() as u64;
        archive.push(index(&symbols, before, 4).or_else(|| index(&symbols, before, 8)).unwrap_or_default());
    }
    archive.push(long_names);
    archive.append(body);
    Ok(archive)
}

/// The index with its header, if every offset fits in `width` bytes. Offsets are given from the
/// first member, and `gap` bytes lie between the index and that member.
fn index(symbols: &[(&[u8], u64)], gap: u64, width: usize) -> Option<Vec<u8>> {
    let mut names: Vec<u8> = symbols.iter().flat_map(|(name, _)| name.iter().chain(&[0])).copied().collect();
    // LLVM pads an empty table for the sake of Solaris's linker.
    names.resize(if symbols.is_empty() { 4 } else { names.len().next_multiple_of(2) }, 0);
    let size = (width * (1 + symbols.len()) + names.len()) as u64;
    let first_member = (MAGIC.len() + HEADER_SIZE) as u64 + size + gap;
    let mut index = header(if width == 4 { b"/" } else { b"/SYM64/" }, ["0"; 4], size);
    for number in
        [symbols.len() as u64].into_iter().chain(symbols.iter().map(|(_, offset)| first_member + offset))
    {
        if width == 4 && number > u32::MAX.into() {
            return None;
        }
        index.extend(&number.to_be_bytes()[8 - width..]);
    }
    index.extend(names);
    Some(index)
}
