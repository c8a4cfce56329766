//! Flags that are known to make a tool read and write nothing but its named input and output.
//!
//! A step that is observed needs none of this. One that cannot be, on a farm or where the kernel refuses, may have no other flag.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// The beginnings of gcc's and clang's.
#[rustfmt::skip]
const OF_COMPILERS: &[&str] = &[
    "-O", "-W", "-m", "-std=", "--std=", "-stdlib=", "-pipe", "-pthread", "-pedantic", "-ansi", "-nostd", "-w", "-Qunused-arguments",
    "--target=", "--gcc-toolchain=", "--gcc-install-dir=", "-g0", "-g1", "-g2", "-g3", "-ggdb", "-gdwarf", "-gline-", "-gz", "-gno-",
    "-fno-", "-fPIC", "-fpic", "-fPIE", "-fpie", "-fvisibility", "-fexceptions", "-frtti", "-fpermissive", "-fcommon", "-fwrapv",
    "-fstrict-", "-fstack-protector", "-fstack-clash-", "-fcf-protection", "-fomit-", "-ffunction-sections", "-fdata-sections",
    "-fasynchronous-unwind-", "-funwind-", "-ffast-math", "-ffp-", "-ffinite-", "-funsafe-math", "-fassociative-", "-fmath-errno",
    "-funroll-", "-ftree-", "-finline", "-fsigned-", "-funsigned-", "-fshort-", "-fchar8_t", "-fconcepts", "-fcoroutines", "-fconstexpr-",
    "-ftemplate-", "-fsized-", "-faligned-", "-fgnu89-", "-fms-extensions", "-fbuiltin", "-ffreestanding", "-frandom-seed=",
    "-fmessage-length=", "-fmax-errors=", "-ferror-limit=", "-fdiagnostics-color", "-fdiagnostics-show-", "-fcolor-diagnostics",
    "-ffile-prefix-map=", "-fdebug-prefix-map=", "-fmacro-prefix-map=",
];
/// Those that hand on, or begin like, a flag of another kind.
const NOT_OF_COMPILERS: &[&str] = &["-Wa,", "-Wp,", "-mllvm", "-module", "-wrapper", "-working-directory"];

/// The beginnings of those of ptxas, cudafe++, fatbinary, nvlink and lld, without their dashes.
#[rustfmt::skip]
const OF_GPU_TOOLS: &[&str] = &[
    "O", "opt-level", "verbose", "warn", "W", "disable-", "suppress-", "maxrregcount", "maxntid", "minnctapersm", "fmad", "dlcm", "dscm",
    "flcm", "fscm", "def-", "force-", "lineinfo", "generate-line-info", "device-debug", "allow-expensive-", "register-usage-level",
    "regUsageLevel", "compile-only", "extensible-", "return-at-end", "dont-merge-", "preserve-relocs", "split-compile", "compress",
    "diag_", "display_error_number", "promote_warnings", "gc-sections", "no-undefined", "strip-", "plugin-opt=-amdgpu-",
    "plugin-opt=-unroll-", "plugin-opt=-inline-", "orig_src_path_name=",
];

fn begins(word: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| word.starts_with(start.as_bytes()))
}

/// For a word of gcc or clang that begins with a dash, and that names no macro, folder of headers, input or output.
pub fn is_plain_compiler_flag(word: &OsStr) -> bool {
    let word = word.as_bytes();
    let is_macro = begins(word, &["-Wp,-D", "-Wp,-U"]) && !word[4..].contains(&b',');
    matches!(word, b"-g" | b"-fopenmp" | b"-fopenmp-simd")
        || is_macro
        || (begins(word, OF_COMPILERS) && !begins(word, NOT_OF_COMPILERS))
}

/// For a word that the user hands to one of those tools, be it a flag or the value of one.
pub fn is_plain_tool_word(word: &OsStr) -> bool {
    match word.as_bytes() {
        b"-v" | b"-w" | b"-g" | b"-c" | b"-s" => true,
        [b'-', b'-', flag @ ..] | [b'-', flag @ ..] => begins(flag, OF_GPU_TOOLS),
        value => value.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_'),
    }
}
