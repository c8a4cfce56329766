//! NVIDIA's fatbins: a header, then entries that each hold a cubin, PTX or some other image.

mod concat;
mod entry;
mod write;

pub use entry::{EntryKind, FatbinEntry, MAGIC};
pub use write::{create, write};

use self::entry::HEADER_SIZE;
use crate::bytes::{Fields, skip_zeros, slice};
use crate::{FormatError, FormatResult};

/// The images that one translation unit, or one device link, was built to.
#[derive(Clone, Debug)]
pub struct Fatbin<'a> {
    /// Where it starts in its row.
    pub offset: u64,
    /// All of it, header included.
    pub bytes: &'a [u8],
    /// Its images, in the order of the file.
    pub entries: Vec<FatbinEntry<'a>>,
}

/// Reads a row of fatbins, such as the contents of `.nv_fatbin`. Zeros may lie between them.
pub fn read(row: &[u8]) -> FormatResult<Vec<Fatbin<'_>>> {
    let (mut fatbins, mut position) = (Vec::new(), skip_zeros(row, 0));
    while position < row.len() {
        let fatbin = Fatbin::read(row, position as u64)?;
        position = skip_zeros(row, position + fatbin.bytes.len());
        fatbins.push(fatbin);
    }
    Ok(fatbins)
}

impl<'a> Fatbin<'a> {
    pub(crate) fn read(row: &'a [u8], offset: u64) -> FormatResult<Self> {
        let header = Fields::at(row, offset, HEADER_SIZE, "a fatbin's header")?;
        if !header.0.starts_with(MAGIC) {
            return Err(FormatError::new(offset, "a fatbin should start here, but none does"));
        } else if (header.u16(4), header.u16(6).into()) != (1, HEADER_SIZE) {
            return Err(FormatError::new(offset + 4, "this fatbin is damaged, or of a version other than 1"));
        }
        let bytes = slice(row, offset, header.u64(8).saturating_add(HEADER_SIZE), "a fatbin")?;
        let row = &row[..offset as usize + bytes.len()];
        let (mut entries, mut position) = (Vec::new(), offset + HEADER_SIZE);
        while position < row.len() as u64 {
            let entry = FatbinEntry::read(row, position)?;
            position += (entry.header.len() + entry.stored.len()) as u64;
            entries.extend(concat::members(&entry).unwrap_or_else(|| vec![entry]));
        }
        Ok(Self { offset, bytes, entries })
    }
}
