//! What nvcc compiles, and clang is known to change or to be unable to express.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Store, bytes_of};
use fatcc_options::{Language, Linkage, Request};
use fatcc_plan::{Plan, Side};
use fatcc_target::{Target, Vendor};
use fatcc_toolchain::libraries;

/// One that shows only in a compile.
struct Gap {
    reason: &'static str,
    /// What the messages of that compile have. `&` joins the parts of a sign.
    signs: &'static [&'static str],
    /// A word that the source has for as long as it has the gap, unless that is in a header.
    word: Option<&'static str>,
}

const fn gap(reason: &'static str, signs: &'static [&'static str]) -> Gap {
    Gap { reason, signs, word: None }
}

/// fatcc's own headers make an error of each of these.
const fn keyword(word: &'static str, reason: &'static str, signs: &'static [&'static str]) -> Gap {
    Gap { reason, signs, word: Some(word) }
}

#[rustfmt::skip]
const GAPS: &[Gap] = &[
    keyword("__managed__", "clang has no __managed__ variables", &["clang has no __managed__"]),
    keyword("__block_size__", "clang has no __block_size__", &["clang has no __block_size__"]),
    keyword("__cluster_dims__", "clang drops __cluster_dims__", &["clang drops __cluster_dims__"]),
    keyword("__local_maxnreg__", "clang ignores __local_maxnreg__", &["clang ignores __local_maxnreg__"]),
    keyword("__maxnreg__", "clang ignores __maxnreg__", &["clang ignores __maxnreg__"]),
    keyword("__grid_constant__", "this clang ignores __grid_constant__", &["clang ignores __grid_constant__"]),
    gap("this clang approximates a square root in a math function", &["clang approximates the square root"]),
    gap("clang constructs no __shared__ variable", &["initialization is not supported for&__shared__"]),
    gap("clang puts over 64 kB of const variables in constant memory", &["too much global constant data"]),
    gap("clang splits a static variable in relocatable code", &["clang splits the static variable"]),
    gap("a function is declared again for another side", &["__ function '&' cannot overload __"]),
    gap("clang cannot copy blockDim and its kin", &["constructor of class '__cuda_builtin_", "constructor of '__cuda_builtin_"]),
    gap("clang has no long double math on the device", &["__host__ function&long double", "is ambiguous&long double"]),
    gap("clang is stricter with inline PTX", &["in inline assembly string", "in inline asm", "constraint '&' in asm"]),
    gap("clang is stricter with templates", &[
        "error:&missing 'typename'", "error:&use 'template' keyword", "a template argument list is expected after",
        "is neither visible in the template definition",
    ]),
    gap("clang launches no kernel from device code", &["reference to __global__ function", "call to __global__ function from"]),
    gap("clang lacks a flag of the host compiler", &["unknown argument", "unsupported option", "unsupported argument"]),
    gap("clang crashes", &["PLEASE submit a bug report"]),
];

/// From all that a failed step has printed.
pub(super) fn in_messages(text: &[u8]) -> Option<&'static str> {
    let shows = |sign: &&str| sign.split('&').all(|part| text.contains_str(part));
    GAPS.iter().find(|gap| gap.signs.iter().any(shows)).map(|gap| gap.reason)
}

pub(super) fn in_flags(request: &Request) -> Option<&'static str> {
    if request.has(&["-fopenmp"]) {
        Some("under clang, -fopenmp needs LLVM's OpenMP in place of GCC's")
    } else if request.linkage(Linkage::HiddenEntities) == Some(true) {
        Some("clang has no -device-entity-has-hidden-visibility")
    } else {
        None
    }
}

pub(super) fn in_libraries(request: &Request, plan: &Plan) -> Option<String> {
    let architecture = |side: Side| if let Side::Device(Target::Sm(sm)) = side { Some(sm) } else { None };
    let newest =
        BTreeSet::from_iter(plan.jobs.iter().filter_map(|job| architecture(job.side?))).pop_last()?;
    let mut folders = request.include_folders();
    folders.extend(env::var_os("CPATH").iter().flat_map(env::split_paths));
    let sources = request.inputs.iter().filter(|input| input.language == Language::Gpu(Vendor::Nvidia));
    let trouble =
        sources.filter_map(|source| libraries::troubles(&source.path, &folders, newest).pop()).next()?;
    Some(format!("under clang, {} {}", trouble.library, trouble.effect))
}

/// The reason, and any word whose removal ends it.
type Remembered = (String, Option<String>);

fn key_of(source: &Path) -> Digest {
    Key::new("gap of clang").field("source", bytes_of(&source.canonicalize().unwrap_or_default())).finish()
}

fn has_word(source: &Path, word: &str) -> bool {
    fs::read(source).is_ok_and(|text| text.contains_str(word))
}

pub(super) fn remember(store: &Store, source: &Path, reason: &str) {
    let word = GAPS.iter().find(|gap| gap.reason == reason).and_then(|gap| gap.word);
    let remembered: Remembered =
        (reason.to_owned(), word.filter(|word| has_word(source, word)).map(String::from));
    store.save(key_of(source), &remembered);
}

/// Why this source went to nvcc, if that still holds.
pub(super) fn recall(store: &Store, source: &Path) -> Option<String> {
    let (reason, word): Remembered = store.load(key_of(source))?;
    word.is_none_or(|word| has_word(source, &word)).then_some(reason)
}
