//! `native` and `fatcc gpus`, with a fake driver and a fake topology.

use crate::space::Space;

fn nvidia() -> Space {
    let space = Space::new();
    space
        .write("driver.c", include_str!("sources/driver.c"))
        .run("cc -shared -fPIC driver.c -o libcuda.so.1")
        .ok();
    let root = space.root();
    space.with("LD_LIBRARY_PATH", root)
}

#[test]
fn each_distinct_nvidia_gpu() {
    let space = nvidia();
    let build = |variables: &str| {
        space.run(&format!("env {variables} fatcc -nogpuinc --offload-arch=native,sm_75 -c k.cu"))
    };
    build("FAKE_GPUS=86,80,86").ok();
    assert_eq!(space.targets("k.o"), ["sm_75", "sm_80", "sm_86", "compute_86"]);
    build("FAKE_GPUS=86,80,86 CUDA_VISIBLE_DEVICES=1").ok();
    assert_eq!(space.targets("k.o"), ["sm_75", "sm_80", "compute_80"]);
    build("FAKE_GPUS=").fails("no NVIDIA GPU is visible; name the GPU instead, as in --offload-arch=sm_90");
    build("FAKE_GPUS=broken").fails("CUDA error 803");
    build("FAKE_GPUS=hang FATCC_GPU_TIMEOUT=0.3").fails("no answer in 0.3 s");

    space
        .run("env FAKE_GPUS=90 fatcc gpus --json")
        .ok()
        .says("\"name\": \"Fake 90\"")
        .says("\"cuda_driver\": \"12.4\"");
    space.run("env FAKE_GPUS= fatcc gpus").fails("No GPU is visible");
    space.run("env FAKE_GPUS=90 fatcc explain k.o").fails("PTX");
}

#[test]
fn code_straight_for_a_gpu_has_one_target() {
    let space = nvidia();
    space.write("f.c", "int f(int x) { return x + 1; }\n");
    let build = |gpus: &str, flags: &str| {
        space.run(&format!(
            "env FAKE_GPUS={gpus} fatcc --target=nvptx64-nvidia-cuda -march=native {flags} f.c"
        ))
    };
    assert_eq!(build("86,86", "-S -o -").ok().says(".target sm_86").stderr, "");
    build("86,80", "-S -o -").ok().says(".target sm_86").says("[-Wmulti-gpu]");
    build("86,80", "-S -Werror").fails("[-Werror,-Wmulti-gpu]");
    assert_eq!(build("86,80", "-c -Wno-multi-gpu").ok().stderr, "");
    assert_eq!(space.targets("f.o"), ["sm_86"]);
    // In CUDA it is the host's CPU, and no GPU is asked for.
    space.run("env FAKE_GPUS=hang fatcc -nogpuinc --offload-arch=sm_80 -march=native -c k.cu").ok();
}

#[test]
fn amd_gpus_as_the_runtime_filters_them() {
    let space = Space::new().with("FATCC_KFD_TOPOLOGY", "kfd");
    for (node, properties) in [
        (0, "gfx_target_version 0"),
        (2, "gfx_target_version 90010\ncapability 67108864\nunique_id 255"),
        (10, "gfx_target_version 100302"),
    ] {
        space.write(&format!("kfd/nodes/{node}/properties"), format!("simd_count 1\n{properties}\n"));
    }
    for (variables, expected) in [
        ("", "AMD 0: gfx90a:sramecc+:xnack-\nAMD 1: gfx1032\n"),
        // The kernel refuses xnack for the sake of the hidden GPU.
        ("HSA_XNACK=1 ROCR_VISIBLE_DEVICES=GPU-00000000000000FF", "AMD 0: gfx90a:sramecc+:xnack-\n"),
        ("HIP_VISIBLE_DEVICES=1,1,0", "AMD 0: gfx1032\nAMD 1: gfx90a:sramecc+:xnack-\n"),
        ("'HIP_VISIBLE_DEVICES=1, 0'", "AMD 0: gfx1032\n"),
        ("ROCR_VISIBLE_DEVICES=1,0 HIP_VISIBLE_DEVICES=0", "AMD 0: gfx1032\n"),
        ("CUDA_VISIBLE_DEVICES=1,7,0 HSA_OVERRIDE_GFX_VERSION=10.3.0", "AMD 0: gfx1030\n"),
        ("HSA_OVERRIDE_GFX_VERSION_2=9.0.0", "AMD 0: gfx900:xnack-\nAMD 1: gfx1032\n"),
    ] {
        let listed = space.run(&format!("env {variables} fatcc gpus")).ok().stdout;
        assert_eq!(
            listed
                .lines()
                .filter(|line| line.starts_with("AMD"))
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
            expected
        );
    }
    space.run("env HSA_OVERRIDE_GFX_VERSION=10.3 fatcc gpus").fails("three numbers");
    space.fatcc("-x hip -nogpuinc --offload-arch=native -c k.cu").ok();
    assert_eq!(space.targets("k.o"), ["gfx1032", "gfx90a"]);
    space
        .write("f.c", "int f;\n")
        .fatcc("--target=amdgcn-amd-amdhsa -mcpu=native -nogpulib -S f.c -o -")
        .ok()
        .says("--gfx90a")
        .says("multi-gpu");

    let tool = space.script("probe", "echo gfx908");
    space
        .fatcc(&format!(
            "-x hip -nogpuinc --offload-arch=native --offload-arch-tool={} -c k.cu",
            tool.display()
        ))
        .ok();
    assert_eq!(space.targets("k.o"), ["gfx908"]);
}
