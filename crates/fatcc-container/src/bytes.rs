//! Checked reads and plain writes of little-endian data.

use crate::{FormatError, FormatResult};

/// The `size` bytes at `offset`, which an error calls `what`.
pub(crate) fn slice<'a>(bytes: &'a [u8], offset: u64, size: u64, what: &str) -> FormatResult<&'a [u8]> {
    let length = bytes.len() as u64;
    match offset.checked_add(size) {
        Some(end) if end <= length => Ok(&bytes[offset as usize..end as usize]),
        _ if offset > length => {
            Err(FormatError::new(length, format!("truncated or damaged: {what} starts beyond the end")))
        }
        _ => {
            let left = length - offset;
            Err(FormatError::new(
                offset,
                format!("truncated or damaged: {what} needs {size} bytes, but {left} remain"),
            ))
        }
    }
}

/// The bytes before the first NUL, or all of them.
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// The NUL-terminated string at `offset`, if there is one.
pub(crate) fn c_string(bytes: &[u8], offset: u64) -> Option<&[u8]> {
    let rest = bytes.get(usize::try_from(offset).ok()?..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}

/// Bytes as text, with a replacement character for whatever is not UTF-8.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The first position from `position` on that does not hold a zero.
pub(crate) fn skip_zeros(bytes: &[u8], position: usize) -> usize {
    position + bytes[position..].iter().take_while(|&&byte| byte == 0).count()
}

/// A structure whose length has been checked, so that its fields can be read without more checks.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn at(bytes: &'a [u8], offset: u64, size: u64, what: &str) -> FormatResult<Self> {
        slice(bytes, offset, size, what).map(Self)
    }

    pub fn array<const N: usize>(self, field: usize) -> [u8; N] {
        *self.0[field..].first_chunk().expect("a field within its record")
    }

    pub fn u16(self, field: usize) -> u16 {
        u16::from_le_bytes(self.array(field))
    }

    pub fn u32(self, field: usize) -> u32 {
        u32::from_le_bytes(self.array(field))
    }

    pub fn u64(self, field: usize) -> u64 {
        u64::from_le_bytes(self.array(field))
    }
}

pub(crate) fn put<const N: usize>(record: &mut [u8], field: usize, value: [u8; N]) {
    record[field..field + N].copy_from_slice(&value);
}

/// Appends 64-bit numbers.
pub(crate) fn push_words(output: &mut Vec<u8>, words: impl IntoIterator<Item = usize>) {
    output.extend(words.into_iter().flat_map(|word| (word as u64).to_le_bytes()));
}

/// Appends zeros up to a multiple of `align`, where 0 means 1.
pub(crate) fn pad(output: &mut Vec<u8>, align: u64) {
    output.resize(output.len().next_multiple_of(align.max(1) as usize), 0);
}
