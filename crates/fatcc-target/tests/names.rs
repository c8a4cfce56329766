//! Reading and printing target names.

use fatcc_target::amd::{PROCESSORS, check_compatible};
use fatcc_target::nvidia::ARCHITECTURES;
use fatcc_target::{Target, TargetError, TargetId};

fn canonical(text: &str) -> String {
    text.parse::<Target>().map_or_else(|error| error.to_string(), |target| target.to_string())
}

#[test]
fn every_name_reads_back() {
    let nvidia = ARCHITECTURES.iter().map(|facts| facts.sm.to_string());
    for name in nvidia.chain(PROCESSORS.iter().map(|processor| processor.name.to_owned())) {
        assert_eq!(canonical(&name), name);
    }
}

#[test]
fn other_spellings_become_canonical() {
    for (text, expected) in [
        ("SM_80", "sm_80"),
        ("8.0", "sm_80"),
        ("90a", "sm_90a"),
        ("compute_100f", "compute_100f"),
        ("fiji", "gfx803"),
        ("amdgpu9.50", "gfx950"),
        ("amdgpu9.0a:xnack+", "gfx90a:xnack+"),
        ("amdgpu12.50s", "gfx1250-strict"),
        ("amdgpu9", "gfx9-generic"),
        ("amdgpu10.3", "gfx10-3-generic"),
        ("gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"),
        ("gfx906+xnack+sram-ecc", "gfx906:sramecc+:xnack+"),
        ("gfx906+sram-ecc", "gfx906:sramecc+"),
        ("gfx9-4-generic:xnack+", "gfx9-4-generic:xnack+"),
    ] {
        assert_eq!(canonical(text), expected);
    }
}

#[test]
fn mistakes_name_their_fix() {
    for (text, expected) in [
        ("sm80", "did you mean 'sm_80'?"),
        ("sm_80a", "did you mean 'sm_80'?"),
        ("gfx90A0", "did you mean 'gfx90a'?"),
        ("computer_90", "did you mean 'compute_90'?"),
        ("hopper", "targets look like"),
        ("gfx1030:xnack+", "gfx1030 has no xnack feature"),
        ("gfx90a:xnack+:xnack-", "names xnack twice"),
        ("gfx90a:xnack", "followed by '+' or '-'"),
        ("gfx906+sram-ecc+xnack", "write 'gfx906+xnack+sram-ecc'"),
    ] {
        assert!(canonical(text).contains(expected), "{text}: {}", canonical(text));
    }
}

#[test]
fn a_feature_is_named_in_all_ids_or_none() {
    let check = |list: &str| {
        check_compatible(&list.split(',').map(|id| id.parse().unwrap()).collect::<Vec<TargetId>>())
    };
    assert_eq!(check("gfx90a:xnack+,gfx90a:xnack-,gfx908,gfx9-generic"), Ok(()));
    for (list, expected) in [
        ("gfx90a,gfx90a:xnack+", "gfx90a:xnack+,gfx90a:xnack-"),
        ("gfx90a:sramecc+:xnack+,gfx90a:xnack+", "gfx90a:sramecc+:xnack+,gfx90a:sramecc-:xnack+"),
    ] {
        let Err(TargetError::Ambiguous { valid, .. }) = check(list) else { panic!("{list} was accepted") };
        assert_eq!(valid, expected);
        assert_eq!(check(&valid), Ok(()));
    }
}
