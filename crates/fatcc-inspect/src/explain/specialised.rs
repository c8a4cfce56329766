//! Telling a library that picks its units at run time from one that is broken.
//!
//! Which kernels a program launches cannot be seen, so this goes by how the file is made up.

use std::collections::BTreeSet;

use fatcc_container::Unit;
use fatcc_target::select::{Gpu, Mismatch, Runtime, select};

use crate::judge::LoadVerdict;

/// Whether every unit that fails seems meant for other GPUs alone. That takes a general unit, which serves this GPU
/// and theirs. And either they are for later or for single architectures, as code that needs new instructions is, or
/// this GPU has units of its own that theirs cannot load. A unit that was built with stale flags has neither.
pub fn are_for_other_gpus(units: &[Unit], verdicts: &[LoadVerdict]) -> bool {
    let judged = || units.iter().zip(verdicts);
    let loaded: Vec<&Unit> = judged()
        .filter(|(_, verdict)| matches!(verdict, LoadVerdict::Loads(_)))
        .map(|(unit, _)| unit)
        .collect();
    let (mut failing, mut seen) = (
        judged().filter_map(|(unit, verdict)| match verdict {
            LoadVerdict::Fails(refusal) => Some((unit, refusal)),
            _ => None,
        }),
        BTreeSet::new(),
    );
    failing.all(|(unit, refusal)| {
        // Thousands of units have the same few lists of targets.
        if !seen.insert(Vec::from_iter(unit.images.iter().map(|image| &image.name))) {
            return true;
        }
        let theirs: Vec<Gpu> = unit.images.iter().filter_map(|image| image.target?.try_into().ok()).collect();
        let serves_theirs = |other: &&Unit| theirs.iter().any(|&gpu| serves(other, gpu));
        let all_are = |kinds: &[Mismatch]| refusal.mismatches.iter().all(|mismatch| kinds.contains(mismatch));
        let special = [Mismatch::Newer, Mismatch::ArchitectureSpecific, Mismatch::FamilySpecific];
        let has_counterpart = || {
            all_are(&[&special[..], &[Mismatch::OtherFamily, Mismatch::OtherProcessor]].concat())
                && !loaded.iter().all(serves_theirs)
        };
        loaded.iter().any(serves_theirs) && (all_are(&special) || has_counterpart())
    })
}

fn serves(unit: &Unit, gpu: Gpu) -> bool {
    select(&Vec::from_iter(unit.images.iter().map(|image| image.code())), gpu, &Runtime::default()).is_ok()
}
