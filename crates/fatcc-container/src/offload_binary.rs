//! LLVM's offload binaries, which lie back to back in `.llvm.offloading`.

use std::ops::Range;

use crate::bytes::{Fields, c_string, pad, push_words, skip_zeros, slice};
use crate::string_table::StringTable;
use crate::{FormatError, FormatResult};

pub const MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];

const HEADER_SIZE: usize = 32;
const ENTRY_SIZE: usize = 40;

pub mod image_kind {
    pub const OBJECT: u16 = 1;
    pub const BITCODE: u16 = 2;
    pub const CUBIN: u16 = 3;
}

pub mod offload_kind {
    pub const OPENMP: u16 = 1;
    pub const CUDA: u16 = 2;
    pub const HIP: u16 = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffloadImage<'a> {
    /// One of [`image_kind`].
    pub image_kind: u16,
    /// One of [`offload_kind`].
    pub offload_kind: u16,
    /// Such as `nvptx64-nvidia-cuda`.
    pub triple: &'a str,
    /// Such as `sm_90` or `gfx90a:xnack+`.
    pub arch: &'a str,
    pub bytes: &'a [u8],
}

pub(crate) struct OffloadBinary<'a> {
    /// Where it lies in the row.
    pub range: Range<usize>,
    /// Version 1 holds exactly one.
    pub images: Vec<LocatedImage<'a>>,
}

/// An image with the offset of its code.
type LocatedImage<'a> = (u64, OffloadImage<'a>);

/// A binary of version 1 for each image, back to back.
pub fn write(images: &[OffloadImage]) -> Vec<u8> {
    let mut output = Vec::new();
    for image in images {
        let pairs = [("arch", image.arch), ("triple", image.triple)];
        let texts = pairs.into_iter().flat_map(|(key, value)| [key.as_bytes(), value.as_bytes()]);
        let strings = StringTable::new(texts.clone());
        let map_offset = HEADER_SIZE + ENTRY_SIZE;
        let strings_offset = map_offset + 16 * pairs.len();
        let image_offset = (strings_offset + strings.bytes.len()).next_multiple_of(8);
        let size = (image_offset + image.bytes.len()).next_multiple_of(8);

        output.extend([MAGIC, &1_u32.to_le_bytes()].concat());
        push_words(&mut output, [size, HEADER_SIZE, ENTRY_SIZE]);
        output.extend([image.image_kind, image.offload_kind, 0, 0].map(u16::to_le_bytes).as_flattened());
        push_words(&mut output, [map_offset, pairs.len(), image_offset, image.bytes.len()]);
        push_words(&mut output, texts.map(|text| strings_offset + strings.offset(text)));
        for part in [&strings.bytes, image.bytes] {
            output.extend_from_slice(part);
            pad(&mut output, 8);
        }
    }
    output
}

pub fn read(bytes: &[u8]) -> FormatResult<Vec<OffloadImage<'_>>> {
    Ok(read_row(bytes)?.into_iter().flat_map(|binary| binary.images).map(|(_, image)| image).collect())
}

pub(crate) fn read_row(row: &[u8]) -> FormatResult<Vec<OffloadBinary<'_>>> {
    let (mut binaries, mut position) = (Vec::new(), skip_zeros(row, 0));
    while position < row.len() {
        let binary = read_at(row, position)?;
        position = skip_zeros(row, binary.range.end);
        binaries.push(binary);
    }
    Ok(binaries)
}

pub(crate) fn read_at(row: &[u8], position: usize) -> FormatResult<OffloadBinary<'_>> {
    let (size, mut images) = read_one(&row[position..]).map_err(|error| error.shifted(position as u64))?;
    images.iter_mut().for_each(|(offset, _)| *offset += position as u64);
    Ok(OffloadBinary { range: position..position + size, images })
}

fn read_one(bytes: &[u8]) -> FormatResult<(usize, Vec<LocatedImage<'_>>)> {
    let header = Fields::at(bytes, 0, HEADER_SIZE as u64, "an offload binary's header")?;
    if !bytes.starts_with(MAGIC) || header.u64(8) < HEADER_SIZE as u64 {
        return Err(FormatError::new(0, "an offload binary should start here, but none does"));
    }
    let (count, pair_size) = match header.u32(4) {
        1 => (1, 16),
        2 => (header.u64(24), 24),
        other => {
            return Err(FormatError::new(4, format!("offload binaries have versions 1 and 2, not {other}")));
        }
    };
    let bytes = slice(bytes, 0, header.u64(8), "an offload binary")?;
    let entries =
        slice(bytes, header.u64(16), count.saturating_mul(ENTRY_SIZE as u64), "an offload binary's table")?;
    let images = entries.chunks_exact(ENTRY_SIZE).map(|entry| read_entry(bytes, Fields(entry), pair_size));
    Ok((bytes.len(), images.collect::<FormatResult<_>>()?))
}

fn read_entry<'a>(binary: &'a [u8], entry: Fields, pair_size: usize) -> FormatResult<LocatedImage<'a>> {
    let bytes = slice(binary, entry.u64(24), entry.u64(32), "an offload binary's image")?;
    let mut image =
        OffloadImage { image_kind: entry.u16(0), offload_kind: entry.u16(2), triple: "", arch: "", bytes };
    let map = slice(binary, entry.u64(8), entry.u64(16).saturating_mul(pair_size as u64), "a string map")?;
    let string = |offset| {
        let text = c_string(binary, offset).and_then(|bytes| str::from_utf8(bytes).ok());
        text.ok_or_else(|| FormatError::new(entry.u64(8), "a string of an offload binary is damaged"))
    };
    for pair in map.chunks_exact(pair_size).map(Fields) {
        match string(pair.u64(0))? {
            "triple" => image.triple = string(pair.u64(8))?,
            "arch" => image.arch = string(pair.u64(8))?,
            _ => {}
        }
    }
    Ok((entry.u64(24), image))
}
