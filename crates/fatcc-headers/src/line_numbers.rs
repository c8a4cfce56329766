//! Preprocessed text that stays the same when its lines move.

use bstr::ByteSlice;

use crate::LineMarker;
use crate::generated::{end_of_open_raw_string, opens_comment};

/// They give code the number of a line.
const LINE_READERS: [&str; 3] = ["__builtin_LINE", "__builtin_source_location", "__LINE__"];

/// The text with all its code on line 2 of its file. `None` if that could change what it means.
///
/// cicc takes a marker of line 1 for the start of a header, where it warns of less. So each marker stays, and none of line 1 is added.
pub fn without_line_numbers(text: &[u8]) -> Option<Vec<u8>> {
    if LINE_READERS.iter().any(|name| text.contains_str(name)) {
        return None;
    }
    let (mut renumbered, mut stay) = (Vec::with_capacity(3 * text.len()), None);
    for line in text.lines().filter(|line| !line.trim_ascii().is_empty()) {
        if let Some(marker) = LineMarker::parse(line) {
            let (name, flags) = line[marker.name_offset..].split_at(marker.name.len() + 1);
            let is_include = marker.returns || flags.starts_with(b" 1");
            renumbered
                .extend([format!("# {} \"", marker.line.min(2)).as_bytes(), name, flags, b"\n"].concat());
            stay = Some([b"# 2 \"", name, &flags[if is_include { 2 } else { 0 }..], b"\n"].concat());
        } else if line.ends_with(b"\\") || opens_comment(line) || end_of_open_raw_string(line).is_some() {
            return None;
        } else {
            renumbered.extend([stay.as_deref()?, line, b"\n"].concat());
        }
    }
    Some(renumbered)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renumbered(text: &str) -> Option<String> {
        without_line_numbers(text.as_bytes()).map(|text| String::from_utf8(text).unwrap())
    }

    #[test]
    fn files_and_their_kinds_stay() {
        let text = "# 4 \"a\"\n\n x\n# 1 \"h\" 1 3 4\ny\n# 90 \"h\" 3 4\nz\n# 7 \"a\" 2\nw";
        let (own, system) = ("# 2 \"a\"\n", "# 2 \"h\" 3 4\n");
        let expected =
            format!("{own}{own} x\n# 1 \"h\" 1 3 4\n{system}y\n{system}{system}z\n# 2 \"a\" 2\n{own}w\n");
        assert_eq!(renumbered(text), Some(expected));
    }

    #[test]
    fn a_text_whose_lines_have_meaning_is_left() {
        for code in ["__builtin_LINE()", "R\"(\n\n)\"", "a\\\nb", "/*\n# 3 \"h\" 3\n*/"] {
            assert_eq!(renumbered(&format!("# 1 \"a\"\n{code}\n")), None, "{code}");
        }
        assert_eq!(renumbered("no marker"), None);
    }
}
