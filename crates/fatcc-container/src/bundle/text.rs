//! The text form: each entry between two comment lines.

use memchr::memmem;

use super::{BundleEntry, LocatedEntry};
use crate::bytes::text;
use crate::{FormatError, FormatResult};

const COMMENTS: [&str; 3] = ["//", "#", ";"];

pub(crate) struct Text<'a> {
    pub comment: &'static str,
    pub entries: Vec<LocatedEntry<'a>>,
}

fn marker(comment: &str, edge: &str) -> String {
    format!("\n{comment} {}__{edge}__ ", super::MAGIC)
}

/// How the comments of a text bundle open, if `bytes` start one.
pub(crate) fn comment_of(bytes: &[u8]) -> Option<&'static str> {
    COMMENTS.into_iter().find(|comment| bytes.starts_with(marker(comment, "START").as_bytes()))
}

/// Reads a text bundle, or gives `None` if `bytes` do not open like one.
pub(crate) fn read(bytes: &[u8]) -> FormatResult<Option<Text<'_>>> {
    let Some(comment) = comment_of(bytes) else { return Ok(None) };
    let (start, end) = (marker(comment, "START"), marker(comment, "END"));
    let find = |from: usize, needle: &[u8]| Some(from + memmem::find(&bytes[from..], needle)?);
    let (mut entries, mut position) = (Vec::new(), 0);
    while let Some(opening) = find(position, start.as_bytes()) {
        let unfinished =
            || FormatError::new(opening as u64, "truncated or damaged: a text bundle's entry has no end");
        let id_end = find(opening + start.len(), b"\n").ok_or_else(unfinished)?;
        let id = &bytes[opening + start.len()..id_end];
        let closing = [end.as_bytes(), id, b"\n"].concat();
        let contents_end = find(id_end + 1, &closing).ok_or_else(unfinished)?;
        entries.push(LocatedEntry {
            id: text(id),
            offset: id_end as u64 + 1,
            bytes: &bytes[id_end + 1..contents_end],
        });
        position = contents_end + closing.len();
    }
    Ok(Some(Text { comment, entries }))
}

/// A text bundle for a language whose comments open with `comment`: `//`, `#` or `;`.
pub fn write_text(entries: &[BundleEntry], comment: &str) -> Vec<u8> {
    let mut output = Vec::new();
    for entry in entries {
        output.extend(format!("{}{}\n", marker(comment, "START"), entry.id).bytes());
        output.extend_from_slice(&entry.bytes);
        output.extend(format!("{}{}\n", marker(comment, "END"), entry.id).bytes());
    }
    output
}
