//! Digests of an image's instructions and data, which tell whether two builds have the same.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use blake3::Hasher;
use object::elf::STT_FUNC;

use super::cubin::STO_CUDA_ENTRY;
use super::kernel::Kernel;
use crate::bytes::{Fields, slice, text};
use crate::elf::Elf;
use crate::elf::read::{RawSymbol, SHF_EXECINSTR, SHT_DYNSYM, SHT_PROGBITS, SHT_REL, SHT_RELA, SHT_SYMTAB};
use crate::{FormatResult, ImageKind};

/// Equal for equal code.
pub type CodeDigest = [u8; 32];

/// Gives a symbol's name without what varies from build to build, such as a unit's id.
pub type StableName<'a> = &'a dyn Fn(&str) -> Cow<str>;

/// What a GPU is given by one image. Debug information does not count, except in IR.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Digests {
    /// By the mangled name.
    pub kernels: HashMap<String, CodeDigest>,
    /// Functions and data outside the kernels, or the whole of an image that cannot be taken apart.
    pub rest: Vec<CodeDigest>,
}

impl Digests {
    pub(crate) fn of(kind: ImageKind, image: &[u8], stable: StableName) -> FormatResult<Self> {
        Ok(match kind {
            ImageKind::Cubin => of_cubin(&Elf::parse(image)?, stable)?,
            ImageKind::CodeObject => of_code_object(&Elf::parse(image)?)?,
            ImageKind::Ptx => of_ptx(&String::from_utf8_lossy(image), stable),
            ImageKind::Spirv | ImageKind::LtoIr | ImageKind::Bitcode | ImageKind::Text | ImageKind::Other => {
                Self::of_opaque(image)
            }
        })
    }

    pub(crate) fn of_opaque(image: &[u8]) -> Self {
        Self { rest: vec![blake3::hash(image).into()], ..Self::default() }
    }
}

fn symbols<'a>(elf: &Elf<'a>) -> FormatResult<Vec<RawSymbol<'a>>> {
    let table = elf.index_of_kind(SHT_SYMTAB).or_else(|| elf.index_of_kind(SHT_DYNSYM));
    Ok(table.map(|table| elf.symbols(table)).transpose()?.unwrap_or_default())
}

/// Each function has a section, and so have the constants that ptxas keeps for it.
fn of_cubin(elf: &Elf, stable: StableName) -> FormatResult<Digests> {
    let symbols = symbols(elf)?;
    let entries = symbols.iter().filter(|symbol| symbol.is_defined() && symbol.other & STO_CUDA_ENTRY != 0);
    let mut kernels: HashMap<&[u8], Hasher> = entries.map(|symbol| (symbol.name, Hasher::new())).collect();
    let mut relocations: HashMap<usize, Vec<&[u8]>> = HashMap::new();
    for section in &elf.sections {
        let size = match section.kind {
            SHT_REL => 16,
            SHT_RELA => 24,
            _ => continue,
        };
        relocations.entry(section.info as usize).or_default().extend(section.data.chunks_exact(size));
    }

    let mut rest = Vec::new();
    for (index, section) in elf.sections.iter().enumerate() {
        let prefixes = [".text", ".nv.constant", ".nv.global.init"];
        let Some(tail) = prefixes.iter().find_map(|prefix| section.name.strip_prefix(prefix.as_bytes()))
        else {
            continue;
        };
        let mut hasher = Hasher::new();
        // A relocatable cubin gives its initial values a type that the reader takes to have no contents.
        hasher.update(slice(elf.bytes, section.offset, section.size, "a section").unwrap_or_default());
        // Calls to two functions may differ only here. A symbol's number depends on the rest of the unit.
        for entry in relocations.get(&index).into_iter().flatten() {
            let symbol = symbols.get(Fields(entry).u32(12) as usize);
            let name = text(symbol.map_or(&[], |symbol| symbol.name));
            hasher.update(&entry[..12]).update(stable(&name).as_bytes()).update(&entry[16..]);
        }
        match tail.splitn(2, |&byte| byte == b'.').nth(1).and_then(|owner| kernels.get_mut(owner)) {
            Some(kernel) => _ = kernel.update(hasher.finalize().as_bytes()),
            None => rest.push(hasher.finalize().into()),
        }
    }
    let kernels = kernels.into_iter().map(|(name, hasher)| (text(name), hasher.finalize().into())).collect();
    Ok(Digests { kernels, rest })
}

/// A kernel is a function with a descriptor, which holds its modes of floating point among other things.
fn of_code_object(elf: &Elf) -> FormatResult<Digests> {
    /// Where a descriptor has the distance to its code, which depends on the other kernels.
    const ENTRY_OFFSET: std::ops::Range<usize> = 16..24;
    let symbols = symbols(elf)?;
    let place = |symbol: &RawSymbol| {
        let index = symbol.section?;
        let start = usize::try_from(symbol.value.checked_sub(elf.sections.get(index)?.address)?).ok()?;
        let range = start..start.checked_add(usize::try_from(symbol.size).ok()?)?;
        Some((index, start, elf.sections[index].data.get(range)?))
    };
    let descriptors: HashMap<&[u8], _> = symbols
        .iter()
        .filter_map(|symbol| Some((symbol.name.strip_suffix(b".kd")?, place(symbol)?)))
        .collect();

    let mut digests = Digests::default();
    for symbol in symbols.iter().filter(|symbol| symbol.info & 0xf == STT_FUNC.0) {
        let Some((.., code)) = place(symbol) else { continue };
        let mut hasher = Hasher::new();
        hasher.update(code);
        match descriptors.get(symbol.name) {
            Some((.., descriptor)) => {
                hasher.update(descriptor.get(ENTRY_OFFSET.end..).unwrap_or_default());
                digests.kernels.insert(text(symbol.name), hasher.finalize().into());
            }
            None => digests.rest.push(hasher.finalize().into()),
        }
    }
    let mut skipped: Vec<_> = descriptors.into_values().collect();
    skipped.sort_by_key(|&(index, start, _)| (index, start));
    let has_functions: HashSet<_> = symbols
        .iter()
        .filter(|symbol| symbol.info & 0xf == STT_FUNC.0)
        .map(|symbol| symbol.section)
        .collect();
    for (index, section) in elf.sections.iter().enumerate() {
        let is_digested = section.flags & SHF_EXECINSTR != 0 && has_functions.contains(&Some(index));
        if section.kind != SHT_PROGBITS || !section.is_loaded() || is_digested {
            continue;
        }
        let (mut hasher, mut position) = (Hasher::new(), 0);
        for &(_, start, bytes) in skipped.iter().filter(|(holder, ..)| *holder == index) {
            hasher.update(section.data.get(position..start).unwrap_or_default());
            position = start + bytes.len();
        }
        hasher.update(&section.data[position..]);
        digests.rest.extend((hasher.count() > 0).then(|| CodeDigest::from(hasher.finalize())));
    }
    Ok(digests)
}

fn of_ptx(ptx: &str, stable: StableName) -> Digests {
    let (mut digests, mut rest) = (Digests::default(), Hasher::new());
    let (mut kernel, mut depth) = (None::<(String, Hasher)>, 0_usize);
    let lines =
        ptx.lines().map(|line| line.split("//").next().unwrap_or_default().trim_matches([' ', '\t', '\0']));
    // The sections are debug information, and come last.
    for line in lines.take_while(|line| !line.starts_with(".section")) {
        let is_position = matches!(line.split_whitespace().next(), Some(".loc" | ".file"));
        if is_position || line.starts_with("$L__tmp") || line.starts_with("$L__func_") {
            continue;
        }
        if let Some(begun) = Kernel::of_ptx_line(line.as_bytes()) {
            (kernel, depth) = (Some((begun.name, Hasher::new())), 0);
        }
        let (own, hasher) = kernel.as_mut().map_or(("", &mut rest), |(name, hasher)| (name.as_str(), hasher));
        add_words(hasher, line, own, stable);
        depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
        // A declaration has no body.
        match kernel.take_if(|_| depth == 0 && line.ends_with(['}', ';'])) {
            Some((name, hasher)) if line.ends_with('}') => {
                _ = digests.kernels.insert(name, hasher.finalize().into())
            }
            _ => {}
        }
    }
    digests.rest.push(rest.finalize().into());
    digests
}

/// Adds a line of PTX without its spacing, the kernel's `own` name, and the function's number in its local names.
fn add_words(hasher: &mut Hasher, line: &str, own: &str, stable: StableName) {
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "_$".contains(letter);
    for piece in line.split_inclusive(|letter| !is_in_word(letter)) {
        let (word, sign) = piece.split_at(piece.trim_end_matches(|letter| !is_in_word(letter)).len());
        let numbered = ["$L__BB", "__local_depot"].iter().find_map(|prefix| word.strip_prefix(prefix));
        let word = match numbered {
            Some(number) => number.trim_start_matches(|letter: char| letter.is_ascii_digit()).into(),
            None => stable(
                word.strip_prefix(own)
                    .filter(|rest| rest.is_empty() || rest.starts_with("_param_"))
                    .unwrap_or(word),
            ),
        };
        for part in [&*word, sign.trim()].into_iter().filter(|part| !part.is_empty()) {
            hasher.update(part.as_bytes()).update(b" ");
        }
    }
}
