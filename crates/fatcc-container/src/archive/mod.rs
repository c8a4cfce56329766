//! Static libraries, in GNU's and BSD's forms, and thin ones.

mod write;

use memchr::memmem;
pub use write::{NewMember, write};

use crate::bytes::{slice, until_nul};
use crate::{FormatError, FormatResult};

const MAGIC: &[u8] = b"!<arch>\n";
const THIN_MAGIC: &[u8] = b"!<thin>\n";
const HEADER_SIZE: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member<'a> {
    /// Its name; in a thin archive, its path from the archive's folder.
    pub name: &'a [u8],
    /// Its contents, which a thin archive does not hold.
    pub bytes: Option<&'a [u8]>,
    /// Where its contents start in the archive, or would start.
    pub offset: u64,
}

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(THIN_MAGIC)
}

/// Whether these bytes open like an archive that only names its files.
pub fn is_thin(bytes: &[u8]) -> bool {
    bytes.starts_with(THIN_MAGIC)
}

/// The files of an archive, or `None` if this is no archive. The index of symbols is not a file.
pub fn members(archive: &[u8]) -> FormatResult<Option<Vec<Member<'_>>>> {
    if !is_archive(archive) {
        return Ok(None);
    }
    let thin = is_thin(archive);
    let (mut members, mut long_names) = (Vec::new(), &[][..]);
    let mut position = MAGIC.len() as u64;
    while position < archive.len() as u64 {
        let header = slice(archive, position, HEADER_SIZE as u64, "the header of an archive's member")?;
        let damaged = || FormatError::new(position, "the header of an archive's member is damaged");
        let size = decimal(&header[48..58]).filter(|_| header.ends_with(b"`\n")).ok_or_else(damaged)?;
        let name = header[..16].trim_ascii_end();
        let offset = position + HEADER_SIZE as u64;
        let stored = !thin || matches!(name, b"/" | b"//" | b"/SYM64/");
        let bytes = stored.then(|| slice(archive, offset, size, "an archive's member")).transpose()?;
        match name {
            b"/" | b"/SYM64/" => {}
            b"//" => long_names = bytes.unwrap_or_default(),
            [b'/', ..] if thin && name.contains(&b':') => {
                return Err(FormatError::new(
                    position,
                    "this thin archive points into another archive; name that one instead",
                ));
            }
            _ => members.push(Member { name, bytes, offset }.named(long_names).ok_or_else(damaged)?),
        }
        position = (offset + if stored { size } else { 0 }).next_multiple_of(2);
    }
    members.retain(|member| !member.name.starts_with(b"__.SYMDEF"));
    Ok(Some(members))
}

impl<'a> Member<'a> {
    /// Replaces the name in the header by the one that it stands for.
    fn named(self, long_names: &'a [u8]) -> Option<Self> {
        if let Some(length) = self.name.strip_prefix(b"#1/") {
            let length = decimal(length)?;
            let (name, bytes) = self.bytes?.split_at_checked(length as usize)?;
            Some(Self { name: until_nul(name), bytes: Some(bytes), offset: self.offset + length })
        } else if let Some(start) = self.name.strip_prefix(b"/") {
            // GNU ar may leave a short name's closing slash at the end of the field.
            let rest = long_names.get(decimal(start.strip_suffix(b"/").unwrap_or(start))? as usize..)?;
            Some(Self { name: &rest[..memmem::find(rest, b"/\n")?], ..self })
        } else {
            Some(Self { name: self.name.strip_suffix(b"/").unwrap_or(self.name), ..self })
        }
    }
}

fn decimal(field: &[u8]) -> Option<u64> {
    str::from_utf8(field).ok()?.trim_end().parse().ok()
}
