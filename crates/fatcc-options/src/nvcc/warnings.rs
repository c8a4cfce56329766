//! Keeping clang's warnings to what nvcc and GCC would say.

use super::actions::items;
use crate::parser::Parser;
use crate::table::{WrittenOption, joined};
use crate::{FlagRole, OptionError, Request};

/// The kinds of `-Werror` that are no warning's name in clang.
pub(super) const NVCC_ONLY: &[&str] = &[
    "all-warnings",
    "cross-execution-space-call",
    "default-stream-launch",
    "missing-launch-bounds",
    "ext-lambda-captures-this",
];

/// The warnings of clang that nvcc gives too. Only these become errors under `all-warnings`, so that a
/// source which is clean under nvcc builds.
#[rustfmt::skip]
const SHARED: &[&str] = &[
    "#warnings", "deprecated-declarations", "division-by-zero", "integer-overflow", "macro-redefined",
    "return-stack-address", "return-type", "shift-count-negative", "shift-count-overflow",
];

/// `-Werror KINDS`.
pub(super) fn as_errors(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    for kind in items(arg) {
        match kind.to_str().unwrap_or_default() {
            "all-warnings" => parser.nvcc.warnings_are_errors = true,
            "reorder" | "deprecated-declarations" => {
                parser.flag(FlagRole::Messages, [joined("-Werror=", kind)])
            }
            kind if NVCC_ONLY.contains(&kind) => {}
            _ => {
                return Err(
                    arg.invalid(format!("reorder, deprecated-declarations, {}", NVCC_ONLY.join(", ")))
                );
            }
        }
    }
    Ok(())
}

pub(super) fn all_as_errors() -> impl Iterator<Item = String> {
    SHARED.iter().map(|name| format!("-Werror={name}"))
}

/// The warnings that only clang gives for ordinary CUDA, or under a group's name that means less to GCC.
const NOISE: &[&str] = &[
    // For a `#pragma unroll` whose count is not known.
    "pass-failed",
    "cuda-compat",
    "deprecated-literal-operator",
    // For `#pragma nv_*`.
    "unknown-pragmas",
    "ignored-optimization-argument",
    "nan-infinity-disabled",
    // In C++, GCC's -Wconversion leaves these out.
    "sign-conversion",
];

/// The flags that silence each of those that the command line does not name.
pub(super) fn without_noise(request: &Request) -> Vec<String> {
    let is_named = |name: &&&str| request.has(&[&format!("-W{name}"), &format!("-Werror={name}")]);
    NOISE.iter().filter(|name| !is_named(name)).map(|name| format!("-Wno-{name}")).collect()
}
