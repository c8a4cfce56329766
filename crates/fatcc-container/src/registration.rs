//! The kernels and device variables that a host object of clang's hands to the runtime.

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind, SymbolKind};

use crate::bytes::until_nul;

/// The functions that clang generates for that. Optimisation folds the first of each pair into the second.
const REGISTRARS: [&str; 4] =
    ["__cuda_register_globals", "__cuda_module_ctor", "__hip_register_globals", "__hip_module_ctor"];

/// With relocatable device code, the names are in a table instead.
const ENTRY_NAMES: [&str; 2] = [".offloading.entry_name", ".omp_offloading.entry_name"];

/// Each symbol that those functions refer to, with the offset from it.
pub fn referents<'data, 'file, O: Object<'data>>(
    file: &'file O,
) -> object::Result<Vec<(O::Symbol<'file>, i64)>> {
    let mut referents = Vec::new();
    for function in file.symbols().filter(|symbol| symbol.name().is_ok_and(|name| REGISTRARS.contains(&name)))
    {
        let Some(section) = function.section_index() else { continue };
        let code = function.address()..function.address().saturating_add(function.size());
        for (place, relocation) in file.section_by_index(section)?.relocations() {
            if let (true, RelocationTarget::Symbol(index)) = (code.contains(&place), relocation.target()) {
                // A reference by section has its offset in the addend. One by symbol has only the instruction's.
                let symbol = file.symbol_by_index(index)?;
                let offset = if symbol.kind() == SymbolKind::Section { relocation.addend() } else { 0 };
                referents.push((symbol, offset));
            }
        }
    }
    Ok(referents)
}

/// The names that each device image must have; `None` unless it is an object file.
pub fn names(object: &[u8]) -> Option<Vec<&[u8]>> {
    let file = object::File::parse(object).ok()?;
    let string_at = |(symbol, offset): (object::Symbol<'_, '_>, i64)| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let text = section.data().ok()?.get(
            usize::try_from(symbol.address().checked_add_signed(offset).filter(|_| offset >= 0)?).ok()?..,
        )?;
        let is_string =
            section.kind() == SectionKind::ReadOnlyString || section.name().ok()?.starts_with(".llvm.rodata");
        Some(until_nul(text)).filter(|name| is_string && !name.is_empty() && !name.starts_with(b"__nv_"))
    };
    let entries = file.symbols().filter(|symbol| {
        symbol.name().is_ok_and(|name| ENTRY_NAMES.iter().any(|entry| name.starts_with(entry)))
    });
    Some(entries.map(|symbol| (symbol, 0)).chain(referents(&file).ok()?).filter_map(string_at).collect())
}
