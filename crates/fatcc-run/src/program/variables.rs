//! The variables that each tool reads. A test logs the tools' look-ups, and holds these lists to them.

use std::env;
use std::ffi::OsString;

use fatcc_cache::{Roots, bytes_of};

use super::tool::Tool;

/// What a variable can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Anything in the result.
    Result,
    /// The same, by naming folders or files of this machine.
    Places,
    /// It makes the tool write other files, or take flags that its command does not show.
    Hidden,
    /// The colours and layout of messages, and nothing else.
    Appearance,
    /// Nothing in the result, or nothing that a footprint does not hold.
    Nothing,
}

type List = &'static [(Effect, &'static [&'static str])];

/// The dynamic loader, and every program's need of temporary files and of other programs.
const COMMON: List = &[
    (Effect::Places, &["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT"]),
    (Effect::Nothing, &["PATH", "PWD", "TMPDIR", "TMP", "TEMP", "TEMPDIR", "MALLOC_CONF", "OPENSSL_ia32cap"]),
];

#[rustfmt::skip]
const GNU: List = &[
    (Effect::Result, &["SOURCE_DATE_EPOCH", "GNUTARGET", "GCC_EXTRA_DIAGNOSTIC_OUTPUT"]),
    (Effect::Places, &[
        "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "OBJCPLUS_INCLUDE_PATH", "COMPILER_PATH", "LIBRARY_PATH",
        "LPATH", "GCC_EXEC_PREFIX", "GCC_ROOT", "G++_ROOT", "BINUTILS_ROOT",
        // The locale can reach an object, in which gcc translates `<built-in>`.
        "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "LOCPATH", "NLSPATH", "GCONV_PATH", "OUTPUT_CHARSET",
    ]),
    (Effect::Hidden, &[
        "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "GCC_COMPARE_DEBUG", "COLLECT_AS_OPTIONS", "CXX_MODULE_MAPPER",
        "EXPERIMENTAL_SARIF_SOCKET",
    ]),
    (Effect::Appearance, &["TERM", "COLORTERM", "COLUMNS", "GCC_COLORS", "GCC_URLS", "TERM_URLS"]),
    (Effect::Nothing, &["MAKEFLAGS"]),
];

#[rustfmt::skip]
const LLVM: List = &[
    (Effect::Result, &[
        "LLVM_OVERRIDE_PRODUCER", "LLD_VERSION", "ELF_PACKAGE_METADATA", "COMPRESSED_BUNDLE_FORMAT_VERSION", "OFFLOAD_BUNDLER_COMPRESS",
        "OFFLOAD_BUNDLER_COMPRESSION_LEVEL", "OFFLOAD_BUNDLER_IGNORE_ENV_VAR", "OFFLOAD_BUNDLER_VERBOSE",
    ]),
    (Effect::Hidden, &["AS_SECURE_LOG_FILE", "LLD_REPRODUCE", "LLD_IN_TEST", "FORCE_LLD_DIAGNOSTICS_CRASH"]),
    (Effect::Appearance, &["TERM"]),
    // LLVM looks these up only to keep its own linker from dropping code.
    (Effect::Nothing, &["bar", "LLVM_IGNORED_ENV_VAR"]),
];

#[rustfmt::skip]
const CLANG_DRIVER: List = &[
    (Effect::Result, &["CLANG_NO_DEFAULT_CONFIG", "RC_DEBUG_OPTIONS", "RC_DEBUG_PREFIX_MAP"]),
    (Effect::Places, &["HIP_PATH", "ROCM_PATH", "HIP_DEVICE_LIB_PATH", "CLANG_MODULE_CACHE_PATH"]),
    (Effect::Hidden, &[
        "CCC_OVERRIDE_OPTIONS", "CC_LOG_DIAGNOSTICS", "CC_PRINT_HEADERS", "CC_PRINT_HEADERS_FORMAT", "CC_PRINT_INTERNAL_STAT",
        "CC_PRINT_OPTIONS", "CC_PRINT_PROC_STAT", "FORCE_CLANG_DIAGNOSTICS_CRASH",
    ]),
    (Effect::Appearance, &["NO_COLOR"]),
    (Effect::Nothing, &["CLANG_CRASH_DIAGNOSTICS_DIR"]),
];

#[rustfmt::skip]
const NVIDIA: List = &[
    (Effect::Result, &["NV_NVVM_VERSION", "LIBNVVM_NVVM_VERSION", "NVVM_IR_VER_CHK", "EDG_SUPPRESS_ASSERTION_LINE_NUMBER"]),
    (Effect::Places, &["EDG_BASE", "EDG_MODULES_PATH", "USR_INCLUDE"]),
    (Effect::Hidden, &["NVVMCCWIZ", "DUMP_KNOBS_TO_FILE", "CAN_FINALIZE_DEBUG"]),
    (Effect::Appearance, &["NOCOLOR", "EDG_COLORS", "GCC_COLORS", "TERM"]),
    (Effect::Nothing, &["LIBNVVM_DISABLE_CONCURRENT_API"]),
];

/// nvlink alone searches for libraries.
const NVLINK: List = &[(Effect::Places, &["LIBRARY_PATH"])];

/// nvcc's profile adds to any that it finds set.
#[rustfmt::skip]
const NVCC: List = &[
    (Effect::Result, &["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "_NVVM_BRANCH_", "_SPACE_", "_TARGET_DIR_", "_TARGET_SIZE_"]),
    (Effect::Places, &[
        "NVCC_CCBIN", "compiler-bindir", "CICC_PATH", "NVVMIR_LIBRARY_DIR", "INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "TOP", "_HERE_",
    ]),
    (Effect::Hidden, &[
        "CUDAFE_FLAGS", "NVVM_FLAGS", "PTXAS_FLAGS", "OCG_FLAGS", "NVLINK_FLAGS", "NVASM_FLAGS", "NVDISASM_FLAGS", "LLVMC_FLAGS",
        "LLVMDIS_FLAGS",
    ]),
];

/// Each variable that a tool reads, or that any which it may start does.
pub fn read_by(tool: Tool) -> impl Iterator<Item = (Effect, &'static str)> {
    let lists: &[List] = match tool {
        Tool::Gcc | Tool::Gnu => &[COMMON, GNU],
        Tool::Llvm => &[COMMON, LLVM],
        Tool::Nvidia => &[COMMON, LLVM, NVIDIA, NVLINK],
        Tool::Clang => &[COMMON, GNU, LLVM, CLANG_DRIVER, NVIDIA],
        Tool::Nvcc => &[COMMON, GNU, LLVM, CLANG_DRIVER, NVIDIA, NVCC],
    };
    lists.iter().copied().flatten().flat_map(|&(effect, names)| names.iter().map(move |&name| (effect, name)))
}

/// What a command sets on top of the variables of this process.
pub(crate) type Overrides = [(OsString, OsString)];

/// Those with one of these effects that a command gets.
pub(crate) fn values(tool: Tool, effects: &[Effect], overrides: &Overrides) -> Vec<(&'static str, OsString)> {
    let value = |name: &str| {
        overrides
            .iter()
            .rfind(|(set, _)| set == name)
            .map(|(_, value)| value.clone())
            .or_else(|| env::var_os(name))
    };
    let names = read_by(tool).filter(|(effect, _)| effects.contains(effect));
    names.filter_map(|(_, name)| Some((name, value(name)?))).collect()
}

/// As words for a key, those that can change more than the looks of a message.
pub(crate) fn for_key(tool: Tool, overrides: &Overrides, roots: &Roots) -> Vec<Vec<u8>> {
    let mut all = values(tool, &[Effect::Result, Effect::Places, Effect::Hidden], overrides);
    all.extend(
        Some(path_prefix(overrides)).filter(|prefix| !prefix.is_empty()).map(|prefix| ("PATH", prefix)),
    );
    all.iter().map(|(name, value)| [name.as_bytes(), b"=", &roots.hide(bytes_of(value))].concat()).collect()
}

/// Whether any makes the tool do what its command does not show.
pub(crate) fn any_is_hidden(tool: Tool) -> bool {
    !values(tool, &[Effect::Hidden], &[]).is_empty()
}

/// Those that a farm's worker gets; `None` if one is not text.
pub(crate) fn for_worker(tool: Tool, overrides: &Overrides) -> Option<Vec<(String, String)>> {
    let all = values(tool, &[Effect::Result], overrides).into_iter();
    all.map(|(name, value)| Some((name.to_owned(), value.into_string().ok()?))).collect()
}

/// What a command puts before this process's `PATH`.
pub(crate) fn path_prefix(overrides: &Overrides) -> OsString {
    let Some((_, path)) = overrides.iter().rfind(|(name, _)| name == "PATH") else { return OsString::new() };
    let (path, own) = (bytes_of(path), env::var_os("PATH").unwrap_or_default());
    fatcc_cache::path_of(path.strip_suffix(bytes_of(&own)).unwrap_or(path)).into()
}
