//! Finding the GPU code in a file of any format.

use std::collections::HashSet;

use crate::bundle::{self, compressed, text};
use crate::bytes::{self, skip_zeros};
use crate::elf::read::{EM_AMDGPU, EM_CUDA, HEADER_SIZE};
use crate::elf::{self, Elf, Section};
use crate::identify::ptx_header;
use crate::{FormatError, FormatResult, Unit, UnitRole, archive, fatbin, offload_binary};

pub const MAX_NESTING: usize = 8;

const RELOCATABLE_FATBINS: &str = "__nv_relfatbin";
const SHT_LLVM_OFFLOADING: u32 = 0x6fff_4c0b;

/// Whether a file opens like one that [`scan`] reads. Its first 4096 bytes are enough to tell.
pub fn is_container(bytes: &[u8]) -> bool {
    let magics =
        [elf::MAGIC, fatbin::MAGIC, bundle::MAGIC.as_bytes(), compressed::MAGIC, offload_binary::MAGIC];
    magics.iter().any(|magic| bytes.starts_with(magic))
        || archive::is_archive(bytes)
        || text::comment_of(bytes).is_some()
        || ptx_header(bytes).is_some()
}

/// The units in an object, an executable, a library, an archive, a fatbin, a bundle or a lone image,
/// in the order of the file. A valid file without GPU code has none.
///
/// A thin archive holds no code of its own: scan the files that [`archive::members`] names.
pub fn scan(bytes: &[u8]) -> FormatResult<Vec<Unit<'_>>> {
    if bytes.is_empty() {
        return Err(FormatError::new(0, "the file is empty"));
    } else if !is_container(bytes) {
        return Err(FormatError::new(0, "not an ELF file, an archive, a fatbin, a bundle or PTX"));
    }
    scan_at_depth(bytes, 0)
}

fn scan_at_depth(bytes: &[u8], depth: usize) -> FormatResult<Vec<Unit<'_>>> {
    if archive::is_archive(bytes) {
        scan_archive(bytes, depth)
    } else if is_for_another_kind_of_host(bytes) {
        Ok(Vec::new())
    } else if let Some(elf) = host_elf(bytes)? {
        scan_elf(&elf)
    } else {
        scan_row(bytes)
    }
}

/// Neither vendor's runtime exists for 32-bit or big-endian hosts.
pub(crate) fn is_for_another_kind_of_host(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER_SIZE && matches!(bytes.strip_prefix(elf::MAGIC), Some([1, 1 | 2, ..] | [2, 2, ..]))
}

/// The file's tables, if it is an ELF file for a CPU.
pub(crate) fn host_elf(bytes: &[u8]) -> FormatResult<Option<Elf<'_>>> {
    let elf = bytes.starts_with(elf::MAGIC).then(|| Elf::parse(bytes)).transpose()?;
    Ok(elf.filter(|elf| !matches!(elf.machine(), EM_CUDA | EM_AMDGPU)))
}

pub(crate) fn holds_units(section: &Section) -> bool {
    let names = [".nv_fatbin", RELOCATABLE_FATBINS, ".hip_fatbin", ".llvm.offloading"];
    section.kind == SHT_LLVM_OFFLOADING || names.iter().any(|name| section.name == name.as_bytes())
}

fn scan_archive(bytes: &[u8], depth: usize) -> FormatResult<Vec<Unit<'_>>> {
    if depth == MAX_NESTING {
        return Err(FormatError::new(0, format!("archives are nested beyond the limit of {MAX_NESTING}")));
    }
    let mut units = Vec::new();
    for member in archive::members(bytes)?.unwrap_or_default() {
        let thin = || {
            FormatError::new(
                0,
                "this thin archive's members are other files, which cannot be reached from here",
            )
        };
        let (contents, name) = (member.bytes.ok_or_else(thin)?, bytes::text(member.name));
        if !is_container(contents) {
            continue;
        }
        let in_member = |error: FormatError| {
            FormatError::new(error.offset, format!("{}, in {name}", error.cause)).shifted(member.offset)
        };
        for mut unit in scan_at_depth(contents, depth + 1).map_err(in_member)? {
            unit.offset += member.offset;
            unit.member = Some(unit.member.map_or_else(|| name.clone(), |inner| format!("{name}({inner})")));
            units.push(unit);
        }
    }
    Ok(units)
}

fn scan_elf<'a>(elf: &Elf<'a>) -> FormatResult<Vec<Unit<'a>>> {
    let wrappers = elf::wrappers(elf)?;
    let device_links: HashSet<u64> =
        wrappers.iter().filter(|wrapper| wrapper.version == 2).map(|wrapper| wrapper.unit).collect();
    let mut sections: Vec<&Section> =
        elf.sections.iter().filter(|section| holds_units(section) && !section.data.is_empty()).collect();
    sections.sort_by_key(|section| section.offset);
    if let Some(pair) = sections.windows(2).find(|pair| pair[0].range().end > pair[1].offset) {
        return Err(FormatError::new(pair[1].offset, "damaged: two sections of GPU code overlap"));
    }
    let mut units = Vec::from_iter(Unit::of_object(elf)?);
    for section in sections {
        for mut unit in scan_row(section.data).map_err(|error| error.shifted(section.offset))? {
            unit.offset += section.offset;
            unit.section = Some(bytes::text(section.name));
            if section.name == RELOCATABLE_FATBINS.as_bytes() {
                unit.role = if elf.is_relocatable() { UnitRole::LinkInput } else { UnitRole::Reserve };
            } else if device_links.contains(&unit.offset) {
                unit.role = UnitRole::DeviceLink;
            }
            units.push(unit);
        }
    }
    Ok(units)
}

/// Units that follow one another with nothing but zeros between them.
pub(crate) fn scan_row(row: &[u8]) -> FormatResult<Vec<Unit<'_>>> {
    let (mut units, mut position) = (Vec::new(), skip_zeros(row, 0));
    while position < row.len() {
        let offset = position as u64;
        let unit = Unit::read(&row[position..]).map_err(|error| error.shifted(offset))?;
        position = skip_zeros(row, position + unit.bytes.len());
        units.push(Unit { offset, ..unit });
    }
    Ok(units)
}
