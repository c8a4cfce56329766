//! The messages of a preamble and of the compile after it, as one plain compile would have worded them.

use std::path::Path;

use bstr::ByteSlice;
use fatcc_cache::bytes_of;
use fatcc_exec::without_color;

use super::doubt::Doubt;
use super::names::{PREAMBLE, Renamed};
use super::prefix::Prefix;

const INCLUDED: &str = "In file included from ";

pub(super) struct Wording<'a> {
    pub prefix: &'a Prefix,
    pub renamed: &'a [Renamed],
    /// What the compiler printed while it built the preamble.
    pub early: &'a [u8],
}

impl Wording<'_> {
    pub(super) fn as_if_plain(&self, late: &[u8]) -> Result<Vec<u8>, Doubt> {
        let (mut text, mut includes, mut last_includes) = (Vec::new(), Vec::new(), Vec::new());
        for (mut is_first_late, part) in [(false, self.early), (true, late)] {
            for line in part.lines_with_terminator() {
                if let Some(origin) = self.origin_of(line) {
                    // Anything above it is where the compiler thinks that it loaded the preamble.
                    includes = origin;
                    continue;
                }
                if without_color(line).starts_with(INCLUDED.as_bytes()) {
                    includes.extend(self.with_plain_names(line));
                    continue;
                }
                // clang does not repeat the includes that led to the message before.
                let repeats = std::mem::take(&mut is_first_late) && without_color(&includes) == last_includes;
                if !includes.is_empty() || line.contains_str("note: ") {
                    last_includes = without_color(&includes);
                }
                if !repeats {
                    text.extend(&includes);
                }
                includes.clear();
                text.extend(self.with_plain_names(line));
            }
        }
        if text.contains_str(PREAMBLE) { Err(Doubt::MessagePointsIntoIt) } else { Ok(text) }
    }

    /// If a line says that a header was included by the preamble, the lines that say where it really is.
    fn origin_of(&self, line: &[u8]) -> Option<Vec<u8>> {
        let (color, place) = line.split_once_str(INCLUDED)?;
        let (_, position) = place.split_once_str(&format!("{PREAMBLE}:"))?;
        let number: usize = position.split_once_str(":")?.0.to_str().ok()?.parse().ok()?;
        let mut lines = color.to_vec();
        for (file, line) in &self.prefix.lines.get(number.checked_sub(1)?)?.origin {
            lines.extend([INCLUDED.as_bytes(), bytes_of(file), format!(":{line}:\n").as_bytes()].concat());
        }
        Some(lines)
    }

    fn with_plain_names(&self, line: &[u8]) -> Vec<u8> {
        let as_place = |path: &Path| [bytes_of(path), b":"].concat();
        let mut line = line.to_vec();
        for Renamed { precompiled, plain } in self.renamed {
            line = line.replace(as_place(precompiled), as_place(plain));
        }
        line
    }
}
