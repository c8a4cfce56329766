//! Trimmed files still link, load and hand the runtime the right code.

use fatcc_inspect::CommandStatus;
use fatcc_testkit::{cuda12, llvm};

use crate::fixtures::{CLANG, NVCC};
use crate::harness::{Space, hip_bundle};
use crate::listing::{assert_agrees_with_bundler, assert_agrees_with_cuobjdump};

/// What the stand-in runtime would print if every unit had only `target`.
fn only(registered: &str, target: &str) -> String {
    let lines = registered.lines().filter(|line| *line == "unit" || line.split(' ').next() == Some(target));
    let expected: String = lines.map(|line| format!("{line}\n")).collect();
    assert!(expected.contains(target) && expected != registered, "{registered}");
    expected
}

/// Links `objects` in each of `ways`, trims the result, and runs it before and after `strip`.
fn assert_runs_trimmed(space: &Space, objects: &str, target: &str, ways: &[&str]) {
    let lld = llvm(22, "ld.lld");
    for way in ways {
        let flags = format!("-B{} {way} {objects} runtime.o", lld.parent().unwrap().display());
        let file = if way.contains("-shared") {
            space.tool("c++", &format!("{flags} -o library.so"));
            space.tool("c++", "main.o ./library.so -o program");
            "library.so"
        } else {
            space.tool("c++", &format!("{flags} main.o -o program"));
            "program"
        };
        let run = || space.tool(space.path("program"), "");
        let (expected, size) = (only(&run(), target), space.size(file));
        space.succeed(&format!("trim ./{file} --gpu {target} -o ./{file}"));
        assert_eq!(run(), expected, "{way}");
        assert!(space.size(file) < size, "{way}");
        space.tool("strip", file);
        assert_eq!(run(), expected, "{way}, stripped");
    }
}

const USUAL_WAYS: [&str; 3] = ["-pie", "-no-pie", "-shared"];

#[test]
fn every_kind_of_link_survives() {
    let space = Space::with(&NVCC);
    assert_runs_trimmed(&space, "first.o second.o", "sm_90", &USUAL_WAYS);
    let ways = [
        "-static",
        "-pie -Wl,-z,pack-relative-relocs",
        "-shared -Wl,--build-id=none,-z,noseparate-code",
        "-pie -fuse-ld=gold",
        "-shared -fuse-ld=gold -Wl,--build-id=none",
        "-pie -fuse-ld=lld",
        "-no-pie -fuse-ld=lld",
        "-shared -fuse-ld=lld -Wl,--build-id=none",
    ];
    assert_runs_trimmed(&space, "first.o second.o", "sm_80", &ways);
}

#[test]
fn a_device_link_survives_with_its_inputs() {
    assert_runs_trimmed(&Space::with(&NVCC), "rdc-first.o rdc-second.o link.o", "sm_90", &USUAL_WAYS);
}

#[test]
fn clangs_programs_survive() {
    let space = Space::with(&CLANG);
    assert_runs_trimmed(&space, "19-cuda-first.o 22-cuda-second.o", "sm_90", &USUAL_WAYS);
    assert_runs_trimmed(&space, "22-hip-first.o 19-hip-second.o", "gfx1030", &USUAL_WAYS);
    // A device link names its bundle with a global symbol.
    let link = "--hip-link -fgpu-rdc --offload-arch=gfx1030,gfx90a:xnack- -nogpulib -no-hip-rt -r 19-hip-rdc.o -o linked.o";
    space.tool(llvm(19, "clang++"), link);
    assert_runs_trimmed(&space, "22-hip-second.o linked.o", "gfx1030", &USUAL_WAYS);
}

#[test]
fn a_trimmed_file_can_be_trimmed_again() {
    let space = Space::with(&CLANG);
    space.tool("c++", "22-hip-first.o 22-hip-second.o runtime.o main.o -o program");
    let expected = only(&space.tool(space.path("program"), ""), "gfx90a:xnack-");
    space.succeed("trim ./program --gpu MI250 -o ./once");
    assert_eq!(space.targets("once"), ["gfx90a:xnack+ gfx90a:xnack-"; 2]);
    space.succeed("trim ./once --gpu gfx90a:xnack- -o ./twice");
    assert_eq!(space.tool(space.path("twice"), ""), expected);
    assert!(space.size("twice") < space.size("once"));
}

#[test]
fn objects_and_archives_still_link() {
    let space = Space::with(&NVCC);
    let program = |inputs: &str| {
        space.tool("c++", &format!("main.o -u spill -u _Z6lookupIiEvPT_ {inputs} -o program"));
        space.tool(space.path("program"), "")
    };
    space.tool("ld", "-r first.o second.o runtime.o -o merged.o");
    space.tool("ar", "rcs whole.a first.o second.o runtime.o");
    space.tool("ar", "rcsT thin.a first.o second.o runtime.o");
    for file in ["merged.o", "whole.a", "thin.a"] {
        space.succeed(&format!("trim ./{file} --gpu 8.6 -o ./trimmed-{file}"));
        assert_eq!(program(&format!("trimmed-{file}")), only(&program(file), "sm_80"));
    }
    assert!(space.read("trimmed-whole.a") == space.read("trimmed-thin.a"));
}

#[test]
fn relocatable_code_is_trimmed_in_every_form() {
    let space = Space::with(&CLANG);
    for major in [19, 22] {
        for (language, target) in [("cuda", "sm_90"), ("hip", "gfx1030")] {
            space.succeed(&format!("trim ./{major}-{language}-rdc.o --gpu {target} -o ./trimmed.o"));
            assert_eq!(space.targets("trimmed.o"), [target]);
        }
        let link = "--hip-link -fgpu-rdc --offload-arch=gfx1030 -nogpulib -no-hip-rt trimmed.o runtime.o main.o -o program";
        space.tool(llvm(major, "clang++"), link);
        assert!(space.tool(space.path("program"), "").contains("gfx1030"));
    }
}

#[test]
fn ptx_is_kept_as_needed_or_as_told() {
    let space = Space::with(&NVCC);
    for (flags, kept) in [
        ("--gpu H100", "sm_90"),
        ("--gpu B200,A10", "compute_80 sm_80"),
        ("--gpu H100 --keep-ptx", "compute_80 sm_90"),
    ] {
        space.succeed(&format!("trim ./first.o {flags} -o ./out.o"));
        assert_eq!(space.targets("out.o"), [kept]);
    }
    space
        .fatcc("trim ./first.o --gpu B200 --drop-ptx -o ./none.o")
        .assert(CommandStatus::Error, &["it needs compute_80"]);
    assert!(!space.path("none.o").exists());
}

#[test]
fn the_vendors_tools_read_what_we_compress() {
    let space = Space::with(&NVCC);
    space.succeed("trim ./second.o --gpu A100 --keep-ptx -o ./plain.o");
    for method in ["zstd", "lz4"] {
        space.succeed(&format!("trim ./second.o --gpu A100 --keep-ptx --compress={method} -o ./{method}.o"));
        assert!(
            space.images(&format!("{method}.o"), "")[0].iter().all(|image| image["compression"] == method)
        );
        assert!(space.size(&format!("{method}.o")) < space.size("plain.o"));
        assert_agrees_with_cuobjdump(&space, &cuda12(), &format!("{method}.o"));
    }
    let space = Space::with(&CLANG);
    space.tool("c++", "-shared 22-hip-compressed.o 22-hip-second.o -o library.so");
    space.succeed("trim ./library.so --gpu gfx1030 --compress -o ./library.so");
    assert!(space.images("library.so", "").concat().iter().all(|image| image["compression"] == "zstd"));
    assert_agrees_with_bundler(&space, "library.so");
}

#[test]
fn a_unit_that_code_refers_to_stays_where_it_is() {
    let space = Space::with(&NVCC);
    space.succeed("extract ./first.o --target sm_80 --target sm_90 -o ./");
    let images =
        "--image3=kind=elf,sm=80,file=first.1.sm_80.cubin --image3=kind=elf,sm=90,file=first.1.sm_90.cubin";
    space.tool(cuda12().join("bin/fatbinary"), &format!("-64 --create=own.fatbin {images}"));
    let source = |definition: &str| {
        let data = r#"asm(".section .nv_fatbin,\"a\"\n.balign 8\nown: .incbin \"own.fatbin\"\n.text");"#;
        space.write(
            "own.c",
            format!(
                "{data} extern const unsigned own[] __attribute__((visibility(\"hidden\"))); {definition}"
            ),
        );
    };
    let wrapper = r#"const void *wrapper[3] __attribute__((section(".nvFatBinSegment"))) = {(void *)0x1466243b1, own};"#;
    for (reference, way) in [("", "-pie"), (wrapper, "-pie"), (wrapper, "-fno-pie -no-pie")] {
        source(&format!(
            "{reference} int main(void) {{ const unsigned *volatile p = own; return *p != 0xba55ed50; }}"
        ));
        space.tool("cc", &format!("{way} first.o own.c second.o runtime.o -lstdc++ -o program"));
        space.succeed("trim ./program --gpu H100 -o ./trimmed");
        assert_eq!(
            space.tool(space.path("trimmed"), ""),
            only(&space.tool(space.path("program"), ""), "sm_90")
        );
    }
    source("const unsigned *middle = own + 100; int main(void) {}");
    space.tool("cc", "-pie own.c -o program");
    space.fatcc("trim ./program --gpu H100 -o ./refused").assert(CommandStatus::Error, &["into the middle"]);
}

#[test]
fn a_unit_without_code_for_a_gpu_is_refused_and_a_dry_run_writes_nothing() {
    let space = Space::new();
    space.write("row", [hip_bundle(&["gfx906", "gfx942"]), hip_bundle(&["gfx906", "gfx908"])].concat());
    space
        .fatcc("trim ./row --gpu MI300X -o ./out")
        .assert(CommandStatus::Error, &["unit 2", "--offload-arch=gfx942"]);
    space.fatcc("trim ./row --gpu H100 -o ./out").assert(CommandStatus::Error, &["for AMD GPUs"]);
    space
        .fatcc("trim ./row --gpu gfx906 --dry-run -o ./out")
        .assert(CommandStatus::Yes, &["would keep 2 of 4 images"]);
    assert!(!space.path("out").exists());
    space.succeed("trim ./row --gpu MI300X --allow-missing -o ./out");
    assert_eq!(space.targets("out"), ["gfx942", "gfx906"]);
}
