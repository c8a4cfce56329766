//! GPU code in host objects that were built with `-flto`. It has no section yet, and lies within the compiler's IR.

use std::io::Read;

use memchr::memmem;

use crate::bundle::{self, compressed};
use crate::elf::Elf;
use crate::scan::{holds_units, host_elf, is_for_another_kind_of_host, scan_row};
use crate::{
    FormatError, FormatResult, MAX_EXPANDED_SIZE, Unit, UnitRole, archive, bitcode, bitcode_strings, bytes,
    fatbin, offload_binary,
};

/// Where gcc keeps a source's top-level assembly, which is the form that nvcc gives a fatbin.
const GCC_ASSEMBLY: &[u8] = b".gnu.lto_.asm";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// The GPU code of one such object, taken out of its IR.
pub struct Embedded {
    member: Option<String>,
    offset: u64,
    role: UnitRole,
    row: Vec<u8>,
}

impl Embedded {
    /// Its units. Each has the offset of the object.
    pub fn units(&self) -> FormatResult<Vec<Unit<'_>>> {
        let units = scan_row(&self.row).map_err(|error| error.expanded_from(self.offset))?;
        let placed =
            |unit| Unit { member: self.member.clone(), offset: self.offset, role: self.role, ..unit };
        Ok(units.into_iter().map(placed).collect())
    }
}

pub fn is_host_bitcode(file: &[u8]) -> bool {
    file.starts_with(bitcode::MAGIC)
        && !bitcode::triple(file).is_none_or(|triple| {
            [&b"amdgcn"[..], b"amdgpu", b"nvptx", b"spir"].iter().any(|gpu| triple.starts_with(gpu))
        })
}

/// The code in an object or in an archive's members that [`scan`](crate::scan) cannot see.
pub fn embedded(file: &[u8]) -> FormatResult<Vec<Embedded>> {
    let Some(members) = archive::members(file)? else { return in_object(file) };
    let mut found = Vec::new();
    for member in members {
        let inner =
            in_object(member.bytes.unwrap_or_default()).map_err(|error| error.shifted(member.offset))?;
        let named = |code| Embedded { member: Some(bytes::text(member.name)), offset: member.offset, ..code };
        found.extend(inner.into_iter().map(named));
    }
    Ok(found)
}

fn in_object(object: &[u8]) -> FormatResult<Vec<Embedded>> {
    if is_host_bitcode(object) {
        let strings = bitcode_strings::read(object)
            .map_err(|offset| FormatError::new(offset, "truncated or damaged bitcode"))?;
        let is_unit = |constant: &Vec<u8>| {
            let magics = [fatbin::MAGIC, bundle::MAGIC.as_bytes(), compressed::MAGIC, offload_binary::MAGIC];
            // A program's own text may begin like a bundle, but has no NUL within it.
            magics.iter().any(|magic| constant.starts_with(magic))
                && constant[..constant.len() - 1].contains(&0)
        };
        let rows = strings.constants.into_iter().filter(is_unit);
        let units = rows.map(|row| Embedded { member: None, offset: 0, role: UnitRole::Ordinary, row });
        return Ok(units.chain(in_assembly(&strings.assembly)).collect());
    }
    if is_for_another_kind_of_host(object) {
        return Ok(Vec::new());
    }
    // Under -ffat-lto-objects the code has its section as well.
    match host_elf(object)?.filter(|elf| !elf.sections.iter().any(holds_units)) {
        Some(elf) => Ok(Vec::from_iter(in_assembly(&gccs_assembly(&elf)?))),
        None => Ok(Vec::new()),
    }
}

fn gccs_assembly(elf: &Elf<'_>) -> FormatResult<Vec<u8>> {
    let mut text = Vec::new();
    for section in elf.sections.iter().filter(|section| section.name.starts_with(GCC_ASSEMBLY)) {
        let expanded = match section.data.starts_with(ZSTD_MAGIC) {
            true => zstd::Decoder::new(section.data)
                .and_then(|data| data.take(MAX_EXPANDED_SIZE).read_to_end(&mut text)),
            false => {
                flate2::read::ZlibDecoder::new(section.data).take(MAX_EXPANDED_SIZE).read_to_end(&mut text)
            }
        };
        expanded.map_err(|error| FormatError::new(section.offset, format!("damaged IR of gcc: {error}")))?;
    }
    Ok(text)
}

/// The fatbins that follow the label `fatbinData` as `.quad` directives.
fn in_assembly(text: &[u8]) -> Option<Embedded> {
    let mut row = Vec::new();
    for label in memmem::find_iter(text, b"\nfatbinData:\n") {
        let lines = text[label + 1..].split(|&byte| byte == b'\n').skip(1);
        row.extend(lines.map_while(|line| quads(line.strip_prefix(b".quad ")?)).flatten());
    }
    let role = if memmem::find(text, b".section __nv_relfatbin").is_some() {
        UnitRole::LinkInput
    } else {
        UnitRole::Ordinary
    };
    (!row.is_empty()).then_some(Embedded { member: None, offset: 0, role, row })
}

/// The bytes of `0x1,0x2`.
pub fn quads(numbers: &[u8]) -> Option<Vec<u8>> {
    let parse = |number: &str| u64::from_str_radix(number.trim().strip_prefix("0x")?, 16).ok();
    let numbers = str::from_utf8(numbers).ok()?.split(',').map(parse).collect::<Option<Vec<_>>>()?;
    Some(numbers.into_iter().flat_map(u64::to_le_bytes).collect())
}
