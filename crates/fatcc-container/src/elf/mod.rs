//! Reading and editing 64-bit little-endian ELF files.

mod edit;
mod moves;
mod patches;
mod pins;
pub(crate) mod read;
mod segment;
pub(crate) mod shrink;
mod wrappers;

pub(crate) use edit::Editor;
pub(crate) use moves::Moves;
pub(crate) use pins::movable_units;
pub use read::MAGIC;
pub(crate) use read::{Elf, Section};
pub(crate) use segment::check_mapping;
pub(crate) use wrappers::{holds_wrappers, wrappers};

use crate::FormatResult;

/// A symbol, as far as a linker's choice among objects depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// Its name, mangled.
    pub name: &'a [u8],
    pub defined: bool,
    /// Whether other files can see it; weak symbols are global too.
    pub global: bool,
    pub weak: bool,
}

/// Whether these bytes begin a 64-bit, little-endian, relocatable object.
pub fn is_object(bytes: &[u8]) -> bool {
    matches!(bytes.strip_prefix(MAGIC), Some([2, 1, rest @ ..]) if rest.get(10..12) == Some(&[1, 0]))
}

pub fn section<'a>(object: &'a [u8], name: &str) -> FormatResult<Option<&'a [u8]>> {
    let elf = Elf::parse(object)?;
    Ok(elf.index_of(name).map(|index| elf.sections[index].data))
}

pub fn section_names(object: &[u8]) -> FormatResult<Vec<&[u8]>> {
    Ok(Elf::parse(object)?.sections.iter().map(|section| section.name).collect())
}

/// A relocatable object with new contents for one section, or `None` if it has no such section.
///
/// Symbols that span the section grow with it. If LLVM wrote the object, the result is what it
/// would have written had it been given these contents.
pub fn replace_section(object: &[u8], name: &str, contents: &[u8]) -> FormatResult<Option<Vec<u8>>> {
    let elf = Elf::parse(object)?;
    let Some(index) = elf.index_of(name) else { return Ok(None) };
    let mut moves = Moves::default();
    moves.push(0..elf.sections[index].size, 0..contents.len() as u64);
    let mut editor = Editor::new(&elf)?;
    editor.replace(index, contents.into(), &moves)?;
    editor.write_like_assembler().map(Some)
}

/// The entries of the symbol table, without the null one that opens it.
pub fn symbols(object: &[u8]) -> FormatResult<Vec<Symbol<'_>>> {
    let elf = Elf::parse(object)?;
    let Some(table) = elf.index_of_kind(read::SHT_SYMTAB) else { return Ok(Vec::new()) };
    let symbols = elf.symbols(table)?.into_iter().skip(1).map(|symbol| Symbol {
        name: symbol.name,
        defined: symbol.is_defined(),
        global: symbol.binding() != read::STB_LOCAL,
        weak: symbol.binding() == read::STB_WEAK,
    });
    Ok(symbols.collect())
}
