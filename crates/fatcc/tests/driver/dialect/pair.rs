//! An nvcc, and a `fatcc-nvcc` that has the same toolkit and can only use clang.

use std::path::Path;

use fastrand::Rng;
use fatcc_testkit::{cuda12, cuda13};

use crate::space::{Space, setting};

/// `scripts/sweep` sets the variable, and so adds the slower half of some tests.
pub fn is_thorough() -> bool {
    setting("FATCC_SWEEP", 0) == 1
}

/// All of the cases under `scripts/sweep`, and otherwise the `count` that `FATCC_SWEEP_SEED` draws, in their order.
pub fn slice<T>(cases: impl IntoIterator<Item = T>, count: usize) -> Vec<T> {
    let cases = Vec::from_iter(cases);
    let drawn = Rng::with_seed(setting("FATCC_SWEEP_SEED", 1)).choose_multiple(0..cases.len(), count);
    cases
        .into_iter()
        .enumerate()
        .filter(|(index, _)| is_thorough() || drawn.contains(index))
        .map(|(_, case)| case)
        .collect()
}

pub fn clangs() -> Vec<u32> {
    if is_thorough() { vec![19, 22] } else { vec![22] }
}

pub struct Pair {
    pub space: Space,
    pub nvcc: String,
    pub ours: String,
    pub clang: u32,
}

impl Pair {
    /// CUDA 12.9 and this clang.
    pub fn with_clang(clang: u32) -> Self {
        Self::new(&cuda12(), clang)
    }

    pub fn cuda13() -> Self {
        Self::new(&cuda13(), 22)
    }

    fn new(toolkit: &Path, clang: u32) -> Self {
        // No source is compiled twice with the same flags.
        let space =
            Space::new().with_clang(clang).with("FATCC_PREAMBLE", "off").with("FATCC_CODEGEN", "clang");
        let nvcc = format!("{}/bin/nvcc -Wno-deprecated-gpu-targets", toolkit.display());
        Self { ours: format!("fatcc-nvcc {}", space.without_nvcc(toolkit)), space, nvcc, clang }
    }

    /// What `read` makes of nvcc's command and of ours.
    pub fn both<T>(&self, read: impl Fn(&str) -> T) -> [T; 2] {
        [read(&self.nvcc), read(&self.ours)]
    }
}
