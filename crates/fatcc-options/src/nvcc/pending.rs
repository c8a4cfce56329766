//! The flags of nvcc whose meaning depends on others.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::Language;
use crate::table::WrittenOption;

/// What cannot be decided until the whole command line is read, since nvcc ignores order.
#[derive(Default)]
pub(crate) struct Pending {
    pub(super) arch: Option<WrittenOption>,
    pub(super) codes: Vec<WrittenOption>,
    pub(super) language: Option<Language>,
    pub(super) fast_math: bool,
    pub(super) flush_denormals: Option<bool>,
    pub(super) precise_division: Option<bool>,
    pub(super) precise_sqrt: Option<bool>,
    pub(super) fused_multiply_add: Option<bool>,
    pub(super) line_info: bool,
    pub(super) optimized_debug: bool,
    pub(super) keep: bool,
    pub(super) keep_folder: Option<PathBuf>,
    pub(super) run_args: Vec<OsString>,
    pub(super) forward_unknown: bool,
    pub(super) warnings_are_errors: bool,
    /// Options files being read, and read so far.
    pub(super) depth: usize,
    pub(super) files: usize,
}

impl Pending {
    pub(super) fn floating_point(&self) -> Vec<&'static str> {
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
            if self.precise_division.unwrap_or(!fast) {
                // `1 / sqrtf(x)` keeps its exact division.
                words.extend(["-mllvm", "-nvptx-rsqrt-approx-opt=false"]);
            }
        }
        if self.fused_multiply_add == Some(false) {
            words.extend(["-ffp-contract=off", "-Xcuda-ptxas", "--fmad=false"]);
        }
        words
    }
}
