//! Folders whose place must not matter: toolchains, and checkouts under a prefix map.

use std::path::PathBuf;

use bstr::ByteSlice;

use crate::bytes_of;

/// Turns paths below some folders into a form that is the same on every machine, and back.
#[derive(Clone, Debug, Default)]
pub struct Roots {
    /// A marker that no path can hold, and its folder. The longest folder comes first.
    roots: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Roots {
    /// Roots from their names and folders.
    pub fn new(named: &[(String, PathBuf)]) -> Self {
        let root = |(name, folder): &(String, PathBuf)| {
            (format!("\0{name}\0").into_bytes(), bytes_of(folder).trim_end_with(|end| end == '/').to_vec())
        };
        let mut roots: Vec<_> = named.iter().map(root).filter(|(_, folder)| !folder.is_empty()).collect();
        roots.sort_by_key(|(_, folder)| std::cmp::Reverse(folder.len()));
        Self { roots }
    }

    /// `text` with a marker for each root that it names.
    pub fn hide(&self, text: &[u8]) -> Vec<u8> {
        self.roots.iter().fold(text.to_vec(), |text, (marker, folder)| {
            if text.len() < folder.len() {
                return text;
            }
            let mut hidden = Vec::new();
            let mut copied = 0;
            for start in text.find_iter(folder) {
                // /src is no root of /src2.
                if text.get(start + folder.len()).is_none_or(|next| b"/=".contains(next)) {
                    hidden.extend([&text[copied..start], marker].concat());
                    copied = start + folder.len();
                }
            }
            if copied == 0 { text } else { [&hidden, &text[copied..]].concat() }
        })
    }

    /// `text` with this machine's folder for each marker.
    pub fn reveal(&self, text: &[u8]) -> Vec<u8> {
        let mut revealed = Vec::with_capacity(text.len() + 64);
        let mut rest = text;
        while let Some(start) = rest.find_byte(0) {
            let root = self.roots.iter().find(|(marker, _)| rest[start..].starts_with(marker));
            let (skipped, shown) = root.map_or((1, &[0][..]), |(marker, folder)| (marker.len(), folder));
            revealed.extend_from_slice(&rest[..start]);
            revealed.extend_from_slice(shown);
            rest = &rest[start + skipped..];
        }
        revealed.extend_from_slice(rest);
        revealed
    }

    /// The roots that an output names, and which it is therefore tied to, each as its marker and folder.
    pub fn named_in(&self, output: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        self.roots.iter().filter(|(_, folder)| output.contains_str(folder)).cloned().collect()
    }

    /// Every root, for an output that cannot be searched.
    pub fn all(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        self.roots.clone()
    }

    /// Whether each of these roots is in the same place here.
    pub fn agree_with(&self, ties: &[(Vec<u8>, Vec<u8>)]) -> bool {
        ties.iter().all(|tie| self.roots.contains(tie))
    }
}
