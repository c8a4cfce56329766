//! Writing one unit again with fewer images.

use crate::bundle::{self, BundleEntry, LocatedEntry, binary, compressed, text};
use crate::compression::TRIM_LEVEL;
use crate::fatbin::{self, Fatbin};
use crate::{Compression, FormatError, FormatResult, Rope, Unit, UnitFormat, offload_binary};

/// zstd's highest ordinary level, for a bundle that our usual level would make larger.
const BEST_LEVEL: i32 = 19;

/// Whether a unit still lists the entry with this number.
pub(super) fn keeps(unit: &Unit, index: usize) -> bool {
    unit.images.binary_search_by_key(&index, |image| image.index).is_ok()
}

pub(super) fn repack<'a>(unit: &Unit<'a>, compress: Option<Compression>) -> FormatResult<Rope<'a>> {
    match unit.form {
        UnitFormat::Fatbin => repack_fatbin(unit, compress),
        UnitFormat::Bundle if compress.is_some() => {
            let plain = repack_bundle(unit, unit.bytes)?;
            // Version 2 is the one that most HIP runtimes read.
            let version = if plain.len() < u32::MAX.into() { 2 } else { 3 };
            let compressed = bundle::compress(&plain.to_vec(), version, TRIM_LEVEL)?;
            Ok(if (compressed.len() as u64) < plain.len() { compressed.into() } else { plain })
        }
        UnitFormat::Bundle | UnitFormat::TextBundle => repack_bundle(unit, unit.bytes),
        UnitFormat::CompressedBundle(version) => repack_compressed(unit, version),
        UnitFormat::OffloadBinaries => repack_offload_binaries(unit),
        UnitFormat::Bare | UnitFormat::ObjectBundle => Ok(unit.bytes.into()),
    }
}

fn repack_fatbin<'a>(unit: &Unit<'a>, compress: Option<Compression>) -> FormatResult<Rope<'a>> {
    let entries = Fatbin::read(unit.bytes, 0)?.entries;
    if let Some(entry) = entries.iter().find(|entry| entry.is_compound()) {
        if unit.images.len() == entries.len() {
            return Ok(unit.bytes.into());
        }
        return Err(FormatError::new(
            entry.offset,
            "this entry refers to other entries in a way that is not documented",
        ));
    }
    let kept = entries.into_iter().enumerate().filter(|&(index, _)| keeps(unit, index));
    fatbin::write(&kept.map(|(_, entry)| entry).collect::<Vec<_>>(), compress)
}

fn repack_bundle<'a>(unit: &Unit, bytes: &'a [u8]) -> FormatResult<Rope<'a>> {
    let kept = |entries: Vec<LocatedEntry<'a>>| -> Vec<BundleEntry<'a>> {
        let kept = entries
            .into_iter()
            .enumerate()
            .filter(|(index, entry)| bundle::is_host(&entry.id) || keeps(unit, *index));
        kept.map(|(_, entry)| BundleEntry::new(entry.id, entry.bytes)).collect()
    };
    if let Some(bundle) = text::read(bytes)? {
        return Ok(bundle::write_text(&kept(bundle.entries), bundle.comment).into());
    }
    let entries = binary::read(bytes)?.entries;
    let align = entries.iter().map(|entry| alignment_of(entry.offset)).min().unwrap_or(1);
    Ok(binary::lay_out(kept(entries), align))
}

fn repack_compressed<'a>(unit: &Unit<'a>, version: u16) -> FormatResult<Rope<'a>> {
    let old = compressed::expand(unit.bytes)?.bytes;
    let new = repack_bundle(unit, &old)?.to_vec();
    if new == old {
        return Ok(unit.bytes.into());
    }
    let compressed = bundle::compress(&new, version, TRIM_LEVEL)?;
    Ok(if compressed.len() <= unit.bytes.len() {
        compressed
    } else {
        bundle::compress(&new, version, BEST_LEVEL)?
    }
    .into())
}

fn repack_offload_binaries<'a>(unit: &Unit<'a>) -> FormatResult<Rope<'a>> {
    let (mut row, mut first) = (Rope::default(), 0);
    for binary in offload_binary::read_row(unit.bytes)? {
        let count = binary.images.len();
        match (first..first + count).filter(|&index| keeps(unit, index)).count() {
            0 => {}
            kept if kept == count => row.push(&unit.bytes[binary.range]),
            _ => {
                return Err(FormatError::new(
                    binary.range.start as u64,
                    "an offload binary of several images cannot be split",
                ));
            }
        }
        first += count;
    }
    Ok(row)
}

/// No unit needs more alignment than a bundle's page.
pub(super) const MAX_ALIGN: u64 = 4096;

/// The largest power of two that divides an offset, up to [`MAX_ALIGN`].
pub(super) fn alignment_of(offset: u64) -> u64 {
    1 << (offset | MAX_ALIGN).trailing_zeros()
}
