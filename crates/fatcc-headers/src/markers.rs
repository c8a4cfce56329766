//! The lines by which preprocessed text says where it came from.

use bstr::ByteSlice;

/// `# 12 "name" 1 3`, or `#line 12 "name"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineMarker<'a> {
    /// The number of the next line.
    pub line: usize,
    /// With the escapes of a C string.
    pub name: &'a [u8],
    /// Where that begins in the marker.
    pub name_offset: usize,
    /// Whether an include has ended.
    pub returns: bool,
    pub is_system: bool,
}

impl<'a> LineMarker<'a> {
    /// `None` if the line is no marker.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (line, quoted) =
            text.strip_prefix(b"#line ").or(text.strip_prefix(b"# "))?.split_once_str(" \"")?;
        let (name, flags) = quoted.rsplit_once_str("\"")?;
        let (line, name_offset) = (line.to_str().ok()?.parse().ok()?, text.len() - quoted.len());
        Some(Self {
            line,
            name,
            name_offset,
            returns: flags.contains(&b'2'),
            is_system: flags.contains(&b'3'),
        })
    }

    pub fn all_in(text: &'a [u8]) -> impl Iterator<Item = Self> {
        text.lines().filter_map(Self::parse)
    }

    /// Whether it names a file, and not `<built-in>` or the like.
    pub fn is_file(&self) -> bool {
        !self.name.starts_with(b"<")
    }

    /// The name without its escapes. clang has octal for all that is not printable ASCII.
    pub fn path(&self) -> Vec<u8> {
        let (mut plain, mut name) = (Vec::new(), self.name);
        loop {
            let (byte, length) = match *name {
                [] => return plain,
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                    ((a & 3) << 6 | (b & 7) << 3 | c & 7, 4)
                }
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', byte, ..] => (byte, 2),
                [byte, ..] => (byte, 1),
            };
            plain.push(byte);
            name = &name[length..];
        }
    }
}
