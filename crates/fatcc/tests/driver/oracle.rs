//! fatcc's objects are stock clang's, byte for byte.

use fatcc_testkit::{cuda12, cuda12_classic, cuda13, ggml, ggml_flags, installed};

use crate::space::{CUDA, HIP, Space};

#[test]
fn ggml_with_clang_22_through_preambles() {
    let space = Space::new().with_clang(22).with("FATCC_PREAMBLE", "project").with("MAKELEVEL", "1");
    for name in ["acc", "norm"] {
        space.like_clang(
            22,
            &format!(
                "{} --offload-arch=sm_90 {}/src/ggml-cuda/{name}.cu",
                ggml_flags().join(" "),
                ggml().display()
            ),
        );
    }
    assert_eq!((space.counter("preambles", "built"), space.counter("preambles", "used")), (2, 4));
}

#[test]
fn ggml_with_clang_19() {
    Space::new().with_clang(19).like_clang(
        19,
        &format!(
            "{} --offload-arch=sm_90 {}/src/ggml-cuda/clamp.cu",
            ggml_flags().join(" "),
            ggml().display()
        ),
    );
}

#[test]
fn thrust_whose_names_hold_the_list_of_targets() {
    let space = Space::new().with_clang(22);
    space
        .write("t.cu", include_str!("sources/thrust.cu"))
        .like_clang(22, "-O3 --offload-arch=sm_80,sm_90 t.cu");
}

#[test]
fn thrust_with_clang_19() {
    let space = Space::new().with_clang(19);
    space.write("t.cu", include_str!("sources/thrust.cu")).like_clang(19, "-O3 --offload-arch=sm_90 t.cu");
}

#[test]
fn rocprim_through_preambles() {
    let space = Space::new().with("MAKELEVEL", "1");
    let source = include_str!("sources/rocprim.hip");
    space
        .write("r.hip", source)
        .write("sibling.hip", source)
        .like_clang(19, "-O3 --offload-arch=gfx90a:xnack+ --offload-arch=gfx1030 r.hip");
    assert_eq!(space.counter("preambles", "used"), 3);
}

#[test]
fn under_many_flags() {
    // The back end fuses this under CUDA's default and -ffast-math, which it does not when given saved IR.
    let unfused = "__device__ __attribute__((noinline)) float f(float a, float b, float c) {\n#pragma clang fp contract(off)\nreturn a * b + c; }\n\
                   __global__ void g(float *p) { *p = f(p[1], p[2], p[3]); }\n";
    for (major, language) in [(22, CUDA), (19, CUDA), (19, HIP)] {
        let space = Space::new().with_clang(major);
        space.append("k.cu", unfused);
        for flags in [
            "",
            "-O2",
            "-O3 -ffast-math",
            "-Os -fPIC -ffunction-sections",
            "-O1 -flto",
            "-O1 -Xarch_host -fsanitize=address",
            "-O2 -Xarch_host -mavx2 -Xarch_device -DX",
        ] {
            space.like_clang(major, &format!("{language} {flags} k.cu"));
        }
    }
}

#[test]
fn with_debug_information() {
    Space::new().like_clang(19, &format!("{HIP} -O2 -g k.cu"));
    let space = Space::new().with_clang(22);
    for flags in ["-g", "-O2 -g", "-O2 -g --cuda-noopt-device-debug"] {
        space.fatcc(&format!("{CUDA} {flags} -cuid=unit -c k.cu -o ours.o")).ok();
        space.clang(22, &format!("{CUDA} {flags} -cuid=unit -c k.cu -o clang.o")).ok();
        assert_eq!(space.machine_code("ours.o"), space.machine_code("clang.o"), "{flags}");
    }
}

#[test]
fn a_source_without_device_code() {
    let space = Space::new().with_clang(19);
    space.write("plain.cu", "int answer() { return 42; }\n");
    space.like_clang(19, &format!("{CUDA} plain.cu"));
    space.like_clang(19, &format!("{HIP} plain.cu"));
}

#[test]
fn compressed_bundles_in_a_version_that_old_runtimes_read() {
    let space = Space::new();
    space.fatcc(&format!("{HIP} --offload-compress -c k.cu")).ok().says("ROCm is 6.2 or later");
    assert!(
        fatcc_container::elf::section(&space.read("k.o"), ".hip_fatbin")
            .unwrap()
            .unwrap()
            .starts_with(b"CCOB\x02\x00")
    );
    space.fatcc(&format!("{HIP} -c k.cu -o plain.o")).ok();
    assert_eq!(space.machine_code("k.o"), space.machine_code("plain.o"));
}

#[test]
fn a_linked_program_registers_what_its_images_hold() {
    let space = Space::new().with_fake_runtime();
    space.write("other.c", "int other(void) { int class = 1; return class; }\n");
    for (language, images) in [(CUDA, 3), (HIP, 2)] {
        space
            .fatcc(&format!("other.c runtime.o -O2 -std=c++17 {language} k.cu --cudart=none -o program"))
            .ok();
        assert!(space.run_registered("program", images).contains("variable bias"));
    }
}

#[test]
fn every_layout_of_toolkit_links_the_examples() {
    let example = |name| format!("{}/../../examples/saxpy.{name}", env!("CARGO_MANIFEST_DIR"));
    for (toolkit, runtime) in [(cuda12(), "static"), (cuda13(), "shared")] {
        let space = Space::new().with("CUDA_PATH", toolkit);
        space
            .fatcc(&format!("{} --cudart={runtime} -Werror -o program", example("cu")))
            .ok()
            .says("note: no target named");
        // With a GPU it prints a result, and without one the runtime's reason.
        let ran = space.run("./program");
        assert!(ran.stdout == "y[10] = 21\n" || ran.stderr.starts_with("saxpy: "), "{}", ran.stderr);
    }
    let space = Space::new().with("ROCM_PATH", installed("rocm-6.4"));
    space.fatcc(&format!("{} --offload-arch=gfx942,gfx11-generic -O2 -o program", example("hip"))).ok();
    assert_eq!(space.targets("program"), ["gfx11-generic", "gfx942"]);
}

#[test]
fn the_printed_commands_build_the_same_object() {
    let space = Space::new();
    for language in [CUDA, HIP] {
        let args = format!("{language} -O2 -MD '-DGREETING=\"it is $HOME\"' -c k.cu -o 'k 1.o'");
        let script = space.fatcc(&format!("-### {args}")).ok().stderr;
        space.write("build.sh", script).run("sh -e build.sh").ok();
        let pasted = (space.read("k 1.o"), space.read("k 1.d"));
        space.fatcc(&args).ok();
        assert!(pasted == (space.read("k 1.o"), space.read("k 1.d")));
    }
}

#[test]
fn cuobjdump_reads_what_inspect_lists() {
    let space = Space::new();
    // pip's CUDA 12 has no fatbinary, and then fatcc writes the fatbin itself.
    let classic = cuda12_classic().display().to_string();
    space.write("bare/bin/.keep", "").run(&format!("ln -s {classic}/include {classic}/nvvm bare")).ok();
    space.run(&format!("ln -s {classic}/bin/ptxas bare/bin")).ok();
    for flags in ["", "--offload-compress", "--cuda-path=bare"] {
        space.fatcc(&format!("{CUDA} {flags} -c k.cu")).ok();
        assert_eq!(space.targets("k.o"), ["sm_80", "sm_90", "compute_90"]);
        space.run(&format!("{classic}/bin/cuobjdump -lptx k.o")).ok().says("sm_90.ptx");
        space.run(&format!("{classic}/bin/cuobjdump -xelf all k.o")).ok();
        let cubins = [space.read("k.1.sm_80.cubin"), space.read("k.2.sm_90.cubin")];
        assert!(space.machine_code("k.o").iter().map(|(_, image)| image).eq(&cubins), "{flags}");
    }
    // fatbinary strips PTX of its comments, so only cubins can be packed alike.
    let cubins = "-nogpuinc --offload-arch=sm_80,sm_90a,sm_120 --no-cuda-include-ptx=all -cuid=unit -c k.cu";
    space.fatcc(&format!("{cubins} -o nvidias.o")).ok();
    space.fatcc(&format!("{cubins} --cuda-path=bare -o ours.o")).ok();
    space.assert_same("ours.o", "nvidias.o");
}

#[test]
fn spirv_is_bundled_under_clangs_name_for_it() {
    let space = Space::new().with_clang(22);
    // Only AMD's translator takes clang's IR, so this stands in for it.
    space.script("bin/llvm-spirv", "while [ $1 != -o ]; do shift; done; printf '\\003\\002\\043\\007' > $2");
    let root = space.path("");
    let space = space.with_tools_of(&root);
    for targets in ["amdgcnspirv", "amdgcnspirv,gfx90a"] {
        space.like_clang(22, &format!("-x hip -nogpuinc -nogpulib --offload-arch={targets} k.cu"));
    }
}
