//! nvcc's command line.

mod actions;
mod architectures;
mod flag;
mod host;
mod items;
mod pending;
mod settle;
mod table;
mod warnings;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub use flag::{NvccFlag, Treatment};
pub use items::{NvccItem, nvcc_items};
pub(crate) use pending::Pending;
pub(crate) use settle::settle;
use table::TABLE;

use crate::parser::Parser;
use crate::table::{ValueSyntax, lossy};
use crate::{OptionError, Variables, clang, response_file};

pub fn nvcc_flags() -> &'static [NvccFlag] {
    TABLE
}

/// A flag of the table in the spelling that a word uses.
struct Spelled {
    flag: &'static NvccFlag,
    name: &'static str,
    form: ValueSyntax,
}

impl Spelled {
    fn find(word: &OsStr) -> Option<Self> {
        let spellings = || {
            TABLE.iter().flat_map(|flag| {
                let form = if flag.takes_value { ValueSyntax::Valued } else { ValueSyntax::Switch };
                [flag.long, flag.short].map(|name| Self { flag, name, form })
            })
        };
        // One letter may have its value joined to it, unless the word is another flag.
        let letters =
            spellings().filter(|it| it.flag.takes_value && (it.name.len() == 2 || it.name == "-isystem"));
        spellings()
            .chain(letters.map(|it| Self { form: ValueSyntax::Either, ..it }))
            .find(|it| it.form.matches(it.name, word))
    }

    fn apply(self, parser: &mut Parser, word: OsString) -> Result<(), OptionError> {
        let arg = self.form.take(self.name, word, &mut parser.words)?;
        parser.request.nvcc_source = true;
        match self.flag.treatment {
            Treatment::Refused => Err(arg.refused(self.flag.note)),
            Treatment::Translated | Treatment::Ignored => (self.flag.action)(parser, &arg),
        }
    }
}

/// Spellings that mean something to clang, and so keep that meaning in clang's dialect.
#[rustfmt::skip]
const CLANGS_OWN: &[&str] = &[
    "-include", "-isystem", "-MM", "-MD", "-MMD", "-MF", "-MP", "-MT", "-pg", "-shared", "-std", "-m64", "-Xlinker", "-save-temps",
    "-time", "-ftemplate-depth", "-ftemplate-backtrace-limit", "-frandom-seed", "-Wreorder", "-Wno-deprecated-declarations", "-ldir",
    "--compile", "--preprocess", "--define-macro", "--undefine-macro", "--debug", "--optimize", "--profile", "--shared", "--std",
    "--verbose", "--save-temps", "--help", "--version", "--cudart", "-stdlib", "--stdlib", "-fmax-errors", "-Wconversion",
];

/// Reads an option of clang's dialect, which takes some of nvcc's flags too.
pub(crate) fn borrowed_or_clangs(parser: &mut Parser, word: OsString) -> Result<(), OptionError> {
    match borrowed(parser, &word) {
        Some(flag) => flag.apply(parser, word),
        None => clang::option(parser, word),
    }
}

/// The flag of nvcc that `word` is, if clang would refuse or misread it.
fn borrowed(parser: &Parser, word: &OsStr) -> Option<Spelled> {
    Spelled::find(word).filter(|found| match found.name {
        "-Werror" => {
            let separate = parser.words.front().filter(|_| word == found.name).map(|next| lossy(next));
            let value = separate.unwrap_or_else(|| lossy(word).replacen("-Werror=", "", 1));
            value.split(',').all(|kind| warnings::NVCC_ONLY.contains(&kind))
        }
        name => name.len() > 2 && !CLANGS_OWN.contains(&name),
    })
}

pub(crate) fn read(
    parser: &mut Parser,
    args: Vec<OsString>,
    variables: Variables<'_>,
) -> Result<(), OptionError> {
    let words_of = |name: &str| response_file::split(variables(name).unwrap_or_default().as_bytes());
    let words = [words_of("NVCC_PREPEND_FLAGS"), response_file::expand(args)?, words_of("NVCC_APPEND_FLAGS")]
        .concat();
    parser.nvcc.forward_unknown =
        words.iter().any(|word| lossy(word).trim_start_matches('-').starts_with("forward-unknown"));
    parser.request.nvcc_source = true;
    parser.request.paths.host_compiler = variables("NVCC_CCBIN").map(Into::into);
    parser.read(words, option)
}

pub(crate) fn option(parser: &mut Parser, word: OsString) -> Result<(), OptionError> {
    // -m and -e begin many of the host compiler's flags, too.
    let host_flag =
        |found: &Spelled| found.form == ValueSyntax::Either && ["-m", "-e", "-t", "-x"].contains(&found.name);
    match Spelled::find(&word).filter(|found| !(parser.nvcc.forward_unknown && host_flag(found))) {
        Some(found) => found.apply(parser, word),
        None if FATCCS_OWN.iter().any(|name| ValueSyntax::Valued.matches(name, &word)) => {
            clang::option(parser, word)
        }
        None if parser.nvcc.forward_unknown => host::option(parser, word),
        None => Err(unknown(&lossy(&word))),
    }
}

/// Flags of plain `fatcc` that nvcc's dialect takes too.
const FATCCS_OWN: &[&str] = &["--explain", "--trace", "--cuda-path", "--offload-arch-tool", "-cuid", "-###"];

fn unknown(flag: &str) -> OptionError {
    let name = flag.split('=').next().unwrap_or(flag);
    let names = TABLE.iter().flat_map(|flag| [flag.long, flag.short]).filter(|known| known.len() > 3);
    let nearest = names.map(|known| (strsim::osa_distance(known, name), known)).min();
    let hint = match nearest {
        Some((..=2, known)) => format!("did you mean '{known}'?"),
        _ => format!("to pass it to the host compiler, write '-Xcompiler {flag}'"),
    };
    OptionError::Unknown { flag: flag.to_owned(), hint }
}
