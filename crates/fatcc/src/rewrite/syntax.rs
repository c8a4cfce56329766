//! The two kinds of command line that settings can rewrite.

use std::ffi::OsString;
use std::fs;

use fatcc_cache::bytes_of;
use fatcc_options::response_file;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Gcc,
    Nvcc,
}

impl Syntax {
    /// With the words of the files that it names, where CMake puts many.
    pub(super) fn expand(self, args: &[OsString]) -> Option<Vec<OsString>> {
        if self == Self::Gcc {
            return response_file::expand(args.to_vec()).ok();
        }
        // nvcc has its own way with these characters.
        let is_plain =
            |file: &OsString| fs::read(file).is_ok_and(|text| !text.iter().any(|byte| b"\\'".contains(byte)));
        let (mut words, mut args) = (Vec::new(), args.iter());
        while let Some(arg) = args.next() {
            match bytes_of(arg) {
                b"--options-file" | b"-optf" if args.as_slice().first().is_some_and(is_plain) => {
                    words.extend(response_file::read(args.next()?.as_ref()).ok()?)
                }
                _ => words.push(arg.clone()),
            }
        }
        Some(words)
    }
}
