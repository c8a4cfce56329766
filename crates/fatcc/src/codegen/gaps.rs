//! What nvcc compiles, and clang is known to change or to be unable to express.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Store};
use fatcc_options::{Language, Offloading, Request};
use fatcc_plan::{Job, Plan};
use fatcc_target::{Side, Target};

use super::cutlass;

const CUTLASS: &str = "under clang, CUTLASS loses code for sm_90 and later";

/// One that shows only in a compile.
pub(super) struct Gap {
    pub reason: &'static str,
    signs: &'static [Sign],
    lasts: Lasts,
}

/// An error whose line has all of the first words, with a note that has all of the second.
struct Sign(&'static [&'static str], &'static [&'static str]);

/// For how long a source that has shown a gap is taken to have it.
#[derive(Clone, Copy)]
enum Lasts {
    Always,
    /// While the source has this word. If only a header has it, always.
    While(&'static str),
    /// It lies in the flags, which clang refuses before it reads anything.
    Once,
}

const fn error(words: &'static [&'static str]) -> Sign {
    Sign(words, &[])
}

const fn gap(reason: &'static str, signs: &'static [Sign]) -> Gap {
    Gap { reason, signs, lasts: Lasts::Always }
}

/// fatcc's own headers make an error of each of these.
const fn keyword(word: &'static str, reason: &'static str, signs: &'static [Sign]) -> Gap {
    Gap { reason, signs, lasts: Lasts::While(word) }
}

#[rustfmt::skip]
static GAPS: &[Gap] = &[
    keyword("__managed__", "clang has no __managed__ variables", &[error(&["clang has no __managed__"])]),
    keyword("__block_size__", "clang has no __block_size__", &[error(&["clang has no __block_size__"])]),
    keyword("__cluster_dims__", "clang drops __cluster_dims__", &[error(&["clang drops __cluster_dims__"])]),
    keyword("__local_maxnreg__", "clang ignores __local_maxnreg__", &[error(&["clang ignores __local_maxnreg__"])]),
    keyword("__maxnreg__", "clang ignores __maxnreg__", &[error(&["clang ignores __maxnreg__"])]),
    keyword("__grid_constant__", "this clang ignores __grid_constant__", &[error(&["clang ignores __grid_constant__"])]),
    gap(CUTLASS, &[error(&["CUTLASS loses code"])]),
    gap("this clang approximates a square root in a math function", &[error(&["clang approximates the square root"])]),
    gap("clang constructs no __shared__ variable", &[error(&["initialization is not supported for", "__shared__"])]),
    gap("clang puts over 64 kB of const variables in constant memory", &[error(&["too much global constant data"])]),
    gap("clang splits a static variable in relocatable code", &[error(&["clang splits the static variable"])]),
    gap("a function is declared again for another side", &[
        error(&["__ function '", "' cannot overload __"]), Sign(&["specialization"], &["target attributes do not match"]),
    ]),
    gap("clang cannot copy blockDim and its kin", &[error(&["constructor of", "__cuda_builtin_"]), error(&["conversion", "__cuda_builtin_"])]),
    gap("clang has no long double math on the device", &[Sign(&["call to '", "l'"], &["math", "__host__ function"]), Sign(&["__host__ function '", "l' in "], &["math"])]),
    gap("clang is stricter with inline PTX", &[error(&["in inline asm"]), error(&["in inline assembly string"]), error(&["constraint '", "' in asm"])]),
    gap("clang is stricter with templates", &[
        error(&["missing 'typename'"]), error(&["use 'template' keyword"]), error(&["a template argument list is expected after"]),
        error(&["is neither visible in the template definition"]),
    ]),
    gap("clang launches no kernel from device code", &[error(&["reference to __global__ function"]), Sign(&[], &["call to __global__ function from"])]),
    gap("clang crashes", &[error(&["the tool crashed"])]),
    Gap {
        reason: "clang lacks a flag of the host compiler",
        signs: &[error(&["unknown argument"]), error(&["unsupported option"]), error(&["unsupported argument"])],
        lasts: Lasts::Once,
    },
];

/// From all that the steps of a failed compile have printed.
pub(super) fn in_messages(text: &[u8]) -> Option<&'static Gap> {
    // The lines that quote the source begin with a margin.
    let lines = || text.lines().filter(|line| !line.starts_with(b" "));
    let has = |kind: &str, words: &[&str]| {
        words.is_empty()
            || lines().any(|line| line.contains_str(kind) && words.iter().all(|word| line.contains_str(word)))
    };
    let shows =
        |Sign(error, note): &Sign| (has("error: ", error) || has("error   :", error)) && has("note: ", note);
    GAPS.iter().find(|gap| gap.signs.iter().any(shows))
}

pub(super) fn in_flags(request: &Request) -> Option<&'static str> {
    if request.has(&["-fopenmp"]) {
        Some("under clang, -fopenmp needs LLVM's OpenMP in place of GCC's")
    } else if request.hidden_entities == Some(true) {
        Some("clang has no -device-entity-has-hidden-visibility")
    } else {
        None
    }
}

/// What can be seen from the includes, and so without a compile.
pub(super) fn in_libraries(request: &Request, plan: &Plan, cpath: Option<&OsStr>) -> Option<&'static str> {
    let is_new = |job: &Job| matches!(job.side, Some(Side::Device(Target::Sm(sm))) if sm.number >= 90);
    plan.jobs.iter().find(|job| is_new(job))?;
    let folders =
        [request.include_folders(), cpath.into_iter().flat_map(env::split_paths).collect()].concat();
    let mut sources = request.inputs.iter().filter(|input| input.language == Language::Gpu(Offloading::Cuda));
    sources.any(|source| cutlass::is_included_by(&source.path, &folders)).then_some(CUTLASS)
}

/// The reason, and any word whose removal ends it.
type Remembered = (String, Option<String>);

fn key_of(sources: &[PathBuf]) -> Digest {
    let real = sources.iter().map(|source| source.canonicalize().unwrap_or_default().into_os_string());
    Key::new("gap of clang").fields("source", real.map(|path| path.into_encoded_bytes())).finish()
}

fn have_word(sources: &[PathBuf], word: &str) -> bool {
    sources.iter().any(|source| fs::read(source).is_ok_and(|text| text.contains_str(word)))
}

impl Gap {
    pub(super) fn remember(&self, store: &Store, sources: &[PathBuf]) {
        let word = match self.lasts {
            Lasts::Once => return,
            Lasts::While(word) if have_word(sources, word) => Some(word.to_owned()),
            Lasts::While(_) | Lasts::Always => None,
        };
        let remembered: Remembered = (self.reason.to_owned(), word);
        store.save(key_of(sources), &remembered);
    }
}

/// Why the sources of a command went to nvcc, if that still holds.
pub(super) fn recall(store: &Store, sources: &[PathBuf]) -> Option<String> {
    let (reason, word): Remembered = store.load(key_of(sources)).filter(|_| !sources.is_empty())?;
    word.is_none_or(|word| have_word(sources, &word)).then_some(reason)
}
