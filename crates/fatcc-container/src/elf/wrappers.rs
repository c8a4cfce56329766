//! The wrappers through which a program hands each of its units to the runtime.

use std::collections::HashMap;

use super::read::{Elf, RELA_SIZE, SHT_RELA, Section};
use crate::bytes::Fields;
use crate::{FormatError, FormatResult};

const SECTIONS: [&[u8]; 2] = [b".nvFatBinSegment", b".hipFatBinSegment"];
const CUDA_MAGIC: u32 = 0x4662_43b1;
const HIP_MAGIC: u32 = 0x4849_5046;
const KPACK_MAGIC: u32 = 0x4b50_4948;
const SIZE: usize = 24;
const POINTER_FIELD: u64 = 8;

/// A wrapper whose unit is in the same file. Its fields are offsets in that file.
#[derive(Clone, Copy)]
pub struct Wrapper {
    /// 2 for the result of nvcc's device link, and otherwise 1.
    pub version: u32,
    pub unit: u64,
    pub pointer: u64,
    /// The relocation that sets that pointer, if one with an addend does.
    pub relocation: Option<PointerRelocation>,
}

#[derive(Clone, Copy)]
pub struct PointerRelocation {
    pub addend: u64,
    /// The value of the symbol that the addend is added to, if there is one.
    pub symbol: Option<u64>,
    /// The offset in the file that it makes the pointer lead to.
    target: Option<u64>,
}

pub fn holds_wrappers(section: &Section) -> bool {
    SECTIONS.contains(&section.name)
}

pub fn wrappers(elf: &Elf) -> FormatResult<Vec<Wrapper>> {
    let mut wrappers = Vec::new();
    for (index, section) in elf.sections.iter().enumerate().filter(|(_, section)| holds_wrappers(section)) {
        let relocations = relocations_in(elf, index, section)?;
        let mut position = 0;
        while let Some(record) = section.data.get(position..position + SIZE).map(Fields) {
            let start = section.offset + position as u64;
            match record.u32(0) {
                CUDA_MAGIC | HIP_MAGIC => position += SIZE,
                KPACK_MAGIC => {
                    return Err(FormatError::new(
                        start,
                        "its GPU code is in a separate .kpack archive, which is not supported",
                    ));
                }
                _ => {
                    position += 8;
                    continue;
                }
            }
            let pointer = start + POINTER_FIELD;
            let relocation = relocations.get(&pointer).copied();
            let stored =
                || elf.offset_of(record.u64(POINTER_FIELD as usize)).filter(|_| !elf.is_relocatable());
            let unit = relocation.map_or_else(stored, |relocation| relocation.target);
            wrappers.extend(unit.map(|unit| Wrapper { version: record.u32(4), unit, pointer, relocation }));
        }
    }
    Ok(wrappers)
}

/// The relocations that change a section, by the offset in the file that each changes.
fn relocations_in(
    elf: &Elf,
    index: usize,
    section: &Section,
) -> FormatResult<HashMap<u64, PointerRelocation>> {
    let applies = |table: &&Section| {
        if elf.is_relocatable() { table.info as usize == index } else { table.is_loaded() }
    };
    let mut found = HashMap::new();
    for table in elf.sections.iter().filter(|table| table.kind == SHT_RELA).filter(applies) {
        let symbols = elf.symbols_of(table)?;
        for (number, relocation) in
            table.relocations().enumerate().filter(|(_, entry)| section.holds(entry.place))
        {
            let symbol = symbols.get(relocation.symbol).filter(|_| relocation.symbol != 0);
            let value = symbol.map_or(0, |symbol| symbol.value).wrapping_add(relocation.addend);
            let target = match symbol.map(|symbol| elf.sections.get(symbol.section?)) {
                Some(None) => None,
                Some(Some(home)) if elf.is_relocatable() => home.offset.checked_add(value),
                _ => elf.offset_of(value),
            };
            let addend = table.offset + (number * RELA_SIZE) as u64 + 16;
            let place = section.offset + (relocation.place - section.address);
            found.insert(
                place,
                PointerRelocation { addend, symbol: symbol.map(|symbol| symbol.value), target },
            );
        }
    }
    Ok(found)
}
