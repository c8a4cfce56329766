//! After a trim, `explain` picks the same images for the GPUs that were kept.

use fatcc_container::bundle;
use fatcc_inspect::CommandStatus;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use crate::harness::{Space, hip_bundle};

const NVIDIA_TARGETS: [&str; 12] = [
    "sm_75",
    "sm_80",
    "sm_86",
    "sm_90",
    "sm_90a",
    "sm_100f",
    "sm_103",
    "sm_120",
    "compute_75",
    "compute_80",
    "compute_90a",
    "compute_100f",
];
const NVIDIA_GPUS: [&str; 8] = ["7.5", "8.0", "8.7", "8.9", "9.0", "10.0", "10.3", "12.1"];
const AMD_TARGETS: [&str; 8] = [
    "gfx906",
    "gfx90a:xnack+",
    "gfx90a:xnack-",
    "gfx942:sramecc-",
    "gfx9-4-generic",
    "gfx1030",
    "gfx10-3-generic",
    "amdgcnspirv",
];
const AMD_GPUS: [&str; 6] = ["gfx906", "gfx90a", "gfx90a:xnack+", "gfx942", "gfx1030", "gfx1031"];

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A fatbin in which every cubin is an ELF header with no sections.
fn fatbin(targets: &[&str]) -> Vec<u8> {
    let entry = |target: &&str| {
        let (prefix, digits) = target.split_once('_').unwrap();
        let number: u64 = digits.trim_end_matches(['a', 'f']).parse().unwrap();
        let flags = u64::from(digits.ends_with('a')) << 20 | u64::from(digits.ends_with('f')) << 21;
        let kind = if prefix == "sm" { 2 } else { 1 };
        let header = [64 << 32 | kind, 128, 0, number << 32 | 8 << 16, 0, flags, 0, 0];
        let mut entry = [header.map(u64::to_le_bytes).as_flattened(), b"\x7fELF\x02\x01"].concat();
        entry.resize(64 + 128, 0);
        entry
    };
    let entries: Vec<u8> = targets.iter().flat_map(entry).collect();
    [&0x0010_0001_ba55_ed50_u64.to_le_bytes()[..], &(entries.len() as u64).to_le_bytes(), &entries].concat()
}

fn units(targets: &'static [&str]) -> impl Strategy<Value = Vec<Vec<&'static str>>> {
    prop::collection::vec(subsequence(targets, 3..=targets.len()).prop_shuffle(), 1..4)
}

fn assert_same_choice(file: Vec<u8>, gpus: &[&str], flags: &str) {
    let (space, gpus) = (Space::new(), gpus.join(","));
    space.write("file", file);
    let explain = || space.fatcc(&format!("explain ./file --gpu {gpus}"));
    let before = explain();
    let trim = space.fatcc(&format!("trim ./file --gpu {gpus} {flags} -o ./file"));
    assert!(trim.outcome == CommandStatus::Yes || before.outcome == CommandStatus::No, "{}", trim.text);
    let choices = |text: &str| -> Vec<String> {
        text.lines().filter(|line| line.starts_with("  unit")).map(str::to_owned).collect()
    };
    assert_eq!(choices(&explain().text), choices(&before.text));
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn fatbins(
        units in units(&NVIDIA_TARGETS),
        gpus in subsequence(&NVIDIA_GPUS, 1..4),
        flags in select(&["", "--keep-ptx", "--compress", "--compress=lz4"]),
    ) {
        assert_same_choice(units.iter().flat_map(|targets| fatbin(targets)).collect(), &gpus, flags);
    }

    #[test]
    fn bundles(units in units(&AMD_TARGETS), gpus in subsequence(&AMD_GPUS, 1..4), version in 0..4_u16) {
        let unit = |targets: &Vec<&str>| match version {
            0 => hip_bundle(targets),
            _ => bundle::compress(&hip_bundle(targets), version, 3).unwrap(),
        };
        assert_same_choice(units.iter().flat_map(unit).collect(), &gpus, "");
    }
}
