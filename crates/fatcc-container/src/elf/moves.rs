//! Where the parts of a section have gone, so that what refers to them can follow.

use std::ops::Range;

/// The old and new place of each part, in ascending order, as offsets in the section.
#[derive(Default)]
pub struct Moves(Vec<(Range<u64>, Range<u64>)>);

impl Moves {
    pub fn push(&mut self, old: Range<u64>, new: Range<u64>) {
        self.0.push((old, new));
    }

    /// The new place of the start of a part, or of either end of them all.
    pub fn start(&self, offset: u64) -> Option<u64> {
        match self.0.binary_search_by_key(&offset, |(old, _)| old.start) {
            Ok(index) => Some(self.0[index].1.start),
            Err(_) if offset == 0 => Some(0),
            Err(_) => self.0.last().filter(|(old, _)| old.end == offset).map(|(_, new)| new.end),
        }
    }

    /// The new offset and size of a symbol that covers whole parts, and perhaps padding after them.
    pub fn span(&self, offset: u64, size: u64) -> Option<(u64, u64)> {
        let start = self.start(offset)?;
        if size == 0 {
            return Some((start, 0));
        }
        let end = offset.checked_add(size)?;
        let (old, new) = self.0[..self.0.partition_point(|(old, _)| old.start < end)].last()?;
        (old.end <= end).then(|| (start, new.end.saturating_sub(start)))
    }
}
