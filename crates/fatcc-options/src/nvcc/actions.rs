//! What those of nvcc's flags do that take more than a line.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::parser::Parser;
use crate::table::{WrittenOption, joined};
use crate::{Dialect, OptionError, Scope, clang, response_file};

/// The items of a comma-separated value. Quotes and backslashes protect a comma.
pub(super) fn items(arg: &WrittenOption) -> Vec<OsString> {
    let (mut items, mut item) = (Vec::new(), Vec::new());
    let mut quoted = false;
    let mut bytes = arg.value.as_bytes().iter().copied().peekable();
    while let Some(mut byte) = bytes.next() {
        quoted ^= byte == b'"';
        if byte == b',' && !quoted {
            items.push(std::mem::take(&mut item));
            continue;
        }
        if byte == b'\\' {
            byte = bytes.next_if_eq(&b',').unwrap_or(byte);
        }
        item.push(byte);
    }
    items.push(item);
    items.into_iter().filter(|item| !item.is_empty()).map(OsString::from_vec).collect()
}

/// The words of an option list for another tool, which nvcc splits at commas and a shell at spaces.
pub(super) fn tool_words(arg: &WrittenOption) -> Vec<OsString> {
    // The quotes of -Xcompiler="-a -b" often arrive unremoved.
    let unquoted = |item: &OsString| match item.as_bytes() {
        [b'"', inner @ .., b'"'] if inner.starts_with(b"-") => inner.to_vec(),
        text => text.to_vec(),
    };
    items(arg).iter().flat_map(|item| response_file::split(&unquoted(item))).collect()
}

/// Reads each item of the value as clang's option `name`.
pub(super) fn each_as(parser: &mut Parser, arg: &WrittenOption, name: &str) -> Result<(), OptionError> {
    let words =
        |item: OsString| if name.len() == 2 { vec![joined(name, item)] } else { vec![name.into(), item] };
    parser.read(items(arg).into_iter().flat_map(words), clang::option)
}

pub(super) fn as_clang(parser: &mut Parser, scope: Scope, words: &[&str]) -> Result<(), OptionError> {
    parser.scoped(scope, |parser| parser.read(words.iter().map(OsString::from), clang::option))
}

pub(super) fn options_files(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    for file in items(arg) {
        parser.nvcc.files += 1;
        response_file::check_limits(Path::new(&file), parser.nvcc.depth, parser.nvcc.files)?;
        let mut words = response_file::read(Path::new(&file))?;
        if parser.request.dialect != Dialect::Nvcc {
            words = response_file::expand(words)?;
        }
        parser.nvcc.depth += 1;
        parser.read(words, parser.dialects_option)?;
        parser.nvcc.depth -= 1;
    }
    Ok(())
}
