//! Writing a file again with fewer images.
//!
//! ```
//! use fatcc_container::bundle::{BundleEntry, write_binary};
//! use fatcc_container::{scan, trim};
//!
//! let entry = |gpu| BundleEntry::new(format!("hipv4-amdgcn-amd-amdhsa--{gpu}"), b"code".as_slice());
//! let file = write_binary(&[entry("gfx906"), entry("gfx1030")], 4096);
//!
//! let mut units = scan(&file)?;
//! units[0].images.retain(|image| image.name == "gfx1030");
//! let trimmed = trim::rewrite(&file, &units, None)?.to_vec();
//! trim::verify(&file, &units, &trimmed)?;
//! assert_eq!(trimmed, write_binary(&[entry("gfx1030")], 4096));
//! # Ok::<(), fatcc_container::FormatError>(())
//! ```

mod repack;
mod verify;

use std::ops::Range;

use repack::{MAX_ALIGN, alignment_of};
pub use verify::{verify, verify_units};

use crate::archive::{self, NewMember};
use crate::bundle::object::entry_of;
use crate::bundle::{self};
use crate::elf::shrink::{Shrunk, shrink};
use crate::elf::{self, Editor, Elf, Moves, Section};
use crate::scan::{holds_units, host_elf};
use crate::{Compression, FormatError, FormatResult, Rope, Unit, UnitFormat};

/// The file with only those images that its units still list.
///
/// `units` are all that [`scan`](crate::scan) found in `file`, in order. With `compress`, the entries
/// of fatbins are compressed by that method, and binary bundles by zstd.
pub fn rewrite<'a>(
    file: &'a [u8],
    units: &[Unit<'a>],
    compress: Option<Compression>,
) -> FormatResult<Rope<'a>> {
    Holder { bytes: file, base: 0, units, compress }.rewrite()
}

/// A file, a member or a section, with the units that lie in it.
#[derive(Clone, Copy)]
struct Holder<'u, 'a> {
    bytes: &'a [u8],
    /// Where it starts in the file that the units' offsets count from.
    base: u64,
    units: &'u [Unit<'a>],
    compress: Option<Compression>,
}

impl<'a> Holder<'_, 'a> {
    fn inner(self, offset: u64, bytes: &'a [u8]) -> Self {
        let base = self.base + offset;
        let count_before = |position| self.units.partition_point(|unit| unit.offset < position);
        let units =
            self.units.get(count_before(base)..count_before(base + bytes.len() as u64)).unwrap_or_default();
        Self { bytes, base, units, ..self }
    }

    fn range_of(self, unit: &Unit) -> Range<u64> {
        unit.offset - self.base..unit.offset - self.base + unit.size
    }

    fn rewrite(self) -> FormatResult<Rope<'a>> {
        if self.units.is_empty() {
            Ok(self.bytes.into())
        } else if let Some(members) = archive::members(self.bytes)? {
            let members = members.into_iter().filter_map(|member| Some((member, member.bytes?)));
            let mut copies = NewMember::copies(self.bytes, members.clone());
            for (copy, (member, bytes)) in copies.iter_mut().zip(members) {
                copy.contents = self
                    .inner(member.offset, bytes)
                    .rewrite()
                    .map_err(|error| error.shifted(member.offset))?;
            }
            archive::write(copies)
        } else {
            match host_elf(self.bytes)? {
                Some(elf) if elf.is_relocatable() => self.rewrite_object(&elf),
                Some(elf) => self.rewrite_linked(&elf),
                None => Ok(self.rewrite_row(MAX_ALIGN, |_| true)?.0),
            }
        }
    }

    /// The sections that hold units, in the order of the file, each with its number.
    fn rows<'e>(self, elf: &'e Elf<'a>) -> Vec<(usize, &'e Section<'a>, Self)> {
        let sections = elf
            .sections
            .iter()
            .enumerate()
            .filter(|(_, section)| holds_units(section) && !section.data.is_empty());
        let mut rows: Vec<_> = sections
            .map(|(index, section)| (index, section, self.inner(section.offset, section.data)))
            .collect();
        rows.retain(|(_, _, row)| !row.units.is_empty());
        rows.sort_by_key(|(_, section, _)| section.offset);
        rows
    }

    fn rewrite_object(self, elf: &Elf<'a>) -> FormatResult<Rope<'a>> {
        let mut editor = Editor::new(elf)?;
        for (index, section, row) in self.rows(elf) {
            let (contents, moves) =
                row.rewrite_row(section.align, |_| true).map_err(|error| error.shifted(section.offset))?;
            editor.replace(index, contents.to_vec().into(), &moves)?;
        }
        let Some(unit) = self.units.iter().find(|unit| unit.form == UnitFormat::ObjectBundle) else {
            return editor.write_like_assembler().map(Rope::from);
        };
        let is_image = |section: &Section| entry_of(section).is_some_and(|entry| !bundle::is_host(&entry.id));
        editor.remove(|index, section| is_image(section) && !repack::keeps(unit, index));
        editor.write_like_objcopy().map(Rope::from)
    }

    fn rewrite_linked(self, elf: &Elf<'a>) -> FormatResult<Rope<'a>> {
        if self.units.iter().any(|unit| unit.form == UnitFormat::ObjectBundle) {
            return Err(FormatError::new(
                0,
                "this linked file still has the sections of a bundle, which cannot be trimmed",
            ));
        }
        let wrappers = elf::wrappers(elf)?;
        let ranges: Vec<_> = self.units.iter().map(|unit| self.range_of(unit)).collect();
        let movable =
            elf::movable_units(elf, &wrappers, &ranges, |index| self.units[index].is_empty() == Ok(true))?;
        let mut shrunk = Vec::new();
        for (index, section, row) in self.rows(elf) {
            let may_move = |offset| movable.contains(&(section.offset + offset));
            let (contents, moves) =
                row.rewrite_row(section.align, may_move).map_err(|error| error.shifted(section.offset))?;
            if contents.len() > section.size {
                return Err(FormatError::new(
                    section.offset,
                    "the trimmed code is larger than the section that must hold it",
                ));
            }
            shrunk.push(Shrunk { index, contents, moves });
        }
        shrink(elf, &wrappers, shrunk)
    }

    /// Repacks a row of units and closes it up. Each unit stays as aligned as it was, up to `align`.
    fn rewrite_row(self, align: u64, may_move: impl Fn(u64) -> bool) -> FormatResult<(Rope<'a>, Moves)> {
        let (mut row, mut moves) = (Rope::default(), Moves::default());
        for unit in self.units {
            let old = self.range_of(unit);
            let needs = if unit.form == UnitFormat::Fatbin { 8 } else { MAX_ALIGN };
            let start = match may_move(old.start) {
                true => row.len().next_multiple_of(alignment_of(old.start).min(align).clamp(1, needs)),
                false if row.len() <= old.start => old.start,
                false => {
                    return Err(FormatError::new(
                        old.start,
                        "this unit cannot move, and those before it have grown",
                    ));
                }
            };
            row.pad_to(start);
            row.append(repack::repack(unit, self.compress).map_err(|error| error.shifted(old.start))?);
            moves.push(old, start..row.len());
        }
        Ok((row, moves))
    }
}
