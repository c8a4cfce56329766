//! Whether the result of a compile also serves one in another folder, or one with another name for its output.
//! It does only if it is of a kind that shows every name in it, and does not show those.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use fatcc_cache::{Recording, bytes_of};
use fatcc_headers::depfile::quote_for_make;
use object::{Object, ObjectSection, SectionFlags};

/// The beginnings of the names of sections that hold text as it is. Those of LTO and of coverage maps are compressed.
#[rustfmt::skip]
const PLAIN_SECTIONS: &[&str] = &[
    ".text", ".data", ".rodata", ".bss", ".tdata", ".tbss", ".rela", ".symtab", ".strtab", ".shstrtab", ".group", ".comment", ".note",
    ".eh_frame", ".gcc_except_table", ".init_array", ".fini_array", ".llvm_addrsig", ".debug_", ".nv_fatbin", ".nvFatBinSegment",
    "__nv_module_id", "__nv_relfatbin",
];

/// What can be told of an output by searching it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Searchability {
    Plain,
    /// It has the working folder, though a prefix map may have changed that.
    WithDebugInfo,
    Opaque,
    /// It may have the dates of the inputs too, as a precompiled header does.
    Unknown,
}

impl Searchability {
    pub(crate) fn of(path: &Path) -> Self {
        Self::of_bytes(&fs::read(path).unwrap_or_default())
    }

    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        let Ok(object) = object::File::parse(bytes) else {
            return match bytes {
                [b'B', b'C', 0xc0, 0xde, ..] => Self::Opaque,
                text if text.contains(&0) => Self::Unknown,
                // Assembly spells the bytes of any section, and has a directive for each.
                text if text.starts_with(b"\t.") => Self::Opaque,
                _ => Self::Plain,
            };
        };
        let form = |section: object::Section<'_, '_>| {
            let name = section.name().unwrap_or_default();
            let is_compressed = matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(object::elf::SHF_COMPRESSED));
            match PLAIN_SECTIONS.iter().any(|start| name.starts_with(start)) && !is_compressed {
                true if name.starts_with(".debug_") => Self::WithDebugInfo,
                true => Self::Plain,
                false if name.contains("clangast") => Self::Unknown,
                false => Self::Opaque,
            }
        };
        object.sections().map(form).max().unwrap_or(Self::Opaque)
    }
}

/// Whether the tool has made any other name from that of its output: in these `texts`, or of a file that it looked for.
pub(crate) fn derives_names_from(output: &Path, texts: &[&[u8]], recording: &Recording<'_>) -> bool {
    let Some(stem) = output.file_stem().map(|stem| [bytes_of(stem), b"."].concat()) else { return true };
    // Such a name could not be told from other text.
    if output.extension().is_none() || quote_for_make(&stem) != stem {
        return true;
    }
    let is_source = |name: &&Path| fs::read(name).is_ok_and(|text| !text.contains(&0));
    let alike = recording
        .read()
        .filter(|path| path.file_name().is_some_and(|name| bytes_of(name).starts_with(&stem)));
    let sources: Vec<&[u8]> =
        alike.filter(is_source).filter_map(|path| Some(bytes_of(path.file_name()?))).collect();
    let has_other = |text: &[u8]| {
        let begins_name = |&at: &usize| !text[..at].last().is_some_and(u8::is_ascii_alphanumeric);
        text.find_iter(&stem)
            .filter(begins_name)
            .any(|at| !sources.iter().any(|source| text[at..].starts_with(source)))
    };
    let names =
        recording.paths().filter_map(Path::file_name).filter(|&name| Some(name) != output.file_name());
    let mut names = names.map(bytes_of).chain(recording.names_missing());
    texts.iter().any(|text| has_other(text)) || names.any(has_other)
}
