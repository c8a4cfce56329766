//! Flags that nvcc would hand to GCC.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use super::actions::tool_words;
use crate::parser::Parser;
use crate::table::{WrittenOption, lossy};
use crate::{OptionError, Scope, clang, response_file};

/// nvcc preprocesses every pass with the host's compiler, and parses the device's code by its rules. So
/// the flags that begin with these reach the device too.
#[rustfmt::skip]
const SHARED: &[&str] = &[
    "-D", "-U", "-I", "-i", "--include", "--define-macro", "--undefine-macro", "-Wp,", "-Xpreprocessor", "-nostdinc", "--sysroot",
    "--gcc-toolchain", "-stdlib=", "-std=", "-pthread", "-ffile-prefix-map=", "-fmacro-prefix-map=", "-fexceptions",
    "-fno-exceptions", "-frtti", "-fno-rtti", "-fsigned-char", "-funsigned-char", "-fshort-wchar", "-fchar8_t", "-fno-char8_t",
    "-fcoroutines", "-fms-extensions", "-fno-threadsafe-statics", "-fconstexpr-", "-ftemplate-depth", "-ferror-limit=", "-Wno-", "-w",
];

/// What follows `-f` or `-fno-` in the flags that only tune GCC's optimiser, and that clang refuses.
#[rustfmt::skip]
const GCC_TUNING: &[&str] = &[
    "aggressive-loop-", "allocation-dce", "allow-store-data-races", "auto-inc-dec", "bit-tests", "branch-probabilities",
    "code-hoisting", "combine-stack-", "compare-elim", "conserve-stack", "cprop-", "crossjumping", "cse-", "dce", "delayed-branch",
    "delete-dead-exceptions", "dse", "early-inlining", "fold-simple-inlines", "forward-propagate", "function-cse", "gcse-", "graphite",
    "guess-branch-", "hoist-adjacent-", "if-conversion", "indirect-inlining", "inline-atomics", "ipa-", "ira-", "isolate-erroneous-",
    "lifetime-dse", "limit-function-alignment", "live-range-", "loop-", "lra-", "move-loop-", "nothrow-opt", "opt-info",
    "optimize-strlen", "partial-inlining", "peephole", "predictive-commoning", "printf-return-value", "profile-partial-training",
    "profile-reorder-", "ree", "reorder-", "rerun-cse-", "reschedule-", "sched", "section-anchors", "sel-sched-", "selective-scheduling",
    "shrink-wrap", "simd-cost-model", "split-ivs-", "split-loops", "split-paths", "split-wide-types", "ssa-", "stdarg-opt",
    "store-merging", "thread-jumps", "toplevel-reorder", "tree-", "unconstrained-commons", "unroll-completely-", "var-tracking",
    "vect-cost-model", "version-loops-", "vpt",
    // clang makes no symbols of this kind.
    "gnu-unique",
];

/// Reads the value of `-Xcompiler`.
pub(super) fn options(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    // These keep their commas.
    let text = arg.text();
    let is_whole =
        ["-Wl,", "-Wp,", "-Wa,"].iter().any(|start| text.starts_with(start)) && !text.contains(' ');
    let words = if is_whole { vec![text.replace("\\,", ",").into()] } else { tool_words(arg) };
    parser.read(response_file::expand(words)?, option)
}

/// Reads one option that is meant for the host's compiler.
pub(super) fn option(parser: &mut Parser, word: OsString) -> Result<(), OptionError> {
    if tunes_gcc(&lossy(&word)) {
        return Ok(());
    }
    let everywhere = SHARED.iter().any(|prefix| word.as_bytes().starts_with(prefix.as_bytes()));
    parser.scoped(if everywhere { Scope::All } else { Scope::Host }, |parser| clang::option(parser, word))
}

fn tunes_gcc(flag: &str) -> bool {
    let name = flag.strip_prefix("-fno-").or(flag.strip_prefix("-f")).unwrap_or_default();
    let clang_has_it = ["tree-vectorize", "tree-slp-vectorize"].contains(&name);
    !clang_has_it && GCC_TUNING.iter().any(|start| name.starts_with(start))
}
