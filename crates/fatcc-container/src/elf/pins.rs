//! Which units of a linked file may move.
//!
//! A link keeps no list of what refers to what. Compilers reach a unit only through its wrapper, so
//! a unit may move if it has one and nothing else is seen to hold its address. So may the empty
//! fatbin that nvcc links in, whose wrapper is optimised away. The rest stay where they are.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use super::read::*;
use super::wrappers::Wrapper;
use crate::bytes::Fields;
use crate::scan::holds_units;
use crate::{FormatError, FormatResult};

/// The relocations of x86-64 and AArch64 whose values are not addresses but places in thread-local storage.
const THREAD_LOCAL: [u32; 8] = [16, 17, 18, 36, 1028, 1029, 1030, 1031];

/// The offsets of those `units` that may move. A pointer into the middle of one is an error.
pub fn movable_units(
    elf: &Elf,
    wrappers: &[Wrapper],
    units: &[Range<u64>],
    is_empty: impl Fn(usize) -> bool,
) -> FormatResult<BTreeSet<u64>> {
    let address_of = |unit: &Range<u64>| {
        let section = elf
            .sections
            .iter()
            .find(|section| section.is_loaded() && section.range().contains(&unit.start))?;
        Some(section.address.wrapping_add(unit.start - section.offset))
    };
    let by_address: BTreeMap<u64, &Range<u64>> =
        units.iter().filter_map(|unit| Some((address_of(unit)?, unit))).collect();
    let mut movable: BTreeSet<u64> = wrappers.iter().map(|wrapper| wrapper.unit).collect();
    for (index, unit) in units.iter().enumerate() {
        // Nothing can point into a section that is not loaded.
        if !movable.contains(&unit.start) && (address_of(unit).is_none() || is_empty(index)) {
            movable.insert(unit.start);
        }
    }
    let mut pin = |address: u64| {
        if let Some(unit) = by_address.get(&address) {
            movable.remove(&unit.start);
        }
    };

    let pointers: HashSet<u64> = wrappers.iter().map(|wrapper| wrapper.pointer).collect();
    for table in elf.sections.iter().filter(|section| section.kind == SHT_RELA && section.is_loaded()) {
        let symbols = elf.symbols_of(table)?;
        for relocation in table.relocations().filter(|relocation| !THREAD_LOCAL.contains(&relocation.kind)) {
            if let Some((_, unit)) = unit_around(&by_address, relocation.place) {
                return Err(FormatError::new(unit.start, "the loader relocates the inside of this unit"));
            }
            let address = symbols
                .get(relocation.symbol)
                .map_or(0, |symbol| symbol.value)
                .wrapping_add(relocation.addend);
            let Some((start, unit)) = unit_around(&by_address, address) else { continue };
            if start != address {
                return Err(FormatError::new(
                    unit.start,
                    "the program holds a pointer into the middle of this unit",
                ));
            } else if !elf.offset_of(relocation.place).is_some_and(|place| pointers.contains(&place)) {
                pin(address);
            }
        }
    }

    let fixed_addresses = elf.header.u16(field::TYPE) == ET_EXEC;
    let pointers_in_place = fixed_addresses || elf.index_of_kind(SHT_RELR).is_some();
    let is_program =
        |section: &&Section| section.kind == SHT_PROGBITS && section.is_loaded() && !holds_units(section);
    for section in elf.sections.iter().filter(is_program) {
        if section.flags & SHF_EXECINSTR != 0 && elf.machine() == EM_X86_64 {
            x86_addresses(section, fixed_addresses).for_each(&mut pin);
        } else if pointers_in_place {
            let words = section.data.chunks_exact(8).zip((section.offset..).step_by(8));
            let stray = words.map(|(word, place)| (Fields(word).u64(0), place));
            stray
                .filter(|(word, place)| by_address.contains_key(word) && !pointers.contains(place))
                .for_each(|(word, _)| pin(word));
        }
    }
    Ok(movable)
}

fn unit_around<'u>(units: &BTreeMap<u64, &'u Range<u64>>, address: u64) -> Option<(u64, &'u Range<u64>)> {
    let (&start, &unit) = units.range(..=address).next_back()?;
    (address - start < unit.end - unit.start).then_some((start, unit))
}

/// The addresses that code may take, by `lea` from the instruction pointer or as a constant. Code
/// is not decoded, so some are imagined; that costs only a smaller saving.
fn x86_addresses<'a>(code: &Section<'a>, fixed_addresses: bool) -> impl Iterator<Item = u64> + use<'a> {
    const LEA: u8 = 0x8d;
    let start = code.address;
    code.data.windows(6).enumerate().filter_map(move |(position, bytes)| {
        let operand = || Fields(bytes).u32(2) as i32 as u64;
        match *bytes {
            [LEA, mode, ..] if mode & 0xc7 == 0x05 => {
                Some(start.wrapping_add(position as u64 + 6).wrapping_add(operand()))
            }
            _ => fixed_addresses.then(operand),
        }
    })
}
