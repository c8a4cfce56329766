//! `@FILE`: arguments read from a file, quoted as GCC and clang quote them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::OptionError;

/// How deep response files may name one another.
pub const MAX_DEPTH: usize = 32;
/// How many response files one command line may read.
pub const MAX_FILES: usize = 10_000;

/// Replaces each `@FILE` with the words of that file. As in clang, one that does not exist stays as it is.
pub fn expand(args: Vec<OsString>) -> Result<Vec<OsString>, OptionError> {
    let mut expanded = Vec::with_capacity(args.len());
    expand_into(&mut expanded, args, 0, &mut 0)?;
    Ok(expanded)
}

fn expand_into(
    out: &mut Vec<OsString>,
    args: Vec<OsString>,
    depth: usize,
    files: &mut usize,
) -> Result<(), OptionError> {
    for arg in args {
        let named = arg.as_bytes().strip_prefix(b"@").map(|name| Path::new(OsStr::from_bytes(name)));
        match named.filter(|path| path.exists()) {
            Some(path) => {
                *files += 1;
                check_limits(path, depth, *files)?;
                expand_into(out, read(path)?, depth + 1, files)?;
            }
            None => out.push(arg),
        }
    }
    Ok(())
}

pub(crate) fn check_limits(path: &Path, depth: usize, files: usize) -> Result<(), OptionError> {
    let problem = if depth >= MAX_DEPTH {
        format!("is nested more than {MAX_DEPTH} deep; does it name itself?")
    } else if files > MAX_FILES {
        format!("is one of more than {MAX_FILES} on this command line; does it name itself?")
    } else {
        return Ok(());
    };
    Err(OptionError::ResponseFile { path: path.to_owned(), problem })
}

pub fn read(path: &Path) -> Result<Vec<OsString>, OptionError> {
    let bytes = fs::read(path).map_err(|source| OptionError::Unreadable { path: path.to_owned(), source })?;
    words(&bytes)
        .map_err(|problem| OptionError::ResponseFile { path: path.to_owned(), problem: problem.to_owned() })
}

pub fn words(bytes: &[u8]) -> Result<Vec<OsString>, &'static str> {
    let utf16 = |units: &[u8], read: fn([u8; 2]) -> u16| {
        let (pairs, odd) = units.as_chunks();
        let text = String::from_utf16(&pairs.iter().copied().map(read).collect::<Vec<u16>>());
        text.ok()
            .filter(|_| odd.is_empty())
            .map(String::into_bytes)
            .ok_or("is not valid UTF-16; save it as UTF-8")
    };
    let text = match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes)?,
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, text @ ..] | text => text.to_vec(),
    };
    if text.contains(&0) {
        return Err("holds NUL bytes; save it as UTF-8, or as UTF-16 with a byte-order mark");
    }
    Ok(split(&text))
}

/// Splits at white space. Quotes group, and a backslash keeps the next character.
pub(crate) fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(b'\\')),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(open)) if byte == open => quote = None,
            (_, None) if byte.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.push(word);
    words.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}
