//! A code object's kernels, from the MessagePack metadata in its notes.

use std::collections::HashMap;

use rmpv::ValueRef;

use super::kernel::Kernel;
use crate::bytes::{Fields, slice};
use crate::elf::read::{SHT_DYNSYM, SHT_NOTE, SHT_SYMTAB};
use crate::elf::{Elf, Section};
use crate::{FormatError, FormatResult};

const NT_AMDGPU_METADATA: u32 = 32;
const STT_AMDGPU_HSA_KERNEL: u8 = 10;
const MAX_METADATA_DEPTH: usize = 64;

pub(super) fn read(code_object: &[u8]) -> FormatResult<Vec<Kernel>> {
    let elf = Elf::parse(code_object)?;
    let mut kernels = Vec::new();
    for section in elf.sections.iter().filter(|section| section.kind == SHT_NOTE) {
        kernels.extend(read_notes(section).map_err(|error| error.shifted(section.offset))?);
    }
    let table = elf.index_of_kind(SHT_SYMTAB).or_else(|| elf.index_of_kind(SHT_DYNSYM));
    let symbols = table.map(|table| elf.symbols(table)).transpose()?.unwrap_or_default();
    // Code object v2 has no such metadata, but marks its kernels' symbols.
    if kernels.is_empty() {
        let marked = symbols.iter().filter(|symbol| symbol.info & 0xf == STT_AMDGPU_HSA_KERNEL);
        kernels.extend(marked.map(|symbol| Kernel::named(symbol.name)));
    }
    let sizes: HashMap<&[u8], u64> = symbols.iter().map(|symbol| (symbol.name, symbol.size)).collect();
    Ok(kernels
        .into_iter()
        .map(|kernel| Kernel { code_size: sizes.get(kernel.name.as_bytes()).copied(), ..kernel })
        .collect())
}

/// A link of several objects leaves one note from each.
fn read_notes(section: &Section) -> FormatResult<Vec<Kernel>> {
    let (mut kernels, mut position) = (Vec::new(), 0);
    while position < section.size {
        let header = Fields::at(section.data, position, 12, "a note")?;
        let start = position + 12 + u64::from(header.u32(0)).next_multiple_of(4);
        let mut description = slice(section.data, start, header.u32(4).into(), "a note")?;
        position = start + u64::from(header.u32(4)).next_multiple_of(4);
        if header.u32(8) == NT_AMDGPU_METADATA {
            let metadata = rmpv::decode::read_value_ref_with_max_depth(&mut description, MAX_METADATA_DEPTH)
                .map_err(|error| FormatError::new(start, format!("damaged kernel metadata: {error}")))?;
            if let Some(ValueRef::Array(list)) = get(&metadata, "amdhsa.kernels") {
                kernels.extend(list.iter().filter_map(kernel));
            }
        }
    }
    Ok(kernels)
}

fn get<'v, 'a>(map: &'v ValueRef<'a>, key: &str) -> Option<&'v ValueRef<'a>> {
    let ValueRef::Map(pairs) = map else { return None };
    let has_key =
        |(name, _): &&(ValueRef, _)| matches!(name, ValueRef::String(name) if name.as_str() == Some(key));
    pairs.iter().find(has_key).map(|(_, value)| value)
}

fn kernel(metadata: &ValueRef) -> Option<Kernel> {
    let ValueRef::String(name) = get(metadata, ".name")? else { return None };
    let number = |key| get(metadata, key)?.as_u64();
    Some(Kernel {
        registers: number(".vgpr_count"),
        scalar_registers: number(".sgpr_count"),
        shared_memory: number(".group_segment_fixed_size"),
        stack: number(".private_segment_fixed_size"),
        spills: [".vgpr_spill_count", ".sgpr_spill_count"]
            .into_iter()
            .filter_map(number)
            .reduce(u64::saturating_add),
        ..Kernel::named(name.as_bytes())
    })
}
