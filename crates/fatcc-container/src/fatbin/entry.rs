//! One entry of a fatbin: a header, and a payload that may be compressed.

use std::borrow::Cow;
use std::ops::Range;

use fatcc_target::{Sm, Suffix, Version};

use crate::bytes::{Fields, put, slice, until_nul};
use crate::{Compression, FormatError, FormatResult};

pub const MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

pub(super) const HEADER_SIZE: u64 = 16;
pub(super) const MIN_ENTRY_HEADER_SIZE: u64 = 64;

/// Where the fields of an entry's header lie.
pub(super) mod field {
    pub const KIND: usize = 0x00;
    pub const HEADER_SIZE: usize = 0x04;
    pub const PADDED_SIZE: usize = 0x08;
    pub const COMPRESSED_SIZE: usize = 0x10;
    pub const OPTIONS: usize = 0x14;
    pub const MINOR_VERSION: usize = 0x18;
    pub const MAJOR_VERSION: usize = 0x1a;
    pub const ARCHITECTURE: usize = 0x1c;
    pub const IDENTIFIER: usize = 0x20;
    pub const FLAGS: usize = 0x28;
    pub const EXPANDED_SIZE: usize = 0x38;
}

pub(super) mod flag {
    pub const DEBUG: u64 = 0x2;
    pub const ZLIB: u64 = 0x1000;
    pub const LZ4: u64 = 0x2000;
    pub const SECOND_LZ4: u64 = 0x4000;
    pub const ZSTD: u64 = 0x8000;
    pub const OBFUSCATED: u64 = 0x1_0000;
    pub const ARCHITECTURE_SPECIFIC: u64 = 0x10_0000;
    pub const FAMILY_SPECIFIC: u64 = 0x20_0000;
    pub const LOSES_TIES: u64 = 0x100_0000;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    Ptx,
    Cubin,
    /// NVVM IR, for link-time optimisation.
    LtoIr,
    Other(u16),
}

#[derive(Clone, Copy, Debug)]
pub struct FatbinEntry<'a> {
    pub kind: EntryKind,
    /// The architecture that it was built for.
    pub sm: Sm,
    /// Where its header starts in the row.
    pub offset: u64,
    pub(super) header: &'a [u8],
    /// The payload as stored, with its padding.
    pub(crate) stored: &'a [u8],
    /// If it is one of several that are compressed together, `offset` and `stored` are those of the entry around them.
    pub(super) member: Option<ConcatMember<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ConcatMember<'a> {
    pub outer_header: &'a [u8],
    /// In the outer payload, once that is expanded.
    pub start: u64,
    pub size: u64,
}

impl ConcatMember<'_> {
    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.size) as usize
    }
}

impl<'a> FatbinEntry<'a> {
    pub(super) fn read(row: &'a [u8], offset: u64) -> FormatResult<Self> {
        let fixed = Fields::at(row, offset, MIN_ENTRY_HEADER_SIZE, "the header of a fatbin's entry")?;
        let header_size = u64::from(fixed.u32(field::HEADER_SIZE));
        if header_size < MIN_ENTRY_HEADER_SIZE {
            return Err(FormatError::new(
                offset,
                format!("damaged: a fatbin's entry has a header of {header_size} bytes"),
            ));
        }
        let header = slice(row, offset, header_size, "the header of a fatbin's entry")?;
        let stored = slice(row, offset + header_size, fixed.u64(field::PADDED_SIZE), "a fatbin's entry")?;
        Ok(Self::new(offset, header, stored))
    }

    pub(super) fn new(offset: u64, header: &'a [u8], stored: &'a [u8]) -> Self {
        let fixed = Fields(header);
        let kind = match fixed.u16(field::KIND) {
            1 => EntryKind::Ptx,
            2 => EntryKind::Cubin,
            8 => EntryKind::LtoIr,
            other => EntryKind::Other(other),
        };
        let suffix = match fixed.u64(field::FLAGS) {
            flags if flags & flag::ARCHITECTURE_SPECIFIC != 0 => Suffix::Architecture,
            flags if flags & flag::FAMILY_SPECIFIC != 0 => Suffix::Family,
            _ => Suffix::None,
        };
        Self {
            kind,
            sm: Sm { number: fixed.u32(field::ARCHITECTURE), suffix },
            offset,
            header,
            stored,
            member: None,
        }
    }

    /// The entry that the file has: this one, or the one that it is a member of.
    pub(super) fn outer(&self) -> Self {
        self.member.map_or(*self, |member| Self::new(self.offset, member.outer_header, self.stored))
    }

    /// Whether it describes or holds other entries, in a way that is not understood.
    pub(crate) fn is_compound(&self) -> bool {
        matches!(self.kind, EntryKind::Other(0x20 | 0x100))
    }

    pub(crate) fn payload_offset(&self) -> u64 {
        self.offset + self.outer().header.len() as u64
    }

    fn has(&self, flag: u64) -> bool {
        Fields(self.header).u64(field::FLAGS) & flag != 0
    }

    pub fn is_debug(&self) -> bool {
        self.has(flag::DEBUG)
    }

    /// Whether the driver prefers another cubin for the same architecture.
    pub fn loses_ties(&self) -> bool {
        self.has(flag::LOSES_TIES)
    }

    /// For PTX, the version of the instruction set.
    pub fn version(&self) -> Version {
        let header = Fields(self.header);
        Version::new(header.u16(field::MAJOR_VERSION).into(), header.u16(field::MINOR_VERSION).into())
    }

    pub fn compression(&self) -> Option<Compression> {
        let methods = [
            (flag::ZSTD, Compression::Zstd),
            (flag::LZ4 | flag::SECOND_LZ4, Compression::Lz4),
            (flag::ZLIB, Compression::Zlib),
        ];
        methods.into_iter().find_map(|(flag, method)| self.outer().has(flag).then_some(method))
    }

    /// The name of its source file, if that was recorded.
    pub fn identifier(&self) -> Option<&'a [u8]> {
        self.string(field::IDENTIFIER)
    }

    /// The options that were recorded for ptxas, if any.
    pub fn ptxas_options(&self) -> Option<&'a [u8]> {
        self.string(Some(Fields(self.header).u32(field::OPTIONS) as usize).filter(|&pair| pair != 0)?)
    }

    /// The string that the offset and length at `pair` locate in the header.
    fn string(&self, pair: usize) -> Option<&'a [u8]> {
        let pair = Fields(self.header.get(pair..)?.get(..8)?);
        let string = self.header.get(pair.u32(0) as usize..)?.get(..pair.u32(4) as usize)?;
        Some(until_nul(string).trim_ascii()).filter(|string| !string.is_empty())
    }

    /// Whether only the driver can read its payload.
    pub fn is_obfuscated(&self) -> bool {
        self.has(flag::OBFUSCATED) || self.outer().has(flag::OBFUSCATED)
    }

    /// The size of its payload as stored, padding included. For one of several that are compressed together, its share.
    pub fn stored_size(&self) -> u64 {
        let share = |member: ConcatMember| {
            u128::from(member.size) * self.stored.len() as u128 / u128::from(self.outer().size().max(1))
        };
        self.member.map_or(self.stored.len() as u128, share) as u64
    }

    /// The size of its payload once decompressed, padding included.
    pub fn size(&self) -> u64 {
        match (self.member, self.compression()) {
            (Some(member), _) => member.size,
            (None, Some(_)) => Fields(self.header).u64(field::EXPANDED_SIZE),
            (None, None) => self.stored.len() as u64,
        }
    }

    /// Its payload, decompressed. PTX ends before its NUL.
    pub fn payload(&self) -> FormatResult<Cow<'a, [u8]>> {
        Ok(match (self.expand()?, self.kind) {
            (Cow::Borrowed(text), EntryKind::Ptx) => until_nul(text).into(),
            (Cow::Owned(text), EntryKind::Ptx) => until_nul(&text).to_vec().into(),
            (payload, _) => payload,
        })
    }

    pub(super) fn expand(&self) -> FormatResult<Cow<'a, [u8]>> {
        if self.is_obfuscated() {
            return Err(FormatError::new(
                self.offset,
                "this image is obfuscated, so only NVIDIA's tools can read it",
            ));
        }
        if let Some(member) = self.member {
            return Ok(self.outer().expand()?[member.range()].to_vec().into());
        }
        let Some(method) = self.compression() else { return Ok(self.stored.into()) };
        let size = Fields(self.header).u32(field::COMPRESSED_SIZE).into();
        let expand = || method.expand(slice(self.stored, 0, size, "a compressed image")?, self.size());
        let (payload, _) = expand().map_err(|error| error.shifted(self.payload_offset()))?;
        Ok(payload.into())
    }
}

pub(super) fn compressed(header: &[u8], payload: &[u8], method: Compression) -> FormatResult<Vec<u8>> {
    let stream = method.compress(payload)?;
    let exact =
        u32::try_from(stream.len()).or(Err(FormatError::new(0, "a compressed image cannot exceed 4 GiB")))?;
    let padded = stream.len().next_multiple_of(8);
    let others = Fields(header).u64(field::FLAGS) & !(flag::ZLIB | flag::LZ4 | flag::SECOND_LZ4 | flag::ZSTD);
    let flags = others | if method == Compression::Lz4 { flag::LZ4 } else { flag::ZSTD };
    let mut entry = [header, &stream].concat();
    entry.resize(header.len() + padded, 0);
    put(&mut entry, field::FLAGS, flags.to_le_bytes());
    put(&mut entry, field::PADDED_SIZE, (padded as u64).to_le_bytes());
    put(&mut entry, field::COMPRESSED_SIZE, exact.to_le_bytes());
    put(&mut entry, field::EXPANDED_SIZE, (payload.len() as u64).to_le_bytes());
    Ok(entry)
}
