//! Telling which source a unit came from, where no tool has recorded that on purpose.

use std::collections::HashMap;

use memchr::memmem;

use crate::bytes::text;
use crate::elf::read::{SHT_SYMTAB, STB_LOCAL};
use crate::elf::{self, Elf};
use crate::scan::host_elf;
use crate::{ImageKind, Unit};

const STT_OBJECT: u8 = 1;
const STT_FILE: u8 = 4;
/// A wrapper's pointer lies this far into it.
const POINTER_FIELD: u64 = 8;

/// Gives each unit of `file` that has no [`source`](Unit::source) one, if the symbols of the host or the device reveal it.
pub fn name_sources(file: &[u8], units: &mut [Unit<'_>]) {
    let by_wrapper =
        host_elf(file).ok().flatten().and_then(|elf| sources_of_wrappers(&elf)).unwrap_or_default();
    for unit in units.iter_mut().filter(|unit| unit.source.is_none()) {
        unit.source = by_wrapper.get(&unit.offset).cloned().or_else(|| source_in_device_code(unit));
    }
}

/// A unit's wrapper is a local symbol, and those follow the name of their file. The keys are offsets of units.
fn sources_of_wrappers(elf: &Elf<'_>) -> Option<HashMap<u64, String>> {
    let wrappers = elf::wrappers(elf).ok()?.into_iter();
    let units: HashMap<u64, u64> =
        wrappers.map(|wrapper| (wrapper.pointer - POINTER_FIELD, wrapper.unit)).collect();
    let (mut sources, mut file) = (HashMap::new(), None);
    for symbol in elf
        .symbols(elf.index_of_kind(SHT_SYMTAB)?)
        .ok()?
        .iter()
        .filter(|symbol| symbol.binding() == STB_LOCAL)
    {
        match (symbol.info & 0xf, symbol.section.and_then(|index| elf.sections.get(index))) {
            (STT_FILE, _) => file = source_of_host_code(symbol.name),
            (STT_OBJECT, Some(section)) => {
                let offset = section.offset.wrapping_add(symbol.value.wrapping_sub(section.address));
                sources.extend(units.get(&offset).copied().zip(file.clone()));
            }
            _ => {}
        }
    }
    Some(sources)
}

/// nvcc's host code for `k.cu` is `tmpxft_..._k.cudafe1.cpp`, or `k.compute_90.cudafe1.cpp`. Its extension is a guess.
fn source_of_host_code(name: &[u8]) -> Option<String> {
    let name = text(name);
    let Some(stem) = name.strip_suffix(".cudafe1.cpp") else {
        return Some(name)
            .filter(|name| [".cu", ".hip", ".cpp", ".cc", ".cxx"].iter().any(|end| name.ends_with(end)));
    };
    let stem = if stem.starts_with("tmpxft_") { stem.splitn(4, '_').nth(3)? } else { stem };
    let stem = stem.split(".compute_").next()?;
    (stem != "cudafe1").then(|| format!("{stem}.cu"))
}

/// nvcc puts its module id, as in `_1a2b3c4d_7_norm_cu_`, in the names of what is internal.
fn source_in_device_code(unit: &Unit<'_>) -> Option<String> {
    let readable = unit.images.iter().filter(|image| image.kind == ImageKind::Cubin && image.is_readable());
    let contents = unit.open().ok()?;
    let cubin = contents.bytes(readable.min_by_key(|image| image.size)?).ok()?;
    let names = elf::section(&cubin, ".strtab").ok()??;
    let name_after = |rest: &[u8]| {
        let mut parts = rest.splitn(3, |&byte| byte == b'_');
        let length: usize = str::from_utf8(parts.nth(1)?).ok()?.parse().ok()?;
        let (stem, extension) = str::from_utf8(parts.next()?.get(..length)?).ok()?.rsplit_once('_')?;
        Some(format!("{stem}.{extension}"))
    };
    ["_INTERNAL_", "_GLOBAL__N__"]
        .into_iter()
        .find_map(|mark| memmem::find_iter(names, mark).find_map(|at| name_after(&names[at + mark.len()..])))
}
