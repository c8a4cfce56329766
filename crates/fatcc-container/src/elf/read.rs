//! The tables of an ELF file.
//!
//! The layouts and constants are the `object` crate's. Its readers are not used, because their errors do not
//! say where in the file the damage lies, and ours must.

use std::ops::Range;

use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::{LittleEndian as LE, Pod};

use crate::bytes::{Fields, c_string, put, slice};
use crate::{FormatError, FormatResult};

pub const MAGIC: &[u8] = b"\x7fELF";

pub const ET_REL: u16 = elf::ET_REL.0;
pub const ET_EXEC: u16 = elf::ET_EXEC.0;

pub const EM_X86_64: u16 = elf::EM_X86_64.0;
pub const EM_CUDA: u16 = elf::EM_CUDA.0;
pub const EM_AMDGPU: u16 = elf::EM_AMDGPU.0;

pub const SHT_NULL: u32 = elf::SHT_NULL.0;
pub const SHT_PROGBITS: u32 = elf::SHT_PROGBITS.0;
pub const SHT_SYMTAB: u32 = elf::SHT_SYMTAB.0;
pub const SHT_STRTAB: u32 = elf::SHT_STRTAB.0;
pub const SHT_RELA: u32 = elf::SHT_RELA.0;
pub const SHT_HASH: u32 = elf::SHT_HASH.0;
pub const SHT_DYNAMIC: u32 = elf::SHT_DYNAMIC.0;
pub const SHT_NOTE: u32 = elf::SHT_NOTE.0;
pub const SHT_NOBITS: u32 = elf::SHT_NOBITS.0;
pub const SHT_REL: u32 = elf::SHT_REL.0;
pub const SHT_DYNSYM: u32 = elf::SHT_DYNSYM.0;
pub const SHT_GROUP: u32 = elf::SHT_GROUP.0;
pub const SHT_SYMTAB_SHNDX: u32 = elf::SHT_SYMTAB_SHNDX.0;
pub const SHT_RELR: u32 = elf::SHT_RELR.0;
pub const SHT_GNU_HASH: u32 = elf::SHT_GNU_HASH.0;
pub const SHT_LOPROC: u32 = elf::SHT_LOPROC;

pub const SHF_WRITE: u64 = elf::SHF_WRITE.0;
pub const SHF_ALLOC: u64 = elf::SHF_ALLOC.0;
pub const SHF_EXECINSTR: u64 = elf::SHF_EXECINSTR.0;
pub const SHF_INFO_LINK: u64 = elf::SHF_INFO_LINK.0;
pub const SHF_COMPRESSED: u64 = elf::SHF_COMPRESSED.0;
pub const SHF_EXCLUDE: u64 = elf::SHF_EXCLUDE.0;

pub const SHN_LORESERVE: u16 = elf::SHN_LORESERVE;
pub const SHN_ABS: u16 = elf::SHN_ABS.0;
pub const SHN_XINDEX: u16 = elf::SHN_XINDEX.0;

pub const STB_LOCAL: u8 = elf::STB_LOCAL.0;
pub const STB_WEAK: u8 = elf::STB_WEAK.0;

pub const HEADER_SIZE: usize = size_of::<FileHeader64<LE>>();
pub const SECTION_HEADER_SIZE: usize = size_of::<SectionHeader64<LE>>();
pub const SYMBOL_SIZE: usize = size_of::<Sym64<LE>>();
pub const RELA_SIZE: usize = size_of::<Rela64<LE>>();

/// Where the fields of the file header lie.
pub mod field {
    use std::mem::offset_of;

    use object::LittleEndian as LE;
    use object::elf::{FileHeader64, Ident};

    pub const ABI_VERSION: usize = offset_of!(Ident, abi_version);
    pub const TYPE: usize = offset_of!(FileHeader64<LE>, e_type);
    pub const MACHINE: usize = offset_of!(FileHeader64<LE>, e_machine);
    pub const PHOFF: usize = offset_of!(FileHeader64<LE>, e_phoff);
    pub const SHOFF: usize = offset_of!(FileHeader64<LE>, e_shoff);
    pub const FLAGS: usize = offset_of!(FileHeader64<LE>, e_flags);
    pub const PHENTSIZE: usize = offset_of!(FileHeader64<LE>, e_phentsize);
    pub const PHNUM: usize = offset_of!(FileHeader64<LE>, e_phnum);
    pub const SHENTSIZE: usize = offset_of!(FileHeader64<LE>, e_shentsize);
    pub const SHNUM: usize = offset_of!(FileHeader64<LE>, e_shnum);
    pub const SHSTRNDX: usize = offset_of!(FileHeader64<LE>, e_shstrndx);
}

/// The whole entries of a table.
pub fn entries<T: Pod>(table: &[u8]) -> &[T] {
    object::slice_from_bytes(table, table.len() / size_of::<T>()).map_or(&[], |(entries, _)| entries)
}

/// A file whose sections are known to lie within it.
pub struct Elf<'a> {
    pub bytes: &'a [u8],
    pub header: Fields<'a>,
    pub sections: Vec<Section<'a>>,
    /// The index of the section that holds the sections' names.
    pub names: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Section<'a> {
    pub name: &'a [u8],
    /// Empty if the section takes no room in the file.
    pub data: &'a [u8],
    pub name_offset: u32,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entry_size: u64,
}

#[derive(Clone, Copy)]
pub struct RawSymbol<'a> {
    pub name: &'a [u8],
    pub info: u8,
    pub other: u8,
    /// `st_shndx` as stored, which may be a reserved value.
    pub stored_section: u16,
    /// The index of the section that defines it, if one does.
    pub section: Option<usize>,
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    /// What it changes: an address, or in an object an offset in the relocated section.
    pub place: u64,
    pub kind: u32,
    pub symbol: usize,
    pub addend: u64,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> FormatResult<Self> {
        if !bytes.starts_with(MAGIC) {
            return Err(FormatError::new(0, "not an ELF file"));
        }
        let header = Fields::at(bytes, 0, HEADER_SIZE as u64, "the ELF header")?;
        if header.array(4) != [2, 1] {
            return Err(FormatError::new(4, "only 64-bit little-endian ELF files are supported"));
        }
        let mut elf = Self { bytes, header, sections: Vec::new(), names: 0 };
        if header.u64(field::SHOFF) != 0 {
            elf.read_sections()?;
        }
        Ok(elf)
    }

    fn read_sections(&mut self) -> FormatResult<()> {
        let (start, entry_size) = (self.header.u64(field::SHOFF), SECTION_HEADER_SIZE as u64);
        if u64::from(self.header.u16(field::SHENTSIZE)) != entry_size {
            return Err(FormatError::new(field::SHENTSIZE as u64, "the size of a section header is not 64"));
        }
        // Numbers too large for the file header are kept in the null section.
        let first = entries(slice(self.bytes, start, entry_size, "the section table")?).first();
        let first = first.map(Section::parse).unwrap_or_default();
        let count = match self.header.u16(field::SHNUM) {
            0 => first.size,
            count => count.into(),
        };
        self.names = match self.header.u16(field::SHSTRNDX) {
            SHN_XINDEX => first.link as usize,
            index => index.into(),
        };
        let table = slice(self.bytes, start, count.saturating_mul(entry_size), "the section table")?;
        self.sections = entries(table).iter().map(Section::parse).collect();
        // A relocatable cubin has its own section types for memory that takes no room in the file.
        let cubin = self.machine() == EM_CUDA;
        let is_gpu_memory =
            |section: &Section| cubin && section.kind >= SHT_LOPROC && section.flags & SHF_WRITE != 0;
        for section in
            self.sections.iter_mut().filter(|section| section.has_contents() && !is_gpu_memory(section))
        {
            section.data = slice(self.bytes, section.offset, section.size, "a section")?;
        }
        let missing =
            || FormatError::new(field::SHSTRNDX as u64, "the table of section names does not exist");
        let names = self.sections.get(self.names).ok_or_else(missing)?.data;
        for (index, section) in self.sections.iter_mut().enumerate().skip(1).filter(|_| !names.is_empty()) {
            let outside =
                || FormatError::new(start + index as u64 * entry_size, "a section's name is out of range");
            section.name = c_string(names, section.name_offset.into()).ok_or_else(outside)?;
        }
        Ok(())
    }

    pub fn is_relocatable(&self) -> bool {
        self.header.u16(field::TYPE) == ET_REL
    }

    pub fn machine(&self) -> u16 {
        self.header.u16(field::MACHINE)
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.index_of(name).map(|index| &self.sections[index])
    }

    /// Where in the file the byte at an address lies.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let section = self.sections.iter().find(|section| section.is_loaded() && section.holds(address))?;
        Some(section.offset + (address - section.address))
    }

    pub fn symbols_of(&self, relocations: &Section) -> FormatResult<Vec<RawSymbol<'a>>> {
        match self.linked(relocations)?.kind {
            SHT_SYMTAB | SHT_DYNSYM => self.symbols(relocations.link as usize),
            _ => Ok(Vec::new()),
        }
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.sections.iter().position(|section| section.name == name.as_bytes())
    }

    pub fn index_of_kind(&self, kind: u32) -> Option<usize> {
        self.sections.iter().position(|section| section.kind == kind)
    }

    /// The section that another one names in `sh_link`.
    pub fn linked(&self, section: &Section) -> FormatResult<&Section<'a>> {
        let missing = || FormatError::new(section.offset, "this section links to one that does not exist");
        self.sections.get(section.link as usize).ok_or_else(missing)
    }

    /// The section that holds those section indices of a symbol table that need more than 16 bits.
    pub fn extended_indices(&self, table: usize) -> Option<usize> {
        self.sections.iter().position(|other| other.kind == SHT_SYMTAB_SHNDX && other.link as usize == table)
    }

    /// Every entry of the symbol table that is section number `table`.
    pub fn symbols(&self, table: usize) -> FormatResult<Vec<RawSymbol<'a>>> {
        let section = &self.sections[table];
        let names = self.linked(section)?.data;
        let extended = self.extended_indices(table).map_or(&[][..], |index| self.sections[index].data);
        let parse = |(index, entry): (usize, &Sym64<LE>)| {
            let damaged = |cause| FormatError::new(section.offset + (index * SYMBOL_SIZE) as u64, cause);
            let name = c_string(names, entry.st_name.get(LE).into())
                .ok_or_else(|| damaged("a symbol's name is out of range"))?;
            let stored_section = entry.st_shndx.get(LE).0;
            let section = match stored_section {
                SHN_XINDEX => {
                    let word = extended.as_chunks().0.get(index);
                    Some(u32::from_le_bytes(*word.ok_or_else(|| damaged("a symbol's section is not given"))?)
                        as usize)
                }
                0 | SHN_LORESERVE.. => None,
                index => Some(index.into()),
            };
            Ok(RawSymbol {
                name,
                info: entry.st_info.0,
                other: entry.st_other.0,
                stored_section,
                section,
                value: entry.st_value.get(LE),
                size: entry.st_size.get(LE),
            })
        };
        entries(section.data).iter().enumerate().map(parse).collect()
    }
}

impl<'a> Section<'a> {
    fn parse(header: &SectionHeader64<LE>) -> Self {
        Self {
            name: &[],
            data: &[],
            name_offset: header.sh_name.get(LE),
            kind: header.sh_type.get(LE).0,
            flags: header.sh_flags.get(LE).0,
            address: header.sh_addr.get(LE),
            offset: header.sh_offset.get(LE),
            size: header.sh_size.get(LE),
            link: header.sh_link.get(LE),
            info: header.sh_info.get(LE),
            align: header.sh_addralign.get(LE),
            entry_size: header.sh_entsize.get(LE),
        }
    }

    pub fn to_bytes(self) -> [u8; SECTION_HEADER_SIZE] {
        let mut record = [0; SECTION_HEADER_SIZE];
        for (field, value) in [(0, self.name_offset), (4, self.kind), (40, self.link), (44, self.info)] {
            put(&mut record, field, value.to_le_bytes());
        }
        let Self { flags, address, offset, size, align, entry_size, .. } = self;
        for (field, value) in
            [(8, flags), (16, address), (24, offset), (32, size), (48, align), (56, entry_size)]
        {
            put(&mut record, field, value.to_le_bytes());
        }
        record
    }

    pub fn has_contents(&self) -> bool {
        !matches!(self.kind, SHT_NULL | SHT_NOBITS)
    }

    pub fn is_loaded(&self) -> bool {
        self.flags & SHF_ALLOC != 0
    }

    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.data.len() as u64)
    }

    pub fn holds(&self, address: u64) -> bool {
        address.checked_sub(self.address).is_some_and(|offset| offset < self.data.len() as u64)
    }

    /// The entries of an `SHT_RELA` section.
    pub fn relocations(&self) -> impl Iterator<Item = Relocation> + use<'a> {
        let parse = |entry: &Rela64<LE>| Relocation {
            place: entry.r_offset.get(LE),
            kind: entry.r_info.get(LE) as u32,
            symbol: entry.r_sym(LE, false) as usize,
            addend: entry.r_addend.get(LE) as u64,
        };
        entries(self.data).iter().map(parse)
    }
}

impl RawSymbol<'_> {
    pub fn binding(&self) -> u8 {
        self.info >> 4
    }

    pub fn is_defined(&self) -> bool {
        self.stored_section != 0
    }
}
