//! `only_archs` keeps the images that some GPUs would load.

use crate::launcher::nvcc_space;
use crate::space::{HIP, Space};

#[test]
fn nvccs_targets() {
    let space = nvcc_space();
    let codes = "-gencode arch=compute_75,code=sm_75 --generate-code=arch=compute_80,code=[sm_80,sm_86] -gencode='arch=compute_90,code=\"sm_90,compute_90\"'";
    let cases = [
        ("sm_89", "sm_86"),
        ("7.5,sm_90,gfx90a", "sm_75 sm_90"),
        ("sm_120", "compute_90"),
        ("sm_70", "compute_90 sm_75 sm_80 sm_86 sm_90"),
    ];
    for (gpus, kept) in cases {
        space
            .run(&format!("env FATCC_ONLY_ARCHS={gpus} fatcc nvcc {codes} -fatbin n.cu -o {gpus}.fatbin"))
            .ok();
        let mut targets = space.targets(&format!("{gpus}.fatbin"));
        targets.sort();
        assert_eq!(targets.join(" "), kept, "{gpus}");
    }
    space.run("nvcc -gencode arch=compute_80,code=sm_86 -fatbin n.cu").ok();
    space.assert_same("sm_89.fatbin", "n.fatbin");
    space.run("env FATCC_ONLY_ARCHS=all fatcc nvcc -c n.cu").fails("expected native, or GPUs");
}

#[test]
fn clangs_targets() {
    let space = Space::new().with_clang(19);
    space.write("fatcc.toml", "only_archs = [\"gfx90a\", \"sm_86\"]");
    for driver in ["fatcc", "fatcc clang++-19"] {
        space.run(&format!("{driver} {HIP} --offload-arch=gfx906 -c k.cu")).ok();
        assert_eq!(space.targets("k.o"), ["gfx90a:xnack+"], "{driver}");
    }
    space.fatcc("-nogpuinc --offload-arch=sm_70,sm_80,sm_90 --no-cuda-include-ptx=all -c k.cu").ok();
    assert_eq!(space.targets("k.o"), ["sm_80"]);

    // This machine's GPUs are none of these.
    space.run(&format!("env FATCC_ONLY_ARCHS=native FATCC_KFD_TOPOLOGY=absent fatcc {HIP} -c k.cu")).ok();
    assert_eq!(space.targets("k.o").len(), 2);
}
