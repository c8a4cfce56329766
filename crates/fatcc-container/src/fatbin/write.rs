//! Writing a fatbin, from the entries of another or from bare images.

use fatcc_target::{Sm, Suffix, Version};

use super::concat;
use super::entry::{self, EntryKind, FatbinEntry, HEADER_SIZE, MAGIC, MIN_ENTRY_HEADER_SIZE, field, flag};
use crate::bytes::put;
use crate::identify::ptx_header;
use crate::{Compression, FormatResult, Rope, elf};

fn recompressed(old: &FatbinEntry<'_>, method: Compression) -> FormatResult<Option<Vec<u8>>> {
    if !matches!(old.kind, EntryKind::Ptx | EntryKind::Cubin)
        || old.is_obfuscated()
        || old.compression() == Some(method)
    {
        return Ok(None);
    }
    let new = entry::compressed(old.header, &old.expand()?, method)?;
    Ok((new.len() < old.header.len() + old.stored.len()).then_some(new))
}

/// A fatbin of these entries, each compressed with `method` where one is given and it helps.
pub fn write<'a>(entries: &[FatbinEntry<'a>], method: Option<Compression>) -> FormatResult<Rope<'a>> {
    let mut body = Rope::default();
    for together in entries.chunk_by(|a, b| a.member.is_some() && std::ptr::eq(a.stored, b.stored)) {
        let outer = together[0].outer();
        let is_whole =
            outer.is_obfuscated() || concat::members(&outer).is_none_or(|all| all.len() == together.len());
        let new = match method.or(outer.compression()) {
            Some(method) if !is_whole => Some(concat::repack(&outer, together, method)?),
            _ => method.map(|method| recompressed(&outer, method)).transpose()?.flatten(),
        };
        match new {
            Some(new) => body.push(new),
            None => [outer.header, outer.stored].into_iter().for_each(|part| body.push(part)),
        }
    }
    let mut fatbin = Rope::from(header(body.len()));
    fatbin.append(body);
    Ok(fatbin)
}

/// A fatbin of cubins and PTX, uncompressed, as `fatbinary` writes it for a 64-bit Linux host.
pub fn create(images: &[(EntryKind, Sm, &[u8])]) -> Vec<u8> {
    let body: Vec<u8> = images.iter().flat_map(|&(kind, sm, bytes)| new_entry(kind, sm, bytes)).collect();
    [header(body.len() as u64), body].concat()
}

fn new_entry(kind: EntryKind, sm: Sm, bytes: &[u8]) -> Vec<u8> {
    const LINUX_64: u64 = 0x11;
    const FIXED_SIZE: u32 = MIN_ENTRY_HEADER_SIZE as u32;
    let mut flags = match sm.suffix {
        Suffix::None => LINUX_64,
        Suffix::Architecture => LINUX_64 | flag::ARCHITECTURE_SPECIFIC,
        Suffix::Family => LINUX_64 | flag::FAMILY_SPECIFIC,
    };
    // PTX must have a record of options, even an empty one. From sm_100 on, a cubin's says what it is compatible with.
    let (version, options, payload) = if kind == EntryKind::Ptx {
        let version = ptx_header(bytes).map_or(Version::new(0, 0), |(version, ..)| version);
        (version, Some(&[][..]), [bytes, &[0]].concat())
    } else {
        let abi = bytes.get(elf::read::field::ABI_VERSION).copied().unwrap_or_default();
        let compatibility = elf::section(bytes, ".nv.compat").ok().flatten().filter(|_| sm.number >= 100);
        flags |= compatibility.map_or(0, |_| flag::LOSES_TIES);
        (Version::new(1, abi.into()), compatibility, bytes.to_vec())
    };

    let mut entry = vec![0; FIXED_SIZE as usize];
    if let Some(options) = options {
        put(&mut entry, field::OPTIONS, FIXED_SIZE.to_le_bytes());
        entry.extend([FIXED_SIZE + 8, options.len() as u32].map(u32::to_le_bytes).as_flattened());
        entry.extend([&[0], options].concat());
    }
    let (header_size, size) = (entry.len().next_multiple_of(8), payload.len().next_multiple_of(8));
    put(&mut entry, field::KIND, [if kind == EntryKind::Ptx { 1 } else { 2 }, 0, 1, 1]);
    put(&mut entry, field::HEADER_SIZE, (header_size as u32).to_le_bytes());
    put(&mut entry, field::PADDED_SIZE, (size as u64).to_le_bytes());
    put(&mut entry, field::MINOR_VERSION, (version.minor as u16).to_le_bytes());
    put(&mut entry, field::MAJOR_VERSION, (version.major as u16).to_le_bytes());
    put(&mut entry, field::ARCHITECTURE, sm.number.to_le_bytes());
    put(&mut entry, field::FLAGS, flags.to_le_bytes());
    entry.resize(header_size, 0);
    entry.extend(payload);
    entry.resize(header_size + size, 0);
    entry
}

fn header(body_size: u64) -> Vec<u8> {
    let [version, header_size] = [1, HEADER_SIZE as u16].map(u16::to_le_bytes);
    [MAGIC, &version, &header_size, &body_size.to_le_bytes()].concat()
}
