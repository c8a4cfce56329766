//! Toolchains that are newer than fatcc, or than their own version says.

use std::path::Path;

use fatcc_container::elf;
use fatcc_testkit::{installed, llvm};

use crate::space::{CUDA, HIP, Space};

/// A space whose clang is clang 22 behind a script. `cases` may change each `$word`, and `after` follows the run.
fn behind_script(cases: &str, after: &str) -> Space {
    let (space, clang) = (Space::new(), llvm(22, "clang++"));
    let script = format!(
        "for word; do shift; case $word in {cases} esac; set -- \"$@\" \"$word\"; done\n{} \"$@\" {after}",
        clang.display()
    );
    let path = space.script("clang++", &script);
    // Such a script gives nothing but its command line.
    space.with("FATCC_CLANG", path).with("FATCC_CACHE", "off")
}

const NO_OLD_DRIVER: &str = "--no-offload-new-driver) word=--offload-new-driver;;";

#[test]
fn clang_23_is_an_oracle_too() {
    // It takes lld and the bundler from here, having none of its own.
    let space = Space::new().with_clang(23).with_tools_of(Path::new("/usr/lib/llvm-22"));
    for flags in ["", "-O3 -ffast-math", "-O2 -fgpu-rdc --no-offload-new-driver"] {
        space.like_clang(23, &format!("{CUDA} {flags} k.cu"));
    }
    space.like_clang(23, "-O2 --offload-arch=sm_90 -x cuda /dev/null");
    // Its old driver has an order of its own for several targets.
    space.like_clang(23, &format!("{HIP} --no-offload-arch=gfx1030 -O2 --no-offload-new-driver k.cu"));
    space.like_clang(23, &format!("{HIP} -O2 --cuda-device-only k.cu"));

    // Its assembly names the target with an environment.
    let device = "--offload-arch=gfx90a:xnack+ --cuda-device-only";
    space.fatcc(&format!("-x hip -nogpuinc -nogpulib {device} -S k.cu -o device.s")).ok();
    space.fatcc("-c device.s -o device.o").ok();
    assert_eq!(space.targets("device.o"), ["gfx90a:xnack+"]);
}

#[test]
fn without_the_old_driver_an_object_has_its_code_or_is_refused() {
    let space = behind_script(NO_OLD_DRIVER, "").with_fake_runtime();
    for (language, images) in [(CUDA, 2), (HIP, 2)] {
        space
            .fatcc(&format!("{language} -fgpu-rdc --no-offload-new-driver -c k.cu"))
            .ok()
            .says("'--no-offload-new-driver' has no effect");
        assert!(elf::section(&space.read("k.o"), ".llvm.offloading").unwrap().is_some());
        space.fatcc("k.o runtime.o --cudart=none -o program").ok();
        space.run_registered("program", images);
    }
    space
        .fatcc(&format!("{CUDA} -fgpu-rdc -Xcuda-ptxas -c -c k.cu"))
        .fails("cannot make relocatable objects in nvcc's format");
}

#[test]
fn nvccs_format_comes_from_the_flag_that_this_clang_has() {
    let flags = format!("{CUDA} -fgpu-rdc -cuid=unit -c k.cu");
    let space =
        behind_script(&format!("{NO_OLD_DRIVER} --cuda-emit-nvcc-abi) word=--no-offload-new-driver;;"), "");
    space.clang(22, &format!("{flags} --no-offload-new-driver -o clang.o")).ok();
    for clang in ["./clang++".into(), llvm(22, "clang++")] {
        space.run(&format!("env FATCC_CLANG={} fatcc {flags} --cuda-emit-nvcc-abi", clang.display())).ok();
        space.assert_same("k.o", "clang.o");
    }
}

#[test]
fn a_fat_binary_that_finds_no_place_is_an_error() {
    // This clang takes the fat binary and does not embed it.
    let space = behind_script(
        "-fcuda-include-gpubinary) word=-main-file-name;; -fembed-offload-object=*) word=-w;;",
        "",
    );
    space.write("functions.cu", "__attribute__((device)) int f() { return 1; }\n");
    for args in
        ["k.cu", "-fgpu-rdc k.cu", "-fgpu-rdc functions.cu", "-fgpu-rdc --no-offload-new-driver functions.cu"]
    {
        space.fatcc(&format!("{CUDA} -c {args} -o out.o")).fails("the host code has no place");
        assert!(!space.path("out.o").exists());
    }
    space.fatcc(&format!("{CUDA} -c functions.cu")).ok();
}

#[test]
fn clang_is_asked_before_a_target_is_refused() {
    // ROCm 6.4's clang says that it is 19, and builds gfx950.
    let as_19 = "2> said; status=$?; sed 's/clang version 22/clang version 19/' said >&2; exit $status";
    let space = behind_script("", as_19).with("FATCC_JOBS", "1");
    let libraries = format!("--rocm-device-lib-path={}", installed("rocm-6.4/lib/amdgcn/bitcode").display());
    for flags in [&libraries, "-nogpulib"] {
        space.fatcc(&format!("-x hip -nogpuinc {flags} --offload-arch=gfx950:xnack- -c k.cu")).ok();
        assert_eq!(space.targets("k.o"), ["gfx950:xnack-"]);
    }
    space.fatcc("-nogpuinc --offload-arch=sm_120 -c k.cu").ok();
    space
        .fatcc("-x hip -nogpuinc -nogpulib --offload-arch=gfx1310 -c k.cu")
        .fails("gfx1310 needs clang 23 or later");

    let space = behind_script("--offload-arch=gfx1900) word=--offload-arch=gfx1201;;", "");
    space.fatcc("-x hip -nogpuinc -nogpulib --offload-arch=gfx1900 -c k.cu").ok();
    assert_eq!(space.targets("k.o"), ["gfx1900"]);
    space.write("c.c", "int c;\n");
    for args in ["-x hip -nogpulib --offload-arch=gfx943 k.cu", "--offload-arch=gfx943 c.c"] {
        space.fatcc(&format!("-c {args}")).fails("does not build gfx943").says("did you mean 'gfx94");
    }
}

#[test]
fn amds_new_triples_and_module_flags() {
    let space = Space::new().with_clang(22);
    space.fatcc("-x hip -nogpuinc -nogpulib --offload-arch=amdgpu9.0a:xnack+ -c k.cu").ok();
    assert_eq!(space.targets("k.o"), ["gfx90a:xnack+"]);

    let flags = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"amdgpu.xnack\", i32 0}\n";
    space.write("new.ll", format!("; ModuleID = 'new'\ntarget triple = \"amdgpu9.0a-amd-amdhsa\"\n{flags}"));
    space.fatcc("-### -c new.ll").ok().says("-mcpu=gfx90a:xnack-");

    let id = "hip-amdgpu12.50s-amd-amdhsa--gfx1250-strict";
    let entries = [id, "hip-amdgpu9.50-amd-amdhsa--"]
        .map(|id| fatcc_container::bundle::BundleEntry::new(id, b"code".as_slice()));
    space.write("bundle", fatcc_container::bundle::write_binary(&entries, 1));
    assert_eq!(space.targets("bundle"), ["gfx1250-strict", "gfx950"]);
}
