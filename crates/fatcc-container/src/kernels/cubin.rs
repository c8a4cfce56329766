//! A cubin's kernels, from its symbols and its `.nv.info` sections.

use std::collections::HashMap;

use super::kernel::Kernel;
use crate::FormatResult;
use crate::bytes::Fields;
use crate::elf::read::SHT_SYMTAB;
use crate::elf::{Elf, Section};

pub(super) const STO_CUDA_ENTRY: u8 = 0x10;

const FRAME_SIZE: u8 = 0x11;
const MIN_STACK_SIZE: u8 = 0x12;
const REGISTER_COUNT: u8 = 0x2f;
const ANNOTATIONS: u8 = 0x55;
const SPILL_OR_REFILL: u32 = 1;

/// The name and value of each attribute in a section such as `.nv.info`.
pub(crate) fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    /// The format whose last two bytes are the size of a value that follows, and not the value itself.
    const SIZED: u8 = 4;
    std::iter::from_fn(move || {
        let (header, after) = rest.split_at_checked(4)?;
        let value;
        (value, rest) = match header[0] {
            SIZED => after.split_at_checked(Fields(header).u16(2).into())?,
            _ => (&header[2..], after),
        };
        Some((header[1], value))
    })
}

pub(super) fn read(cubin: &[u8]) -> FormatResult<Vec<Kernel>> {
    let elf = Elf::parse(cubin)?;
    let Some(table) = elf.index_of_kind(SHT_SYMTAB) else { return Ok(Vec::new()) };
    let sections: HashMap<&[u8], &Section> =
        elf.sections.iter().map(|section| (section.name, section)).collect();
    let section = |prefix: &str, name: &[u8]| sections.get(&[prefix.as_bytes(), name].concat()[..]).copied();
    let contents = |prefix, name| section(prefix, name).map_or(&[][..], |section| section.data);
    // Each of these values is a symbol's number and then a figure.
    let pairs = attributes(contents(".nv.info", b"")).filter(|(_, value)| value.len() == 8);
    let figures: HashMap<(u8, usize), u64> = pairs
        .map(|(name, value)| ((name, Fields(value).u32(0) as usize), Fields(value).u32(4).into()))
        .collect();

    let symbols = elf.symbols(table)?.into_iter().enumerate();
    let entries = symbols.filter(|(_, symbol)| symbol.is_defined() && symbol.other & STO_CUDA_ENTRY != 0);
    let kernels = entries.map(|(number, symbol)| {
        // A stack that recursion leaves unbounded is recorded as all ones.
        let figure = |name| figures.get(&(name, number)).copied().filter(|&figure| figure != u32::MAX.into());
        let text = section(".text.", symbol.name);
        let in_section_header = || text.map(|text| u64::from(text.info >> 24));
        Kernel {
            code_size: text.map(|text| text.size),
            registers: figure(REGISTER_COUNT).or_else(in_section_header),
            shared_memory: Some(section(".nv.shared.", symbol.name).map_or(0, |section| section.size)),
            stack: figure(MIN_STACK_SIZE).or(figure(FRAME_SIZE)),
            spills: Some(count_spills(contents(".nv.info.", symbol.name))),
            ..Kernel::named(symbol.name)
        }
    });
    Ok(kernels.collect())
}

/// ptxas annotates each instruction that spills or refills with its kind and its offset.
fn count_spills(info: &[u8]) -> u64 {
    let lists = attributes(info).filter(|&(name, _)| name == ANNOTATIONS);
    let spills = lists.flat_map(|(_, list)| {
        list.chunks_exact(8).take_while(|&note| Fields(note).u32(0) == SPILL_OR_REFILL)
    });
    spills.count() as u64
}
