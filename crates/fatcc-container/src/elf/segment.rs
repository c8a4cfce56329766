//! Program headers: how a linked file is mapped into memory.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, ProgramHeader64};

use super::read::{Elf, entries, field};
use crate::bytes::{push_words, slice, text};
use crate::{FormatError, FormatResult};

pub const PT_LOAD: u32 = elf::PT_LOAD.0;
pub const PT_PHDR: u32 = elf::PT_PHDR.0;
pub const SEGMENT_HEADER_SIZE: u64 = size_of::<ProgramHeader64<LE>>() as u64;

#[derive(Clone, Copy)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub physical_address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub align: u64,
}

/// The program headers. Each is known to lie within the file.
pub fn segments(elf: &Elf) -> FormatResult<Vec<Segment>> {
    let (start, count) = (elf.header.u64(field::PHOFF), u64::from(elf.header.u16(field::PHNUM)));
    if count != 0 && u64::from(elf.header.u16(field::PHENTSIZE)) != SEGMENT_HEADER_SIZE {
        return Err(FormatError::new(field::PHENTSIZE as u64, "the size of a program header is not 56"));
    }
    let table = slice(elf.bytes, start, count * SEGMENT_HEADER_SIZE, "the program headers")?;
    let parse = |header: &ProgramHeader64<LE>| {
        let (offset, file_size) = (header.p_offset.get(LE), header.p_filesz.get(LE));
        slice(elf.bytes, offset, file_size, "a segment")?;
        Ok(Segment {
            kind: header.p_type.get(LE).0,
            flags: header.p_flags.get(LE).0,
            offset,
            address: header.p_vaddr.get(LE),
            physical_address: header.p_paddr.get(LE),
            file_size,
            memory_size: header.p_memsz.get(LE),
            align: header.p_align.get(LE),
        })
    };
    entries(table).iter().map(parse).collect()
}

impl Segment {
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.file_size
    }

    pub fn loads(&self, part: &Range<u64>) -> bool {
        self.kind == PT_LOAD && self.offset <= part.start && part.end <= self.range().end
    }

    pub fn address_of(&self, offset: u64) -> u64 {
        self.address.wrapping_add(offset - self.offset)
    }

    /// What it loads before a gap in the file, and what after.
    pub fn split(self, gap: &Range<u64>) -> [Self; 2] {
        let (kept, skipped) = (gap.start - self.offset, gap.end - self.offset);
        let after = Self {
            offset: gap.end,
            address: self.address.wrapping_add(skipped),
            physical_address: self.physical_address.wrapping_add(skipped),
            file_size: self.file_size - skipped,
            memory_size: self.memory_size.saturating_sub(skipped),
            ..self
        };
        [Self { file_size: kept, memory_size: kept, ..self }, after]
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let mut record = [self.kind, self.flags].map(u32::to_le_bytes).concat();
        let words =
            [self.offset, self.address, self.physical_address, self.file_size, self.memory_size, self.align];
        push_words(&mut record, words.map(|word| word as usize));
        record
    }
}

/// Checks that a loader can map a linked file, and would find each section at its address.
pub fn check_mapping(elf: &Elf) -> FormatResult<()> {
    let table = elf.header.u64(field::PHOFF);
    let loads: Vec<Segment> = segments(elf)?.into_iter().filter(|segment| segment.kind == PT_LOAD).collect();
    let misaligned =
        |load: &Segment| !load.address.wrapping_sub(load.offset).is_multiple_of(load.align.max(1));
    let disordered = |pair: &[Segment]| pair[0].address.saturating_add(pair[0].memory_size) > pair[1].address;
    if loads.iter().any(misaligned) || loads.windows(2).any(disordered) {
        return Err(FormatError::new(table, "the segments are misaligned or out of order"));
    }
    for section in elf.sections.iter().filter(|section| section.is_loaded() && !section.data.is_empty()) {
        if !loads
            .iter()
            .any(|load| load.loads(&section.range()) && load.address_of(section.offset) == section.address)
        {
            return Err(FormatError::new(
                section.offset,
                format!("no segment loads {} at its address", text(section.name)),
            ));
        }
    }
    Ok(())
}
