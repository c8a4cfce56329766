//! How each program is recognised, and the variables that it reads. A test logs the tools' look-ups, and holds these lists to them.

use std::path::Path;

use fatcc_exec::{Catalog, Conventions, Influence, Signature, Tool, VariableList};

#[rustfmt::skip]
const OF_GNU: VariableList = &[
    (Influence::Result, &["SOURCE_DATE_EPOCH", "GNUTARGET", "GCC_EXTRA_DIAGNOSTIC_OUTPUT", "LDEMULATION", "LD_RUN_PATH", "COLLECT_NO_DEMANGLE"]),
    (Influence::Places, &[
        "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "OBJCPLUS_INCLUDE_PATH", "COMPILER_PATH", "LIBRARY_PATH",
        "LPATH", "GCC_EXEC_PREFIX", "GCC_ROOT", "G++_ROOT", "BINUTILS_ROOT",
        // The locale can reach an object, in which gcc translates `<built-in>`.
        "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "LOCPATH", "NLSPATH", "GCONV_PATH", "OUTPUT_CHARSET",
    ]),
    (Influence::Hidden, &[
        "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "GCC_COMPARE_DEBUG", "COLLECT_AS_OPTIONS", "CXX_MODULE_MAPPER",
        "EXPERIMENTAL_SARIF_SOCKET", "LIBCTF_DEBUG",
    ]),
    (Influence::Appearance, &["TERM", "COLORTERM", "COLUMNS", "GCC_COLORS", "GCC_URLS", "TERM_URLS"]),
    // The driver sets those for the programs that it starts.
    (Influence::Nothing, &["MAKEFLAGS", "COLLECT_GCC", "COLLECT_GCC_OPTIONS"]),
];

#[rustfmt::skip]
const OF_LLVM: VariableList = &[
    (Influence::Result, &[
        "LLVM_OVERRIDE_PRODUCER", "LLD_VERSION", "ELF_PACKAGE_METADATA", "COMPRESSED_BUNDLE_FORMAT_VERSION", "OFFLOAD_BUNDLER_COMPRESS",
        "OFFLOAD_BUNDLER_COMPRESSION_LEVEL", "OFFLOAD_BUNDLER_IGNORE_ENV_VAR", "OFFLOAD_BUNDLER_VERBOSE",
    ]),
    (Influence::Hidden, &["AS_SECURE_LOG_FILE", "LLD_REPRODUCE", "LLD_IN_TEST", "FORCE_LLD_DIAGNOSTICS_CRASH"]),
    (Influence::Appearance, &["TERM"]),
    // LLVM looks these up only to keep its own linker from dropping code.
    (Influence::Nothing, &["bar", "LLVM_IGNORED_ENV_VAR"]),
];

#[rustfmt::skip]
const OF_CLANG_DRIVER: VariableList = &[
    (Influence::Result, &["CLANG_NO_DEFAULT_CONFIG", "RC_DEBUG_OPTIONS", "RC_DEBUG_PREFIX_MAP"]),
    (Influence::Places, &["HIP_PATH", "ROCM_PATH", "HIP_DEVICE_LIB_PATH", "CLANG_MODULE_CACHE_PATH"]),
    (Influence::Hidden, &[
        "CCC_OVERRIDE_OPTIONS", "CC_LOG_DIAGNOSTICS", "CC_PRINT_HEADERS", "CC_PRINT_HEADERS_FORMAT", "CC_PRINT_INTERNAL_STAT",
        "CC_PRINT_OPTIONS", "CC_PRINT_PROC_STAT", "FORCE_CLANG_DIAGNOSTICS_CRASH",
    ]),
    (Influence::Appearance, &["NO_COLOR"]),
    (Influence::Nothing, &["CLANG_CRASH_DIAGNOSTICS_DIR"]),
];

#[rustfmt::skip]
const OF_NVIDIA: VariableList = &[
    (Influence::Result, &["NV_NVVM_VERSION", "LIBNVVM_NVVM_VERSION", "NVVM_IR_VER_CHK", "EDG_SUPPRESS_ASSERTION_LINE_NUMBER"]),
    (Influence::Places, &["EDG_BASE", "EDG_MODULES_PATH", "USR_INCLUDE"]),
    (Influence::Hidden, &["NVVMCCWIZ", "DUMP_KNOBS_TO_FILE", "CAN_FINALIZE_DEBUG"]),
    (Influence::Appearance, &["NOCOLOR", "EDG_COLORS", "GCC_COLORS", "TERM"]),
    (Influence::Nothing, &["LIBNVVM_DISABLE_CONCURRENT_API"]),
];

/// nvlink alone searches for libraries.
const OF_NVLINK: VariableList = &[(Influence::Places, &["LIBRARY_PATH"])];

/// nvcc's profile adds to any that it finds set.
#[rustfmt::skip]
const OF_NVCC: VariableList = &[
    (Influence::Result, &["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "_NVVM_BRANCH_", "_SPACE_", "_TARGET_DIR_", "_TARGET_SIZE_"]),
    (Influence::Places, &[
        "NVCC_CCBIN", "compiler-bindir", "CICC_PATH", "NVVMIR_LIBRARY_DIR", "INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "TOP", "_HERE_",
    ]),
    (Influence::Hidden, &[
        "CUDAFE_FLAGS", "NVVM_FLAGS", "PTXAS_FLAGS", "OCG_FLAGS", "NVLINK_FLAGS", "NVASM_FLAGS", "NVDISASM_FLAGS", "LLVMC_FLAGS",
        "LLVMDIS_FLAGS",
    ]),
];

/// The driver, be it `gcc` or `g++`.
pub const GCC: Tool = Tool { name: "gcc", variables: &[OF_GNU], searches_folders: true, ..Tool::ANY };
/// A program that gcc starts: the compiler proper, or one of binutils.
pub const GNU: Tool = Tool { name: "gnu", variables: &[OF_GNU], ..Tool::ANY };
/// The driver, which is also the compiler proper.
pub const CLANG: Tool = Tool {
    name: "clang",
    variables: &[OF_GNU, OF_LLVM, OF_CLANG_DRIVER, OF_NVIDIA],
    searches_folders: true,
    ..Tool::ANY
};
/// lld, and the programs with which clang packs GPU code.
pub const LLVM: Tool = Tool { name: "llvm", variables: &[OF_LLVM], ..Tool::ANY };
pub const NVCC: Tool = Tool {
    name: "nvcc",
    variables: &[OF_GNU, OF_LLVM, OF_CLANG_DRIVER, OF_NVIDIA, OF_NVCC],
    uses_shell: true,
    ..Tool::ANY
};
/// Any other program of NVIDIA's.
pub const NVIDIA: Tool = Tool { name: "nvidia", variables: &[OF_LLVM, OF_NVIDIA, OF_NVLINK], ..Tool::ANY };

const fn signature(hint: &'static str, words: &'static str, tool: Tool) -> Signature {
    Signature { hint, words, tool, asks_cpu: &[] }
}

pub static CATALOG: Catalog = Catalog {
    signatures: &[
        signature("cc1", "GGC heuristics", GNU),
        Signature {
            asks_cpu: &["--with-arch=native", "--with-tune=native", "--with-cpu=native"],
            ..signature("g", "Using built-in specs", GCC)
        },
        signature("clang", "unknown integrated tool", CLANG),
        signature("nvcc", "nvcc.profile", NVCC),
        signature("", "NVIDIA Corporation", NVIDIA),
        signature("lld", "lld is a generic driver", LLVM),
        signature("bundler", "A tool to bundle", LLVM),
        signature("offload", "A utility for bundling", LLVM),
        signature("linker-wrapper", "A wrapper utility over the host linker", LLVM),
        signature("nvlink-wrapper", "wraps around the NVIDIA", LLVM),
        signature("as", "GNU assembler", GNU),
        signature("objcopy", "--extract-dwo", GNU),
        signature("ld", "GNU ld", GNU),
        signature("collect2", "collect2 version", GNU),
    ],
    least_size,
};

fn least_size(output: &Path, start: &[u8]) -> u64 {
    let is_binary =
        ["o", "cubin", "fatbin", "out"].iter().any(|binary| output.extension() == Some(binary.as_ref()));
    fatcc_container::stated_size(start).unwrap_or(u64::from(is_binary))
}

/// Those of ptxas and the other programs of the CUDA toolkit.
pub const NVIDIA_CONVENTIONS: Conventions = Conventions {
    response_file_after: None,
    crash_messages: &[],
    memory_messages: &["Memory allocation failure", "std::bad_alloc'", "out of memory"],
    timing_lines: &["Compile time = "],
    gains_from_huge_pages: false,
};
