//! In front of clang, CUDA and HIP get clang's own jobs, and so its images and defaults.

use fatcc_testkit::{DEBIAN_ROCM, cuda12_classic, llvm};

use super::is_transparent;
use crate::space::{HIP, Space};

fn clang(major: u32) -> String {
    let toolkits = format!("--cuda-path={} {}", cuda12_classic().display(), DEBIAN_ROCM.join(" "));
    format!(
        "{} {toolkits} -Qunused-arguments -Wno-unknown-cuda-version -cuid=unit",
        llvm(major, "clang++").display()
    )
}

#[test]
fn the_images_and_defaults_are_clangs() {
    for major in [19, 22] {
        for flags in [
            "-nogpuinc".to_owned(),
            "-nogpuinc -O2 --offload-arch=sm_80,sm_90 -Wall -MD".into(),
            "-nogpuinc --offload-arch=sm_80 --cuda-include-ptx=all -fgpu-rdc -g".into(),
            "-nogpuinc --offload-arch=sm_80 --cuda-device-only -o k.cubin".into(),
            "-x hip -nogpuinc -nogpulib".into(),
            format!("{HIP} -O2 -Wall --offload-compress -MMD -MP -MT 'a b'"),
            format!("{HIP} --offload-arch=gfx90a:xnack- -fgpu-rdc"),
            format!("{HIP} -Xarch_host -fsanitize=address"),
        ] {
            let space = Space::new().with("FATCC_ARCHS", "sm_86,gfx908").with("FATCC_CLANG", "absent");
            space.write("device.h", "").append("k.cu", "void f() { int unused; }\n#if __CUDA_ARCH__ || __HIP_DEVICE_COMPILE__\n#include \"device.h\"\n#endif\n");
            let line = format!("{} {flags} -c k.cu", clang(major));
            assert_eq!(is_transparent(&space, &line).status, Some(0), "{line}");
            assert!(space.counter("hits", "front end") > 0, "{line}");
        }
    }
}

#[test]
fn other_commands_are_cached_whole() {
    let space = Space::new();
    for flags in ["--offload-device-only -S", "-g -gsplit-dwarf -c", "-save-temps -c"] {
        assert_eq!(is_transparent(&space, &format!("{} {HIP} {flags} k.cu", clang(19))).status, Some(0));
    }
    assert_eq!(space.counter("hits", "C or C++"), 3);
}

#[test]
fn an_edit_to_host_code_runs_no_back_end_and_the_host_does_not_wait() {
    let (space, line) = (Space::new(), format!("{} {HIP} -O2 -c k.cu", clang(19)));
    space.fatcc(&line).ok();
    let work = space.append("k.cu", "int on_host;\n").work(&line);
    assert_eq!(["host pass", "back end", "lld", "bundle"].map(|step| work.count(step)), [1, 0, 0, 0]);
    space.write("k.cu", space.text("k.cu").replace("+ bias", "- bias")).run("rm k.o").ok();
    is_transparent(&space, &line);
}

#[test]
fn objects_link_wherever_clangs_do() {
    let space = Space::new();
    space.write("s.hip", "static __attribute__((device, used)) int counter = 1;\n");
    for (flags, outputs) in [("-fuse-cuid=random", ["a.o", "a.o"]), ("-fstack-usage", ["a.o", "b.o"])] {
        for (index, output) in outputs.iter().enumerate() {
            space.fatcc(&format!("clang++-19 {HIP} {flags} -c s.hip -o {output}")).ok();
            space.run(&format!("mv {output} {index}.o")).ok();
        }
        space.run("ld -r 0.o 1.o -o both.o").ok();
    }
}
