//! Putting the real fat binary into a host object that was compiled with an empty one.

use bstr::ByteSlice;
use fatcc_container::{elf, lto};

const DATA: &[u8] = b"\".quad ";

/// `placeholder` and `real` are C files from fatbinary. `None` unless they differ in nothing but their data.
pub(crate) fn embed(object: &[u8], placeholder: &[u8], real: &[u8]) -> Option<Vec<u8>> {
    if !around_data(placeholder).eq(around_data(real)) {
        return None;
    }
    let section = real.split_once_str("\".section ")?.1.split_str(",").next()?.to_str().ok()?;
    // The user's own code may have put something in that section too.
    if elf::section(object, section).ok()?? != data(placeholder)? {
        return None;
    }
    elf::replace_section(object, section, &data(real)?).ok()?
}

fn around_data(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.lines().filter(|line| !line.starts_with(DATA));
    lines.map(|line| line.split_once_str(" fatbinData[").map_or(line, |(declaration, _length)| declaration))
}

fn data(text: &[u8]) -> Option<Vec<u8>> {
    let lines = text.lines().filter_map(|line| line.strip_prefix(DATA));
    Some(lines.map(|line| lto::quads(line.strip_suffix(b"\\n\"")?)).collect::<Option<Vec<_>>>()?.concat())
}
