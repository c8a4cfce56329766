//! LLVM's bitcode, as far as the symbol table that it has for linkers and archivers.

use crate::bytes::Fields;

/// The first bytes of every file of bitcode.
pub const MAGIC: &[u8] = b"BC\xc0\xde";

const STRINGS_BLOCK: u32 = 23;
const SYMBOLS_BLOCK: u32 = 25;

const SYMBOL_SIZE: usize = 24;
const UNDEFINED: u32 = 1 << 3;
const GLOBAL: u32 = 1 << 10;
const FORMAT_SPECIFIC: u32 = 1 << 11;

/// The global symbols that a module defines, if it has a symbol table.
pub(crate) fn defined_symbols(bitcode: &[u8]) -> Option<Vec<&[u8]>> {
    let (table, strings) = (blob(bitcode, SYMBOLS_BLOCK)?, blob(bitcode, STRINGS_BLOCK)?);
    let header = Fields(table.get(..36)?);
    let symbols =
        table.get(header.u32(28) as usize..)?.chunks_exact(SYMBOL_SIZE).take(header.u32(32) as usize);
    let defined = symbols
        .map(Fields)
        .filter(|symbol| symbol.u32(20) & (UNDEFINED | GLOBAL | FORMAT_SPECIFIC) == GLOBAL);
    defined.map(|symbol| strings.get(symbol.u32(0) as usize..)?.get(..symbol.u32(4) as usize)).collect()
}

/// The target that a module is for, if it has a symbol table.
pub(crate) fn triple(bitcode: &[u8]) -> Option<&[u8]> {
    let header = Fields(blob(bitcode, SYMBOLS_BLOCK)?.get(..52)?);
    blob(bitcode, STRINGS_BLOCK)?.get(header.u32(44) as usize..)?.get(..header.u32(48) as usize)
}

/// The contents of a top-level block that holds one blob and nothing else.
fn blob(bitcode: &[u8], wanted: u32) -> Option<&[u8]> {
    let mut rest = bitcode.strip_prefix(MAGIC)?;
    let block = loop {
        let header = Fields(rest.get(..8)?);
        let block;
        (block, rest) = rest[8..].split_at_checked(header.u32(4) as usize * 4)?;
        if (header.u32(0) >> 2) & 0xff == wanted {
            break block;
        }
    };
    // 24 bits define an abbreviation and use it. The length follows, five bits and a "more" bit at a time.
    let bits = Fields(block.get(..8)?).u64(0) >> 24;
    let groups = (0..6).find(|group| bits >> (6 * group) & 0x20 == 0)? + 1;
    let length: u64 = (0..groups).map(|group| (bits >> (6 * group) & 0x1f) << (5 * group)).sum();
    block.get((24 + 6 * groups as usize).div_ceil(32) * 4..)?.get(..length as usize)
}
