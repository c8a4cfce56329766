//! Checking a trimmed file by reading it as a loader and a runtime would.

use crate::elf::read::{SHT_DYNAMIC, SHT_DYNSYM, SHT_RELA, SHT_SYMTAB};
use crate::elf::{self, Elf};
use crate::scan::{holds_units, host_elf};
use crate::{FormatError, FormatResult, Unit, bytes, scan};

/// Checks that `trimmed` holds exactly the images that `units` list. If it is a linked file, also
/// checks that it can be mapped, that the rest of the program is as it was in `original`, and that
/// each wrapper leads to the unit that it led to before.
pub fn verify(original: &[u8], units: &[Unit], trimmed: &[u8]) -> FormatResult<()> {
    let found = scan(trimmed)?;
    verify_units(units, &found)?;
    if !units.is_empty()
        && let (Some(old), Some(new)) = (host_elf(original)?, host_elf(trimmed)?)
    {
        if wrapped_units(&old, units)? != wrapped_units(&new, &found)? {
            return Err(FormatError::new(0, "a wrapper no longer leads to its unit"));
        } else if !old.is_relocatable() {
            elf::check_mapping(&new)?;
            verify_program(&old, &new)?;
        }
    }
    Ok(())
}

/// Checks that two lists of units have the same images, byte for byte.
pub fn verify_units(expected: &[Unit], found: &[Unit]) -> FormatResult<()> {
    if expected.len() != found.len() {
        return Err(FormatError::new(
            0,
            format!("there are {} units in place of {}", found.len(), expected.len()),
        ));
    }
    for (old, new) in expected.iter().zip(found) {
        let differs = || FormatError::new(new.offset, "this unit does not hold the images that it should");
        if old.images.len() != new.images.len() || old.role != new.role {
            return Err(differs());
        }
        let (old_contents, new_contents) = (old.open()?, new.open()?);
        for (a, b) in old.images.iter().zip(&new.images) {
            let same_label = (&a.name, a.kind, a.code()) == (&b.name, b.kind, b.code());
            if !same_label || (a.is_readable() && old_contents.bytes(a)? != new_contents.bytes(b)?) {
                return Err(differs());
            }
        }
    }
    Ok(())
}

/// For each wrapper, the number of the unit that it leads to.
fn wrapped_units(elf: &Elf, units: &[Unit]) -> FormatResult<Vec<Option<usize>>> {
    let number = |offset| units.binary_search_by_key(&offset, |unit| unit.offset).ok();
    Ok(elf::wrappers(elf)?.iter().map(|wrapper| number(wrapper.unit)).collect())
}

fn verify_program(old: &Elf, new: &Elf) -> FormatResult<()> {
    for (a, b) in old.sections.iter().zip(&new.sections).filter(|(a, _)| !holds_units(a)) {
        let holds_addresses =
            matches!(a.kind, SHT_DYNAMIC | SHT_DYNSYM | SHT_RELA | SHT_SYMTAB) || elf::holds_wrappers(a);
        if a.size != b.size || !(holds_addresses || a.data == b.data) {
            return Err(FormatError::new(b.offset, format!("{} has changed", bytes::text(a.name))));
        }
    }
    Ok(())
}
