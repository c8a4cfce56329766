//! String tables as LLVM lays them out.

use std::collections::HashMap;

/// A NUL, then the strings, where one that ends another is stored only as that one's tail.
pub(crate) struct StringTable<'a> {
    pub bytes: Vec<u8>,
    offsets: HashMap<&'a [u8], usize>,
}

impl<'a> StringTable<'a> {
    pub fn new(strings: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut strings: Vec<_> = strings.into_iter().filter(|string| !string.is_empty()).collect();
        strings.sort_unstable_by(|a, b| b.iter().rev().cmp(a.iter().rev()));
        let mut table = Self { bytes: vec![0], offsets: HashMap::from([(&[][..], 0)]) };
        let mut previous: &[u8] = &[];
        for string in strings {
            if !previous.ends_with(string) {
                table.bytes.extend(string);
                table.bytes.push(0);
                previous = string;
            }
            table.offsets.insert(string, table.bytes.len() - 1 - string.len());
        }
        table
    }

    pub fn offset(&self, string: &[u8]) -> usize {
        self.offsets[string]
    }
}
