//! nvcc's command line as flags and other words, for those who leave its meaning to nvcc.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use super::table::TABLE;
use crate::{OptionError, Variables, response_file};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NvccItem {
    /// One of its flags, by its long name, with any value.
    Flag(&'static str, OsString),
    /// An input, an unknown flag, or one letter with its value joined to it.
    Word(OsString),
}

/// All that nvcc would read: the arguments, its variables, and the files of options that those name.
pub fn nvcc_items(args: &[OsString], variables: Variables<'_>) -> Result<Vec<NvccItem>, OptionError> {
    let words_of = |name: &str| response_file::split(variables(name).unwrap_or_default().as_bytes());
    let mut words = VecDeque::from(
        [words_of("NVCC_PREPEND_FLAGS"), args.to_vec(), words_of("NVCC_APPEND_FLAGS")].concat(),
    );
    let (mut items, mut files) = (Vec::new(), 0);
    while let Some(word) = words.pop_front() {
        let (name, joined) = word.as_bytes().split_once_str("=").unzip();
        let name = name.unwrap_or(word.as_bytes());
        let Some(flag) =
            TABLE.iter().find(|flag| name == flag.long.as_bytes() || name == flag.short.as_bytes())
        else {
            items.push(NvccItem::Word(word));
            continue;
        };
        let joined = joined.map(|value| OsStr::from_bytes(value).to_owned());
        let value = joined.or_else(|| flag.takes_value.then(|| words.pop_front())?).unwrap_or_default();
        if flag.long != "--options-file" {
            items.push(NvccItem::Flag(flag.long, value));
            continue;
        }
        for file in value.as_bytes().rsplit_str(",").map(|name| Path::new(OsStr::from_bytes(name))) {
            files += 1;
            response_file::check_limits(file, 0, files)?;
            response_file::read(file)?.into_iter().rev().for_each(|word| words.push_front(word));
        }
    }
    Ok(items)
}
