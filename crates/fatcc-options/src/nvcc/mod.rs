//! nvcc's command line.

mod architectures;
mod table;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::parser::{Action, Parser};
use crate::table::{Arg, Form, joined, lossy};
use crate::{
    Dialect, Error, Flag, Language, PtxRule, Role, SaveTemps, Scope, Variables, clang, response_file,
};
use table::TABLE;

/// What fatcc does with one of nvcc's flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// It becomes something that clang or the toolkit understands.
    Translated,
    /// It would change nothing here.
    Ignored,
    /// It is an error.
    Refused,
}

/// One of nvcc's flags.
pub struct NvccFlag {
    /// Its long spelling.
    pub long: &'static str,
    /// Its short spelling.
    pub short: &'static str,
    /// What fatcc does with it.
    pub treatment: Treatment,
    /// What it becomes, or why it does not.
    pub note: &'static str,
    takes_value: bool,
    action: Action,
}

/// Every flag of nvcc.
pub fn nvcc_flags() -> &'static [NvccFlag] {
    TABLE
}

/// What cannot be decided until the whole command line is read, since nvcc ignores order.
#[derive(Default)]
pub(crate) struct Pending {
    arch: Option<Arg>,
    codes: Vec<Arg>,
    language: Option<Language>,
    fast_math: bool,
    flush_denormals: Option<bool>,
    precise_division: Option<bool>,
    precise_sqrt: Option<bool>,
    fused_multiply_add: Option<bool>,
    line_info: bool,
    optimized_debug: bool,
    keep: bool,
    keep_folder: Option<std::path::PathBuf>,
    run_args: Vec<OsString>,
    forward_unknown: bool,
    /// Options files being read, and read so far.
    depth: usize,
    files: usize,
}

/// A flag of the table in the spelling that a word uses.
pub(crate) struct Spelled {
    flag: &'static NvccFlag,
    name: &'static str,
    form: Form,
}

impl Spelled {
    fn find(word: &OsStr) -> Option<Self> {
        let spellings = || {
            TABLE.iter().flat_map(|flag| {
                let form = if flag.takes_value { Form::Valued } else { Form::Switch };
                [flag.long, flag.short].map(|name| Self { flag, name, form })
            })
        };
        // One letter may have its value joined to it, unless the word is another flag.
        let letters =
            spellings().filter(|it| it.flag.takes_value && (it.name.len() == 2 || it.name == "-isystem"));
        spellings()
            .chain(letters.map(|it| Self { form: Form::Either, ..it }))
            .find(|it| it.form.matches(it.name, word))
    }

    pub(crate) fn apply(self, parser: &mut Parser, word: OsString) -> Result<(), Error> {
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
    "--verbose", "--save-temps", "--help", "--version", "--cudart",
];

/// The flag of nvcc that `word` is, if clang would refuse or misread it.
pub(crate) fn borrowed(parser: &Parser, word: &OsStr) -> Option<Spelled> {
    Spelled::find(word).filter(|found| match found.name {
        "-Werror" => {
            let separate = parser.words.front().filter(|_| word == found.name).map(|next| lossy(next));
            let value = separate.unwrap_or_else(|| lossy(word).replacen("-Werror=", "", 1));
            value.split(',').all(|kind| table::NVCC_ONLY_WARNINGS.contains(&kind))
        }
        name => name.len() > 2 && !CLANGS_OWN.contains(&name),
    })
}

pub(crate) fn read(parser: &mut Parser, args: Vec<OsString>, variables: Variables<'_>) -> Result<(), Error> {
    let words_of = |name: &str| response_file::split(variables(name).unwrap_or_default().as_bytes());
    let words = [words_of("NVCC_PREPEND_FLAGS"), response_file::expand(args)?, words_of("NVCC_APPEND_FLAGS")]
        .concat();
    parser.nvcc.forward_unknown =
        words.iter().any(|word| lossy(word).trim_start_matches('-').starts_with("forward-unknown"));
    parser.request.nvcc_source = true;
    parser.request.paths.host_compiler = variables("NVCC_CCBIN").map(Into::into);
    parser.read(words, option)
}

fn option(parser: &mut Parser, word: OsString) -> Result<(), Error> {
    // -m and -e begin many of the host compiler's flags, too.
    let host_flag =
        |found: &Spelled| found.form == Form::Either && ["-m", "-e", "-t", "-x"].contains(&found.name);
    match Spelled::find(&word).filter(|found| !(parser.nvcc.forward_unknown && host_flag(found))) {
        Some(found) => found.apply(parser, word),
        None if FATCCS_OWN.iter().any(|name| Form::Valued.matches(name, &word)) => {
            clang::option(parser, word)
        }
        None if parser.nvcc.forward_unknown => host_option(parser, word),
        None => Err(unknown(&lossy(&word))),
    }
}

/// Flags of plain `fatcc` that nvcc's dialect takes too.
const FATCCS_OWN: &[&str] = &["--explain", "--trace", "--cuda-path", "--offload-arch-tool", "-cuid", "-###"];

fn unknown(flag: &str) -> Error {
    let name = flag.split('=').next().unwrap_or(flag);
    let names = TABLE.iter().flat_map(|flag| [flag.long, flag.short]).filter(|known| known.len() > 3);
    let nearest = names.map(|known| (strsim::osa_distance(known, name), known)).min();
    let hint = match nearest {
        Some((..=2, known)) => format!("did you mean '{known}'?"),
        _ => format!("to pass it to the host compiler, write '-Xcompiler {flag}'"),
    };
    Error::Unknown { flag: flag.to_owned(), hint }
}

/// Reads an option meant for the host compiler. nvcc preprocesses every pass with that compiler, so
/// what steers the preprocessor reaches the device too.
fn host_option(parser: &mut Parser, word: OsString) -> Result<(), Error> {
    let shared = [
        "-D",
        "-U",
        "-I",
        "-i",
        "-std=",
        "--sysroot",
        "-ffile-prefix-map=",
        "-Wno-",
        "-w",
        "-fno-exceptions",
        "-fno-rtti",
    ];
    let everywhere = shared.iter().any(|prefix| word.as_bytes().starts_with(prefix.as_bytes()));
    parser.scoped(if everywhere { Scope::All } else { Scope::Host }, |parser| clang::option(parser, word))
}

/// The items of a comma-separated value. Quotes and backslashes protect a comma.
fn items(arg: &Arg) -> Vec<OsString> {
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
fn tool_words(arg: &Arg) -> Vec<OsString> {
    // The quotes of -Xcompiler="-a -b" often arrive unremoved.
    let unquoted = |item: &OsString| match item.as_bytes() {
        [b'"', inner @ .., b'"'] if inner.starts_with(b"-") => inner.to_vec(),
        text => text.to_vec(),
    };
    items(arg).iter().flat_map(|item| response_file::split(&unquoted(item))).collect()
}

/// Reads each item of the value as clang's option `name`.
fn each_as(parser: &mut Parser, arg: &Arg, name: &str) -> Result<(), Error> {
    let words =
        |item: OsString| if name.len() == 2 { vec![joined(name, item)] } else { vec![name.into(), item] };
    parser.read(items(arg).into_iter().flat_map(words), clang::option)
}

/// Reads `words` as clang's options.
fn as_clang(parser: &mut Parser, scope: Scope, words: &[&str]) -> Result<(), Error> {
    parser.scoped(scope, |parser| parser.read(words.iter().map(OsString::from), clang::option))
}

fn options_files(parser: &mut Parser, arg: &Arg) -> Result<(), Error> {
    for file in items(arg) {
        parser.nvcc.files += 1;
        response_file::check_limits(Path::new(&file), parser.nvcc.depth, parser.nvcc.files)?;
        let words = response_file::read(Path::new(&file))?;
        parser.nvcc.depth += 1;
        match parser.request.dialect {
            Dialect::Nvcc => parser.read(words, option)?,
            Dialect::Clang | Dialect::Hipcc => clang::read(parser, words)?,
        }
        parser.nvcc.depth -= 1;
    }
    Ok(())
}

/// Turns what is pending into flags, and adds nvcc's defaults in its own dialect.
pub(crate) fn settle(parser: &mut Parser) -> Result<(), Error> {
    let pending = std::mem::take(&mut parser.nvcc);
    parser.request.targets.extend(architectures::arch_and_codes(pending.arch.as_ref(), &pending.codes)?);
    as_clang(parser, Scope::Device, &pending.floating_point())?;

    let request = &mut parser.request;
    if let Some(language) = pending.language {
        let sources =
            request.inputs.iter_mut().filter(|input| input.language != Language::Linker || input.is_stdin());
        sources.for_each(|input| input.language = language.clone());
    }
    if pending.keep {
        request.save_temps = Some(SaveTemps::In(pending.keep_folder.unwrap_or_default()));
    }
    if let Some(args) = &mut request.run {
        *args = pending.run_args;
    }
    if pending.optimized_debug {
        request.noopt_device_debug = None;
    }

    // These come first, so that anything the user wrote outranks them.
    let mut defaults = Vec::new();
    let mut default =
        |scope: Scope, role: Role, word: &str| defaults.push(Flag { args: vec![word.into()], scope, role });
    if pending.line_info {
        default(Scope::Device, Role::Debug, "-gline-directives-only");
    }
    if request.nvcc_source {
        default(Scope::All, Role::Messages, "-Wno-unknown-warning-option");
        default(Scope::All, Role::Messages, "-Wno-c++11-narrowing");
    }
    if request.dialect == Dialect::Nvcc {
        default(
            Scope::Device,
            Role::Optimization,
            if request.noopt_device_debug.is_some() { "-O0" } else { "-O3" },
        );
        request.jit_matches_ptxas =
            !request.tool_args.ptxas.is_empty() || request.noopt_device_debug.is_some();
        if !request.targets.is_empty() {
            request.ptx_rules.push(PtxRule { architecture: None, include: false });
        }
    }
    request.flags.splice(..0, defaults);
    Ok(())
}

impl Pending {
    fn floating_point(&self) -> Vec<&'static str> {
        let fast = self.fast_math;
        let mut words = Vec::new();
        if fast {
            words.push("-fgpu-approx-transcendentals");
        }
        if self.flush_denormals.unwrap_or(fast) {
            words.push("-fgpu-flush-denormals-to-zero");
        }
        if !self.precise_division.unwrap_or(!fast) {
            words.extend(["-mllvm", if fast { "-nvptx-prec-divf32=0" } else { "-nvptx-prec-divf32=1" }]);
        }
        if !self.precise_sqrt.unwrap_or(!fast) {
            words.extend(["-mllvm", "-nvptx-prec-sqrtf32=0"]);
        }
        if self.fused_multiply_add == Some(false) {
            words.extend(["-ffp-contract=off", "-Xcuda-ptxas", "--fmad=false"]);
        }
        words
    }
}
