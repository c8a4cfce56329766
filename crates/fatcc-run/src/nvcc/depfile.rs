//! The depfile that nvcc writes from the line markers of what it has preprocessed.

use std::collections::HashSet;

use bstr::ByteSlice;

pub(super) struct Rule {
    pub target: Vec<u8>,
    pub has_system_headers: bool,
    pub has_phony_rules: bool,
}

impl Rule {
    /// `None` if a name has an escape, which nvcc treats in ways of its own.
    pub(super) fn write(&self, preprocessed: &[Vec<u8>]) -> Option<Vec<u8>> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        let markers = preprocessed
            .iter()
            .flat_map(|text| text.lines())
            .filter_map(|line| line.strip_prefix(b"# ")?.split_once_str(" \""));
        for (_, marker) in markers {
            let (name, flags) = marker.rsplit_once_str("\"")?;
            let is_source = files.is_empty();
            let is_listed = flags.starts_with(b" 1")
                && (self.has_system_headers || !flags.contains(&b'3'))
                && !name.starts_with(b"<");
            if (is_source || is_listed) && seen.insert(name) {
                files.push(Some(name.replace(" ", "\\ ")).filter(|_| !name.contains(&b'\\'))?);
            }
        }
        let mut text = [&self.target[..], b" : ", &files.join(&b" \\\n    "[..]), b"\n"].concat();
        for header in files.iter().skip(1).filter(|_| self.has_phony_rules) {
            text.extend([b"\n", &header[..], b":\n"].concat());
        }
        Some(text)
    }
}
