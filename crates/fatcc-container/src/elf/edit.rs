//! Changing, adding and removing the sections of a relocatable object.

use std::borrow::Cow;

use super::Moves;
use super::read::*;
use crate::bytes::{Fields, pad, put, text};
use crate::string_table::StringTable;
use crate::{FormatError, FormatResult};

/// More padding than any real object has; it bounds what a damaged alignment can cost.
const MAX_PADDING: u64 = 1 << 28;

/// An object's sections on their way to a new file.
pub struct Editor<'a> {
    elf: &'a Elf<'a>,
    /// The symbol table's index and entries, as they were read.
    symbols: Option<(usize, Vec<RawSymbol<'a>>)>,
    parts: Vec<FilePart<'a>>,
}

struct FilePart<'a> {
    header: Section<'a>,
    contents: Cow<'a, [u8]>,
    removed: bool,
}

impl<'a> Editor<'a> {
    pub fn new(elf: &'a Elf<'a>) -> FormatResult<Self> {
        if !elf.is_relocatable() || elf.header.u16(field::PHNUM) != 0 || elf.names == 0 {
            return Err(FormatError::new(field::TYPE as u64, "not a relocatable object"));
        }
        let table = elf.index_of_kind(SHT_SYMTAB);
        let symbols = table.map(|table| Ok((table, elf.symbols(table)?))).transpose()?;
        let part = |&header: &Section<'a>| FilePart { header, contents: header.data.into(), removed: false };
        Ok(Self { elf, symbols, parts: elf.sections.iter().map(part).collect() })
    }

    /// Gives a section new contents. Symbols and relocations follow `moves`; one that cannot is an error.
    pub fn replace(&mut self, index: usize, contents: Cow<'a, [u8]>, moves: &Moves) -> FormatResult<()> {
        let section = &self.elf.sections[index];
        let refuse = |why: &str| {
            FormatError::new(section.offset, format!("cannot resize {}: {why}", text(section.name)))
        };
        let relocates =
            |other: &Section| matches!(other.kind, SHT_RELA | SHT_REL) && other.info as usize == index;
        if !section.has_contents() || matches!(section.kind, SHT_SYMTAB | SHT_SYMTAB_SHNDX | SHT_RELA) {
            return Err(refuse("it is not a section of plain data"));
        } else if self.elf.sections.iter().any(relocates) {
            return Err(refuse("its contents are relocated"));
        }
        self.parts[index].contents = contents;
        let Some((table, symbols)) = &self.symbols else { return Ok(()) };
        let stranded = || refuse("something refers to the middle of it");
        let follow = |offset: u64| moves.start(offset).ok_or_else(stranded);
        let inside = |symbol: &RawSymbol| symbol.section == Some(index);
        for (number, symbol) in symbols.iter().enumerate().filter(|(_, symbol)| inside(symbol)) {
            let (start, size) = moves.span(symbol.value, symbol.size).ok_or_else(stranded)?;
            let record = &mut self.parts[*table].contents.to_mut()[number * SYMBOL_SIZE..];
            put(record, 8, start.to_le_bytes());
            put(record, 16, size.to_le_bytes());
        }
        for part in self.parts.iter_mut().filter(|part| part.header.kind == SHT_RELA) {
            for (number, relocation) in part.header.relocations().enumerate() {
                let Some(symbol) = symbols.get(relocation.symbol).filter(|symbol| inside(symbol)) else {
                    continue;
                };
                let addend =
                    follow(symbol.value.wrapping_add(relocation.addend))?.wrapping_sub(follow(symbol.value)?);
                put(part.contents.to_mut(), number * RELA_SIZE + 16, addend.to_le_bytes());
            }
        }
        Ok(())
    }

    /// Appends a section that a final link drops.
    pub fn add_excluded(&mut self, name: &'a [u8], contents: &'a [u8]) {
        let header = Section {
            name,
            kind: SHT_PROGBITS,
            flags: SHF_EXCLUDE,
            offset: u64::MAX,
            align: 1,
            ..Section::default()
        };
        self.parts.push(FilePart { header, contents: contents.into(), removed: false });
    }

    /// Removes the data sections that `unwanted` picks. Their symbols become absolute, so that no
    /// symbol changes its number.
    pub fn remove(&mut self, unwanted: impl Fn(usize, &Section) -> bool) {
        for (index, part) in self.parts.iter_mut().enumerate().skip(1) {
            part.removed |= part.header.kind == SHT_PROGBITS && unwanted(index, &part.header);
        }
    }

    /// The object as LLVM's assembler lays it out. No section may have been added or removed.
    pub fn write_like_assembler(self) -> FormatResult<Vec<u8>> {
        // An empty section precedes one with contents at the same offset, whatever their numbers.
        let position = |section: &Section| (section.offset, !section.data.is_empty());
        // The assembler places a debug section before it decides to compress it.
        let align = |section: &Section| match section.data.get(..24) {
            Some(header) if section.flags & SHF_COMPRESSED != 0 => Fields(header).u64(16),
            _ => section.align,
        };
        let names = self.elf.names;
        self.write(names, position, align)
    }

    /// The object as `llvm-objcopy` lays it out, with string tables made anew.
    pub fn write_like_objcopy(mut self) -> FormatResult<Vec<u8>> {
        self.rebuild_string_tables()?;
        let names = self.drop_removed();
        self.write(names, |section| (section.offset, false), |section| section.align)
    }

    fn rebuild_string_tables(&mut self) -> FormatResult<()> {
        let (table, symbols) =
            self.symbols.as_ref().map_or((0, &[][..]), |(table, symbols)| (*table, symbols));
        let section_names = self.elf.names;
        let symbol_names =
            if symbols.is_empty() { section_names } else { self.parts[table].header.link as usize };
        if [section_names, symbol_names].iter().any(|&index| self.parts[index].header.kind != SHT_STRTAB) {
            return Err(FormatError::new(
                self.elf.header.u64(field::SHOFF),
                "names are kept outside a string table",
            ));
        }
        for index in [section_names, symbol_names] {
            let sections = self.parts.iter().filter(|part| index == section_names && !part.removed);
            let symbols = if index == symbol_names { symbols } else { &[] };
            let names = sections.map(|part| part.header.name).chain(symbols.iter().map(|symbol| symbol.name));
            let strings = StringTable::new(names);
            for part in self.parts.iter_mut().filter(|part| index == section_names && !part.removed) {
                part.header.name_offset = strings.offset(part.header.name) as u32;
            }
            for (number, symbol) in symbols.iter().enumerate() {
                let offset = strings.offset(symbol.name) as u32;
                put(self.parts[table].contents.to_mut(), number * SYMBOL_SIZE, offset.to_le_bytes());
            }
            self.parts[index].contents = strings.bytes.into();
        }
        Ok(())
    }

    /// Drops the removed sections and renumbers the rest. Returns the new number of the section names.
    fn drop_removed(&mut self) -> usize {
        let mut kept = 0..;
        let numbers: Vec<Option<u32>> =
            self.parts.iter().map(|part| if part.removed { None } else { kept.next() }).collect();
        let renumber = |old: u32| numbers.get(old as usize).copied().flatten();
        if let Some((table, symbols)) = &self.symbols {
            let extended = self.elf.extended_indices(*table);
            for (number, symbol) in symbols.iter().enumerate() {
                let Some(old) = symbol.section else { continue };
                let (part, new) = (&mut self.parts[*table], renumber(old as u32));
                match (new, extended.filter(|_| symbol.stored_section == SHN_XINDEX)) {
                    (Some(new), Some(index)) => {
                        put(self.parts[index].contents.to_mut(), number * 4, new.to_le_bytes())
                    }
                    _ => {
                        let new = new.map_or(SHN_ABS, |new| new as u16);
                        put(part.contents.to_mut(), number * SYMBOL_SIZE + 6, new.to_le_bytes());
                    }
                }
            }
        }
        self.parts.retain(|part| !part.removed);
        for FilePart { header, contents, .. } in &mut self.parts {
            header.link = renumber(header.link).unwrap_or(0);
            if matches!(header.kind, SHT_RELA | SHT_REL) || header.flags & SHF_INFO_LINK != 0 {
                header.info = renumber(header.info).unwrap_or(0);
            }
            if header.kind == SHT_GROUP {
                for member in contents.to_mut().as_chunks_mut().0.iter_mut().skip(1) {
                    *member = renumber(u32::from_le_bytes(*member)).unwrap_or(0).to_le_bytes();
                }
            }
        }
        renumber(self.elf.names as u32).unwrap_or(0) as usize
    }

    fn write(
        mut self,
        names: usize,
        position: impl Fn(&Section) -> (u64, bool),
        align: impl Fn(&Section) -> u64,
    ) -> FormatResult<Vec<u8>> {
        self.check_sizes(&align)?;
        let count = self.parts.len();
        let mut order: Vec<usize> = (1..count).collect();
        order.sort_by_key(|&index| position(&self.parts[index].header));
        let mut output = self.elf.header.0.to_vec();
        for index in order {
            let FilePart { header, contents, .. } = &mut self.parts[index];
            pad(&mut output, align(header));
            header.offset = output.len() as u64;
            if header.has_contents() {
                header.size = contents.len() as u64;
                output.extend_from_slice(contents);
            }
        }
        pad(&mut output, 8);

        let short = |number: usize| u16::try_from(number).ok().filter(|&number| number < SHN_LORESERVE);
        let null = &mut self.parts[0].header;
        null.size = short(count).map_or(count as u64, |_| 0);
        null.link = short(names).map_or(names as u32, |_| 0);
        let table = output.len() as u64;
        put(&mut output, field::SHOFF, table.to_le_bytes());
        put(&mut output, field::SHNUM, short(count).unwrap_or(0).to_le_bytes());
        put(&mut output, field::SHSTRNDX, short(names).unwrap_or(SHN_XINDEX).to_le_bytes());
        output.extend(self.parts.iter().flat_map(|part| part.header.to_bytes()));
        Ok(output)
    }

    /// Refuses an object that would swell when its sections are laid end to end.
    fn check_sizes(&self, align: impl Fn(&Section) -> u64) -> FormatResult<()> {
        let table = self.elf.header.u64(field::SHOFF);
        let sections = || self.elf.sections.iter();
        if sections().map(align).fold(0, u64::saturating_add) > MAX_PADDING {
            Err(FormatError::new(table, "the sections ask for an absurd alignment"))
        } else if sections().map(|section| section.data.len()).sum::<usize>() > self.elf.bytes.len() {
            Err(FormatError::new(table, "sections overlap"))
        } else {
            Ok(())
        }
    }
}
