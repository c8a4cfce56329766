//! NVIDIA's fatbins: a header, then entries that each hold a cubin, PTX or some other image.

mod write;

use std::borrow::Cow;

use fatcc_target::{Sm, Suffix, Version};
pub use write::{create, write};

use crate::bytes::{Record, skip_zeros, slice, until_nul};
use crate::{Compression, Error, Result};

/// The first bytes of a fatbin.
pub const MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

const HEADER_SIZE: u64 = 16;
const MIN_ENTRY_HEADER_SIZE: u64 = 64;

/// Where the fields of an entry's header lie.
mod field {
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

mod flag {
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

/// The images that one translation unit, or one device link, was built to.
#[derive(Clone, Debug)]
pub struct Fatbin<'a> {
    /// Where it starts in its row.
    pub offset: u64,
    /// All of it, header included.
    pub bytes: &'a [u8],
    /// Its images, in the order of the file.
    pub entries: Vec<Entry<'a>>,
}

/// What an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// PTX text.
    Ptx,
    /// Machine code in an ELF file.
    Cubin,
    /// NVVM IR, for link-time optimisation.
    LtoIr,
    /// Something else, by its number.
    Other(u16),
}

/// One image of a fatbin.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// What it holds.
    pub kind: Kind,
    /// The architecture that it was built for.
    pub sm: Sm,
    /// Where its header starts in the row.
    pub offset: u64,
    header: &'a [u8],
    /// The payload as stored, with its padding.
    stored: &'a [u8],
}

/// Reads a row of fatbins, such as the contents of `.nv_fatbin`. Zeros may lie between them.
pub fn read(row: &[u8]) -> Result<Vec<Fatbin<'_>>> {
    let (mut fatbins, mut position) = (Vec::new(), skip_zeros(row, 0));
    while position < row.len() {
        let fatbin = Fatbin::read(row, position as u64)?;
        position = skip_zeros(row, position + fatbin.bytes.len());
        fatbins.push(fatbin);
    }
    Ok(fatbins)
}

impl<'a> Fatbin<'a> {
    /// Reads the fatbin at `offset`.
    pub(crate) fn read(row: &'a [u8], offset: u64) -> Result<Self> {
        let header = Record::at(row, offset, HEADER_SIZE, "a fatbin's header")?;
        if !header.0.starts_with(MAGIC) {
            return Err(Error::new(offset, "a fatbin should start here, but none does"));
        } else if (header.u16(4), header.u16(6).into()) != (1, HEADER_SIZE) {
            return Err(Error::new(offset + 4, "this fatbin is damaged, or of a version other than 1"));
        }
        let bytes = slice(row, offset, header.u64(8).saturating_add(HEADER_SIZE), "a fatbin")?;
        let row = &row[..offset as usize + bytes.len()];
        let (mut entries, mut position) = (Vec::new(), offset + HEADER_SIZE);
        while position < row.len() as u64 {
            let entry = Entry::read(row, position)?;
            position += (entry.header.len() + entry.stored.len()) as u64;
            entries.push(entry);
        }
        Ok(Self { offset, bytes, entries })
    }
}

impl<'a> Entry<'a> {
    fn read(row: &'a [u8], offset: u64) -> Result<Self> {
        let fixed = Record::at(row, offset, MIN_ENTRY_HEADER_SIZE, "the header of a fatbin's entry")?;
        let header_size = u64::from(fixed.u32(field::HEADER_SIZE));
        if header_size < MIN_ENTRY_HEADER_SIZE {
            return Err(Error::new(
                offset,
                format!("damaged: a fatbin's entry has a header of {header_size} bytes"),
            ));
        }
        let header = slice(row, offset, header_size, "the header of a fatbin's entry")?;
        let stored = slice(row, offset + header_size, fixed.u64(field::PADDED_SIZE), "a fatbin's entry")?;
        let kind = match fixed.u16(field::KIND) {
            1 => Kind::Ptx,
            2 => Kind::Cubin,
            8 => Kind::LtoIr,
            other => Kind::Other(other),
        };
        let suffix = match fixed.u64(field::FLAGS) {
            flags if flags & flag::ARCHITECTURE_SPECIFIC != 0 => Suffix::Architecture,
            flags if flags & flag::FAMILY_SPECIFIC != 0 => Suffix::Family,
            _ => Suffix::None,
        };
        Ok(Self { kind, sm: Sm { number: fixed.u32(field::ARCHITECTURE), suffix }, offset, header, stored })
    }

    pub(crate) fn payload_offset(&self) -> u64 {
        self.offset + self.header.len() as u64
    }

    fn has(&self, flag: u64) -> bool {
        Record(self.header).u64(field::FLAGS) & flag != 0
    }

    /// Whether it was built for debugging.
    pub fn is_debug(&self) -> bool {
        self.has(flag::DEBUG)
    }

    /// Whether the driver prefers another cubin for the same architecture.
    pub fn loses_ties(&self) -> bool {
        self.has(flag::LOSES_TIES)
    }

    /// For PTX, the version of the instruction set.
    pub fn version(&self) -> Version {
        let header = Record(self.header);
        Version::new(header.u16(field::MAJOR_VERSION).into(), header.u16(field::MINOR_VERSION).into())
    }

    /// How its payload is stored.
    pub fn compression(&self) -> Option<Compression> {
        let methods = [
            (flag::ZSTD, Compression::Zstd),
            (flag::LZ4 | flag::SECOND_LZ4, Compression::Lz4),
            (flag::ZLIB, Compression::Zlib),
        ];
        methods.into_iter().find_map(|(flag, method)| self.has(flag).then_some(method))
    }

    /// The name of its source file, if that was recorded.
    pub fn identifier(&self) -> Option<&'a [u8]> {
        self.string(field::IDENTIFIER)
    }

    /// The options that were recorded for ptxas, if any.
    pub fn ptxas_options(&self) -> Option<&'a [u8]> {
        self.string(Some(Record(self.header).u32(field::OPTIONS) as usize).filter(|&pair| pair != 0)?)
    }

    /// The string that the offset and length at `pair` locate in the header.
    fn string(&self, pair: usize) -> Option<&'a [u8]> {
        let pair = Record(self.header.get(pair..)?.get(..8)?);
        let string = self.header.get(pair.u32(0) as usize..)?.get(..pair.u32(4) as usize)?;
        Some(until_nul(string).trim_ascii()).filter(|string| !string.is_empty())
    }

    /// Whether only the driver can read its payload.
    pub fn is_obfuscated(&self) -> bool {
        self.has(flag::OBFUSCATED)
    }

    /// The size of its payload as stored, padding included.
    pub fn stored_size(&self) -> u64 {
        self.stored.len() as u64
    }

    /// The size of its payload once decompressed, padding included.
    pub fn size(&self) -> u64 {
        match self.compression() {
            Some(_) => Record(self.header).u64(field::EXPANDED_SIZE),
            None => self.stored.len() as u64,
        }
    }

    /// Its payload, decompressed. PTX ends before its NUL.
    pub fn payload(&self) -> Result<Cow<'a, [u8]>> {
        Ok(match (self.expand()?, self.kind) {
            (Cow::Borrowed(text), Kind::Ptx) => until_nul(text).into(),
            (Cow::Owned(text), Kind::Ptx) => until_nul(&text).to_vec().into(),
            (payload, _) => payload,
        })
    }

    fn expand(&self) -> Result<Cow<'a, [u8]>> {
        if self.is_obfuscated() {
            return Err(Error::new(
                self.offset,
                "this image is obfuscated, so only NVIDIA's tools can read it",
            ));
        }
        let Some(method) = self.compression() else { return Ok(self.stored.into()) };
        let size = Record(self.header).u32(field::COMPRESSED_SIZE).into();
        let expand = || method.expand(slice(self.stored, 0, size, "a compressed image")?, self.size());
        let (payload, _) = expand().map_err(|error| error.shifted(self.payload_offset()))?;
        Ok(payload.into())
    }
}
