//! Small changes to a large file, applied as it is copied.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Rope;

pub struct Patches<'a> {
    file: &'a [u8],
    by_offset: BTreeMap<u64, Vec<u8>>,
}

impl<'a> Patches<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { file, by_offset: BTreeMap::new() }
    }

    pub fn set(&mut self, offset: u64, bytes: impl Into<Vec<u8>>) {
        self.by_offset.insert(offset, bytes.into());
    }

    pub fn set_word(&mut self, offset: u64, word: u64) {
        self.set(offset, word.to_le_bytes());
    }

    /// A part of the file, with the patches that start in it. Patches never change its length.
    pub fn copy(&self, range: Range<u64>) -> Rope<'a> {
        let (mut rope, mut position) = (Rope::default(), range.start);
        for (&offset, patch) in self.by_offset.range(range.clone()) {
            if position <= offset && offset + patch.len() as u64 <= range.end {
                rope.push(&self.file[position as usize..offset as usize]);
                rope.push(patch.clone());
                position = offset + patch.len() as u64;
            }
        }
        rope.push(&self.file[position as usize..range.end as usize]);
        rope
    }
}
