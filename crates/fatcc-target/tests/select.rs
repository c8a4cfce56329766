//! Which image a GPU loads.

use fatcc_target::amd::{Feature, PROCESSORS};
use fatcc_target::nvidia::ARCHITECTURES;
use fatcc_target::select::{Caveat, Code, Gpu, Mismatch, Runtime, select};
use fatcc_target::{Target, TargetId, Version, product};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn code(target: Target) -> Code {
    match target {
        Target::Sm(sm) => Code::cubin(sm),
        Target::Compute(sm) => Code::Ptx { sm, isa: Some(Version::new(8, 8)) },
        Target::Amd(id) => Code::Amd(id),
    }
}

fn codes(targets: &str) -> Vec<Code> {
    targets.split(' ').map(|target| code(target.parse().unwrap())).collect()
}

fn verdict(images: &str, gpu: &str, runtime: &Runtime) -> Result<usize, Mismatch> {
    let choice = select(&codes(images), gpu.parse().unwrap(), runtime);
    choice.map(|choice| choice.index).map_err(|refusal| refusal.mismatches[0])
}

#[test]
fn each_gpu_gets_its_image_or_a_reason() {
    for (images, gpu, expected) in [
        ("compute_89 sm_80 sm_86 sm_90", "8.9", Ok(2)),
        ("sm_80 sm_80", "A100", Ok(0)),
        ("compute_80 compute_80 compute_70 sm_80", "H100", Ok(1)),
        ("sm_100f", "B300", Ok(0)),
        ("sm_86", "A100", Err(Mismatch::Newer)),
        ("sm_80", "H100", Err(Mismatch::OtherFamily)),
        ("compute_90a", "B200", Err(Mismatch::ArchitectureSpecific)),
        ("compute_100f", "RTX 5090", Err(Mismatch::FamilySpecific)),
        ("sm_100f", "10.1", Err(Mismatch::FamilySpecific)),
        ("amdgcnspirv gfx10-3-generic gfx1030", "gfx1030", Ok(2)),
        ("amdgcnspirv gfx10-3-generic gfx1030", "gfx1031", Ok(1)),
        ("amdgcnspirv gfx9-generic", "MI250X", Ok(0)),
        ("gfx90a:xnack+ gfx90a:xnack-", "gfx90a", Ok(1)),
        ("gfx90a gfx90a:xnack+", "gfx90a:xnack+", Ok(0)),
        ("gfx90a:xnack+", "gfx90a:xnack-", Err(Mismatch::Mode { feature: Feature::Xnack, needs: true })),
        ("gfx1030", "gfx1031", Err(Mismatch::OtherProcessor)),
        ("sm_90", "MI300X", Err(Mismatch::Foreign)),
    ] {
        assert_eq!(verdict(images, gpu, &Runtime::default()), expected, "{images} on {gpu}");
    }
}

#[test]
fn variables_and_the_driver_change_the_choice() {
    let with = |variable: &str| Runtime::from_variables(|name| (name == variable).then(|| "1".to_owned()));
    assert_eq!(verdict("sm_90 compute_80", "H100", &with("CUDA_FORCE_PTX_JIT")), Ok(1));
    let disabled = "CUDA_DISABLE_PTX_JIT";
    assert_eq!(verdict("compute_80", "H100", &with(disabled)), Err(Mismatch::Variable(disabled)));
    assert_eq!(verdict("gfx942 amdgcnspirv", "MI300X", &with("HIP_FORCE_SPIRV_CODEOBJECT")), Ok(1));
    assert_eq!(verdict("gfx90a:xnack- gfx90a:xnack+", "gfx90a", &with("HSA_XNACK")), Ok(1));

    let driver = |minor| Runtime { cuda_driver: Some(Version::new(12, minor)), ..Runtime::default() };
    assert_eq!(verdict("compute_80", "H100", &driver(9)), Ok(0));
    assert!(matches!(verdict("compute_80", "H100", &driver(8)), Err(Mismatch::PtxTooNew { .. })));

    let gpu: Gpu = "gfx1031".parse().unwrap();
    assert_eq!(gpu.overridden("9.0.10"), "gfx90a".parse());
    assert!(gpu.overridden("gfx1030").is_err());
}

#[test]
fn unconfirmed_rules_are_named() {
    for (images, gpu, caveat, rivals) in [
        ("sm_90 sm_90a", "H100", Caveat::SuffixRank, vec![0]),
        ("sm_80 compute_80", "Orin", Caveat::Tegra, vec![1]),
        ("gfx11-generic", "gfx1100", Caveat::RecentRocm, vec![]),
        ("gfx90a:xnack-", "MI210", Caveat::Assumed { feature: Feature::Xnack, on: false }, vec![]),
    ] {
        let choice = select(&codes(images), gpu.parse().unwrap(), &Runtime::default()).unwrap();
        assert_eq!((choice.caveats, choice.rivals), (vec![caveat], rivals));
    }
}

#[test]
fn every_product_names_its_own_target() {
    for (target, names) in product::PRODUCTS {
        for name in *names {
            assert_eq!(product::target(name), Some(target.parse().unwrap()), "{name}");
        }
    }
    assert_eq!("NVIDIA H100 80GB HBM3".parse(), Ok(Gpu::Nvidia(90)));
    assert!("gfx11-generic".parse::<Gpu>().is_err());
}

#[test]
fn the_names_that_nvidia_smi_prints() {
    for (name, number) in [
        ("NVIDIA GeForce RTX 4090 D", 89),
        ("NVIDIA GeForce RTX 5090 D v2", 120),
        ("GeForce GTX TITAN X", 52),
        ("GeForce GTX TITAN", 35),
        ("NVIDIA TITAN X (Pascal)", 61),
        ("GeForce GTX 960M", 50),
        ("NVIDIA GeForce RTX 3050 A Laptop GPU", 89),
        ("NVIDIA GeForce RTX 3050 6GB Laptop GPU", 86),
        ("Quadro RTX 4000 with Max-Q Design", 75),
        ("NVIDIA RTX 4000 SFF Ada Generation", 89),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", 120),
        ("NVIDIA GH200 144G HBM3e", 90),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", 80),
        ("GRID A100DX-1-10CME", 80),
        ("Tesla V100-DGXS-32GB", 70),
    ] {
        assert_eq!(name.parse(), Ok(Gpu::Nvidia(number)), "{name}");
    }
    for other_chip in ["RX 6800M", "RX 7700S", "Quadro M2000M", "RTX 4000"] {
        assert_eq!(product::target(other_chip), None, "{other_chip}");
    }
}

fn any_target() -> impl Strategy<Value = Target> {
    let nvidia = ARCHITECTURES.iter().flat_map(|facts| [Target::Sm(facts.sm), Target::Compute(facts.sm)]);
    let modes = PROCESSORS.iter().flat_map(|processor| Gpu::Amd(TargetId::any(processor)).modes());
    let amd = modes.map(|mode| mode.to_string().parse().unwrap());
    prop::sample::select(nvidia.chain(amd).collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_suggested_target_ends_a_refusal(targets in prop::collection::vec(any_target(), 0..12), gpu in any_target()) {
        let Ok(gpu) = Gpu::try_from(gpu) else { return Ok(()) };
        let mut images: Vec<Code> = targets.into_iter().map(code).collect();
        if let Err(refusal) = select(&images, gpu, &Runtime::default()) {
            prop_assert_eq!(refusal.mismatches.len(), images.len());
            images.push(code(refusal.rebuild_for));
            prop_assert_eq!(select(&images, gpu, &Runtime::default()).unwrap().index, images.len() - 1);
        }
    }
}
