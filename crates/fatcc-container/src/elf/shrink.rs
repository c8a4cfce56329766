//! Making a linked file smaller without linking it again.
//!
//! Code refers to code and data by distances that can no longer be found, so every address must
//! stay as it is. A section that has shrunk leaves a gap in memory: its segment is split in two
//! around the gap, and whole pages of the gap are cut out of the file.
//!
//! Each split needs one more program header. The table of them grows where it is, because old
//! kernels and `strip` expect it there. The notes and dynamic tables in its way move into a gap.
//!
//! ```text
//! before   | headers | notes | code | GPU code . . . . . . . . . . | unwind tables | data |
//! memory   | headers    |    | code | GPU code | notes |  (gap)    | unwind tables | data |
//! file     | headers    |    | code | GPU code | notes | unwind tables | data |
//! ```

use std::ops::Range;

use super::Moves;
use super::patches::Patches;
use super::read::*;
use super::segment::{PT_LOAD, PT_PHDR, SEGMENT_HEADER_SIZE, Segment, check_mapping, segments};
use super::wrappers::Wrapper;
use crate::bytes::{Fields, text};
use crate::{FormatError, FormatResult, Rope};

const MIN_PAGE_SIZE: u64 = 4096;

/// `DT_HASH`, `DT_STRTAB`, `DT_SYMTAB` and `DT_GNU_HASH`.
const TABLE_TAGS: [u64; 4] = [4, 5, 6, 0x6fff_fef5];

/// New contents for a section, no longer than the old.
pub struct Shrunk<'a> {
    pub index: usize,
    pub contents: Rope<'a>,
    pub moves: Moves,
}

struct FreedSpace {
    range: Range<u64>,
    /// How much of it leaves the file.
    cut: u64,
}

/// The sections that make way for more program headers.
struct Eviction<'a> {
    contents: Rope<'a>,
    /// The offset that they move to, at the start of a gap.
    to: u64,
}

struct Shrinker<'e, 'a> {
    elf: &'e Elf<'a>,
    sections: Vec<Section<'a>>,
    segments: Vec<Segment>,
    patches: Patches<'a>,
    /// Cuts are multiples of this, so that every segment stays aligned.
    page: u64,
}

/// The file with these sections, given in the order of the file, replaced.
pub fn shrink<'a>(elf: &Elf<'a>, wrappers: &[Wrapper], shrunk: Vec<Shrunk<'a>>) -> FormatResult<Rope<'a>> {
    check_mapping(elf)?;
    let segments = segments(elf)?;
    let loads = segments.iter().filter(|segment| segment.kind == PT_LOAD);
    let page = loads.map(|segment| segment.align).fold(MIN_PAGE_SIZE, u64::max);
    let mut shrinker =
        Shrinker { elf, sections: elf.sections.clone(), segments, patches: Patches::new(elf.bytes), page };

    let mut gaps = Vec::new();
    for section in &shrunk {
        shrinker.check_alone(section.index)?;
        shrinker.follow_moves(section, wrappers)?;
        let old = elf.sections[section.index].range();
        shrinker.sections[section.index].size = section.contents.len();
        gaps.push(shrinker.gap(old.start + section.contents.len()..old.end));
    }
    let eviction = shrinker.make_room_for_headers(&mut gaps)?;
    shrinker.write_headers(&gaps)?;

    let (mut output, mut position) = (Rope::default(), 0);
    for (section, gap) in shrunk.into_iter().zip(&gaps) {
        let start = elf.sections[section.index].offset;
        output.append(shrinker.patches.copy(position..start));
        let base = output.len();
        output.append(section.contents);
        if let Some(eviction) =
            eviction.as_ref().filter(|eviction| (start..gap.range.end).contains(&eviction.to))
        {
            output.pad_to(base + (eviction.to - start));
            output.append(eviction.contents.clone());
        }
        output.pad_to(base + (gap.range.end - start) - gap.cut);
        position = gap.range.end;
    }
    output.append(shrinker.patches.copy(position..elf.bytes.len() as u64));
    Ok(output)
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl<'a> Shrinker<'_, 'a> {
    fn gap(&self, range: Range<u64>) -> FreedSpace {
        FreedSpace { cut: (range.end - range.start) / self.page * self.page, range }
    }

    fn header_table(&self) -> Range<u64> {
        let start = self.elf.header.u64(field::PHOFF);
        start..start + u64::from(self.elf.header.u16(field::PHNUM)) * SEGMENT_HEADER_SIZE
    }

    fn section_table(&self) -> Range<u64> {
        let start = self.elf.header.u64(field::SHOFF);
        start..start + (self.sections.len() * SECTION_HEADER_SIZE) as u64
    }

    /// Refuses a section that shares its bytes with anything but the one segment that loads it.
    fn check_alone(&self, index: usize) -> FormatResult<()> {
        let section = &self.elf.sections[index];
        let range = section.range();
        let tables = [0..HEADER_SIZE as u64, self.header_table(), self.section_table()];
        let sharers =
            self.elf.sections.iter().map(Section::range).chain(tables).filter(|other| overlap(other, &range));
        let segments = self.segments.iter().filter(|segment| overlap(&segment.range(), &range));
        if sharers.count() > 1 || segments.count() != usize::from(section.is_loaded()) {
            let name = text(section.name);
            return Err(FormatError::new(
                range.start,
                format!("{name} overlaps another section or a special segment"),
            ));
        }
        Ok(())
    }

    /// Calls `edit` with each symbol and the offset of its entry, in both symbol tables.
    fn edit_symbols(
        &mut self,
        mut edit: impl FnMut(&mut Patches, RawSymbol, u64) -> FormatResult<()>,
    ) -> FormatResult<()> {
        for table in [SHT_SYMTAB, SHT_DYNSYM].into_iter().filter_map(|kind| self.elf.index_of_kind(kind)) {
            let entries = (self.elf.sections[table].offset..).step_by(SYMBOL_SIZE);
            for (symbol, entry) in self.elf.symbols(table)?.into_iter().zip(entries) {
                edit(&mut self.patches, symbol, entry)?;
            }
        }
        Ok(())
    }

    /// Points wrappers and symbols at the new places of a section's units.
    fn follow_moves(&mut self, shrunk: &Shrunk, wrappers: &[Wrapper]) -> FormatResult<()> {
        let section = &self.elf.sections[shrunk.index];
        let stranded =
            |offset| FormatError::new(offset, format!("this refers to the middle of {}", text(section.name)));
        let address = |offset: u64| section.address.wrapping_add(offset);
        for wrapper in wrappers.iter().filter(|wrapper| section.range().contains(&wrapper.unit)) {
            let follow =
                |offset| shrunk.moves.start(offset).map(address).ok_or_else(|| stranded(wrapper.pointer));
            let (old, new) = (address(wrapper.unit - section.offset), follow(wrapper.unit - section.offset)?);
            // Where a relocation sets the pointer, only some linkers store it as well.
            if Fields::at(self.elf.bytes, wrapper.pointer, 8, "a wrapper")?.u64(0) == old {
                self.patches.set_word(wrapper.pointer, new);
            }
            if let Some(relocation) = wrapper.relocation {
                let base =
                    relocation.symbol.map_or(Ok(0), |value| follow(value.wrapping_sub(section.address)))?;
                self.patches.set_word(relocation.addend, new.wrapping_sub(base));
            }
        }
        self.edit_symbols(|patches, symbol, entry| {
            if symbol.section == Some(shrunk.index) {
                let span = shrunk.moves.span(symbol.value.wrapping_sub(section.address), symbol.size);
                let (offset, size) = span.ok_or_else(|| stranded(entry))?;
                patches.set_word(entry + 8, address(offset));
                patches.set_word(entry + 16, size);
            }
            Ok(())
        })
    }

    fn loader_of(&self, range: &Range<u64>) -> Option<Segment> {
        self.segments.iter().find(|segment| segment.loads(range)).copied()
    }

    /// Frees the bytes after the program headers, at the cost of the start of the largest gap.
    fn make_room_for_headers(&mut self, gaps: &mut [FreedSpace]) -> FormatResult<Option<Eviction<'a>>> {
        let mut splits: Vec<&mut FreedSpace> =
            gaps.iter_mut().filter(|gap| gap.cut != 0 && self.loader_of(&gap.range).is_some()).collect();
        let table = self.header_table();
        let needed = table.end..table.end + splits.len() as u64 * SEGMENT_HEADER_SIZE;
        let Some(gap) = splits.iter_mut().max_by_key(|gap| gap.cut) else { return Ok(None) };
        let no_room = |why: String| {
            FormatError::new(table.end, format!("there is no room for another program header: {why}"))
        };
        let home =
            self.loader_of(&(table.start..needed.end)).filter(|_| !overlap(&needed, &self.section_table()));
        let home = home.ok_or_else(|| no_room("their segment ends here".to_owned()))?;
        let Some(range) = self.whatever_overlaps(needed) else { return Ok(None) };
        if range.start < table.end || !home.loads(&range) || overlap(&range, &self.section_table()) {
            return Err(no_room("what follows them overlaps the headers or is not loaded".to_owned()));
        }

        let evicted: Vec<usize> = (0..self.sections.len())
            .filter(|&index| overlap(&self.elf.sections[index].range(), &range))
            .collect();
        let mut align = 8;
        for section in evicted.iter().map(|&index| &self.elf.sections[index]) {
            let is_table =
                matches!(section.kind, SHT_NOTE | SHT_HASH | SHT_GNU_HASH | SHT_DYNSYM | SHT_STRTAB);
            if !(is_table || section.name == b".interp") || section.align > MIN_PAGE_SIZE {
                return Err(no_room(format!("{} cannot move", text(section.name))));
            }
            align = align.max(section.align);
        }
        let to = gap.range.start.next_multiple_of(align) + range.start % align;
        let rest = to + (range.end - range.start)..gap.range.end;
        let Some(loader) = self.loader_of(&gap.range).filter(|_| rest.start + self.page <= rest.end) else {
            // The move would use up the saving, so the file keeps its size.
            splits.into_iter().for_each(|gap| gap.cut = 0);
            return Ok(None);
        };
        **gap = self.gap(rest);
        self.evict(&evicted, &range, to, loader.address_of(to).wrapping_sub(home.address_of(range.start)))?;
        Ok(Some(Eviction { contents: self.patches.copy(range), to }))
    }

    /// The part of the file that holds every section and special segment that overlaps `needed`,
    /// and all that overlaps those in turn.
    fn whatever_overlaps(&self, needed: Range<u64>) -> Option<Range<u64>> {
        let special = self.segments.iter().filter(|segment| segment.kind != PT_LOAD).map(Segment::range);
        let mut parts: Vec<Range<u64>> =
            self.elf.sections.iter().map(Section::range).chain(special).collect();
        parts.retain(|part| !part.is_empty());
        parts.sort_by_key(|part| part.start);
        parts.dedup_by(|next, merged| {
            let joins = next.start < merged.end;
            merged.end = if joins { merged.end.max(next.end) } else { merged.end };
            joins
        });
        parts.into_iter().filter(|part| overlap(part, &needed)).reduce(|first, last| first.start..last.end)
    }

    /// Records that the sections in `range` now start at offset `to`, and `distance` further on in memory.
    fn evict(&mut self, evicted: &[usize], range: &Range<u64>, to: u64, distance: u64) -> FormatResult<()> {
        for &index in evicted {
            let section = &mut self.sections[index];
            section.offset = to + (section.offset - range.start);
            section.address = section.address.wrapping_add(distance);
        }
        for segment in self
            .segments
            .iter_mut()
            .filter(|segment| segment.kind != PT_LOAD && overlap(&segment.range(), range))
        {
            segment.offset = to + (segment.offset - range.start);
            segment.address = segment.address.wrapping_add(distance);
            segment.physical_address = segment.physical_address.wrapping_add(distance);
        }
        let elf = self.elf;
        for dynamic in elf.sections.iter().filter(|section| section.kind == SHT_DYNAMIC) {
            for (entry, offset) in
                dynamic.data.chunks_exact(16).map(Fields).zip((dynamic.offset..).step_by(16))
            {
                if TABLE_TAGS.contains(&entry.u64(0))
                    && evicted.iter().any(|&index| elf.sections[index].holds(entry.u64(8)))
                {
                    self.patches.set_word(offset + 8, entry.u64(8).wrapping_add(distance));
                }
            }
        }
        // Linkers also assign symbols such as `__ehdr_start` to the first section, though they lie before it.
        self.edit_symbols(|patches, symbol, entry| {
            if symbol
                .section
                .is_some_and(|index| evicted.contains(&index) && elf.sections[index].holds(symbol.value))
            {
                patches.set_word(entry + 8, symbol.value.wrapping_add(distance));
            }
            Ok(())
        })
    }

    /// Splits segments around the gaps, and gives everything its offset in the smaller file.
    fn write_headers(&mut self, gaps: &[FreedSpace]) -> FormatResult<()> {
        for gap in gaps.iter().filter(|gap| gap.cut != 0) {
            if let Some(index) = self.segments.iter().position(|segment| segment.loads(&gap.range)) {
                let halves = self.segments[index].split(&gap.range);
                self.segments.splice(index..=index, halves.into_iter().filter(|half| half.memory_size != 0));
            }
        }
        let shift = |offset: u64| {
            offset - gaps.iter().filter(|gap| gap.range.end <= offset).map(|gap| gap.cut).sum::<u64>()
        };
        let (headers, sections) = (self.header_table().start, self.section_table().start);
        let count = u16::try_from(self.segments.len())
            .map_err(|_| FormatError::new(headers, "too many program headers"))?;
        for segment in &mut self.segments {
            segment.offset = shift(segment.offset);
            if segment.kind == PT_PHDR {
                segment.file_size = u64::from(count) * SEGMENT_HEADER_SIZE;
                segment.memory_size = segment.file_size;
            }
        }
        self.sections.iter_mut().for_each(|section| section.offset = shift(section.offset));
        self.patches
            .set(headers, self.segments.iter().flat_map(|segment| segment.to_bytes()).collect::<Vec<u8>>());
        self.patches
            .set(sections, self.sections.iter().flat_map(|section| section.to_bytes()).collect::<Vec<u8>>());
        self.patches.set(field::PHNUM as u64, count.to_le_bytes());
        self.patches.set_word(field::PHOFF as u64, shift(headers));
        self.patches.set_word(field::SHOFF as u64, shift(sections));
        Ok(())
    }
}
