//! The depfile that nvcc writes from the line markers of what it has preprocessed.

use std::collections::HashSet;

use bstr::ByteSlice;
use fatcc_headers::LineMarker;

pub(crate) struct NvccRule {
    pub target: Vec<u8>,
    pub has_system_headers: bool,
    pub has_phony_rules: bool,
}

impl NvccRule {
    /// `None` if a name has an escape, which nvcc treats in ways of its own.
    pub(crate) fn write(&self, preprocessed: &[Vec<u8>]) -> Option<Vec<u8>> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        // nvcc goes by the line alone, so `#line 1` adds a file too.
        for marker in preprocessed.iter().flat_map(|text| LineMarker::all_in(text)) {
            let is_source = files.is_empty();
            let is_listed = marker.line == 1
                && marker.is_file()
                && !marker.name.ends_with(b"//")
                && (self.has_system_headers || !marker.is_system);
            if (is_source || is_listed) && seen.insert(marker.name) {
                files.push(Some(marker.name.replace(" ", "\\ ")).filter(|_| !marker.name.contains(&b'\\'))?);
            }
        }
        let mut text = [&self.target[..], b" : ", &files.join(&b" \\\n    "[..]), b"\n"].concat();
        for header in files.iter().skip(1).filter(|_| self.has_phony_rules) {
            text.extend([b"\n", &header[..], b":\n"].concat());
        }
        Some(text)
    }
}
