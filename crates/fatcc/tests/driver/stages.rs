//! Every cell of the manual's table of outputs, and the build as a pipeline.

use fatcc_testkit::llvm;

use crate::space::{CUDA, HIP, Space};

/// The rows of the manual's table: flags, then the files for CUDA and for HIP.
fn table() -> Vec<[String; 3]> {
    let page = include_str!("../../../../docs/stages.md");
    let rows = page
        .lines()
        .filter(|line| line.starts_with("| `-"))
        .map(|line| line.split('|').skip(1).take(3).map(|cell| cell.replace('`', "").trim().to_owned()));
    rows.map(|cells| cells.collect::<Vec<_>>().try_into().unwrap()).collect()
}

#[test]
fn the_manuals_table_is_true() {
    let space = Space::new();
    let languages = [
        (CUDA, "cuda-nvptx64-nvidia-cuda", ["sm_80", "sm_90"]),
        (HIP, "hip-amdgcn-amd-amdhsa", ["gfx1030", "gfx90a:xnack+"]),
    ];
    assert!(table().len() >= 30);
    for [flags, cuda, hip] in table() {
        for (cell, (language, kind, targets)) in [cuda, hip].iter().zip(languages) {
            let names =
                cell.split([',', ' ']).filter(|word| word.starts_with("k.") || word.starts_with("k-"));
            let names = names.flat_map(|name| {
                targets.map(|target| {
                    name.replace("TARGET", &format!("KIND-{target}"))
                        .replace("KIND", kind)
                        .replace("HOST", "host-x86_64-pc-linux-gnu")
                })
            });
            let mut expected: Vec<String> = names.collect();
            expected.sort();
            expected.dedup();
            let mut stdout = String::new();
            let added =
                space.added_by(|| stdout = space.fatcc(&format!("{language} {flags} k.cu")).ok().stdout);
            assert_eq!(added, expected, "{language} {flags}");
            assert_eq!(stdout.contains("scale"), cell.contains("stdout"), "{language} {flags}");
            assert_eq!(
                stdout.contains("__CLANG_OFFLOAD_BUNDLE__"),
                cell.contains("stdout, bundled"),
                "{language} {flags}"
            );
        }
    }
}

#[test]
fn several_outputs_cannot_share_a_name() {
    let space = Space::new();
    space
        .fatcc(&format!("{CUDA} --cuda-device-only -S k.cu -o k.s"))
        .fails("--gpu-bundle-output")
        .says("drop -o");
    space
        .write("sub/k.cu", "")
        .fatcc(&format!("{CUDA} -c k.cu sub/k.cu"))
        .fails("would both be compiled to 'k.o'");
    space.fatcc(&format!("{CUDA} -c k.cu -o k.cu")).fails("both an input and an output");
}

#[test]
fn every_stage_leads_to_the_same_machine_code() {
    for (language, preprocessed) in [(CUDA, "cui"), (HIP, "hipi")] {
        let space = Space::new();
        let flags = format!("{} -O2", language.replace("-x hip", ""));
        // The assembler pads with other no-ops than the compiler.
        let host_code = |name| {
            let listing =
                space.run(&format!("{} -d -j .text {name}", llvm(22, "llvm-objdump").display())).ok().stdout;
            listing.lines().skip(3).filter(|line| !line.contains("nop")).collect::<Vec<_>>().join("\n")
        };
        space.fatcc(&format!("{language} -O2 -c k.cu -o whole.o")).ok();
        for bundling in ["", "--gpu-bundle-output"] {
            for (stage, extension) in
                [("-E", preprocessed), ("-S -emit-llvm", "ll"), ("-c -emit-llvm", "bc"), ("-S", "s")]
            {
                space.fatcc(&format!("{language} -O2 {stage} {bundling} k.cu -o stage.{extension}")).ok();
                space.fatcc(&format!("{flags} -c stage.{extension}")).ok();
                let text = |name| {
                    space
                        .machine_code(name)
                        .into_iter()
                        .map(|(target, code)| (target, kernel_text(&code)))
                        .collect::<Vec<_>>()
                };
                assert_eq!(text("stage.o"), text("whole.o"), "{language} {stage} {bundling}");
                assert_eq!(host_code("stage.o"), host_code("whole.o"), "{language} {stage} {bundling}");
            }
        }
        // Loose files under clang's names, through two stages.
        space.fatcc(&format!("{language} -O2 -S -emit-llvm --no-gpu-bundle-output k.cu")).ok();
        let loose: Vec<String> =
            space.files().into_iter().filter(|name| name.starts_with('k') && name.ends_with(".ll")).collect();
        space.fatcc(&format!("-O2 -S --gpu-bundle-output {} -o next.s", loose.join(" "))).ok();
        space.fatcc("-O2 -c next.s").ok();
        assert_eq!((loose.len(), space.targets("next.o")), (3, space.targets("whole.o")));
    }
}

fn kernel_text(code: &[u8]) -> Vec<u8> {
    [".text._Z5scalePf", ".text"]
        .iter()
        .find_map(|name| fatcc_container::elf::section(code, name).unwrap())
        .unwrap()
        .to_vec()
}

#[test]
fn the_host_and_the_device_agree_on_the_unit_id() {
    let space = Space::new();
    let id = |flags: &str| {
        let ir = space.fatcc(&format!("-x hip -nogpuinc -nogpulib -S -emit-llvm -o - {flags}")).ok().stdout;
        ir.split("@__hip_cuid_").nth(1).unwrap().split(' ').next().unwrap().to_owned()
    };
    let host = id("--cuda-host-only --offload-arch=gfx90a,gfx908 k.cu");
    space.append("k.cu", "// edited\n").write("sub/k.cu", "");
    assert_eq!(host, id("--cuda-device-only --offload-arch=gfx1030 k.cu"));
    assert_ne!(host, id("--cuda-host-only -DVARIANT k.cu"));
    assert_ne!(host, id("--cuda-host-only sub/k.cu"));
}

#[test]
fn bundles_are_the_bundlers() {
    let space = Space::new();
    let bundler = llvm(19, "clang-offload-bundler").display().to_string();
    space.fatcc(&format!("{HIP} -cuid=unit --cuda-device-only -S --gpu-bundle-output k.cu -o ours.s")).ok();
    space
        .clang(19, &format!("{HIP} -cuid=unit --cuda-device-only -S --gpu-bundle-output k.cu -o clang.s"))
        .ok();
    space.assert_same("ours.s", "clang.s");
    space.fatcc(&format!("{CUDA} -S --gpu-bundle-output k.cu")).ok();
    assert!(space.text("k.s").contains("START__ cuda-nvptx64-nvidia-cuda--sm_90"));
    space.fatcc(&format!("{HIP} -E k.cu -o k.hipi")).ok();
    space.run(&format!("{bundler} -unbundle -type=hipi -targets=hip-amdgcn-amd-amdhsa--gfx1030 -input=k.hipi -output=one.hipi")).ok();
    assert!(space.text("one.hipi").contains("void scale"));
}

#[test]
fn one_depfile_lists_what_any_pass_reads() {
    let space = Space::new();
    space
        .write("a b.h", "")
        .write("host.h", "")
        .write("system/s.h", "#include \"t.h\"\n")
        .write("system/t.h", "");
    space.append("k.cu", "#if __CUDA_ARCH__ == 900\n#include \"a b.h\"\n#elif !defined __CUDA_ARCH__\n#include \"host.h\"\n#endif\n#include <s.h>\n");
    for cache in ["off", "on", "on"] {
        let run = |flags: &str| {
            space
                .run(&format!("env FATCC_CACHE={cache} fatcc {CUDA} -isystem system {flags} k.cu"))
                .ok()
                .stdout
        };
        run("-c -MMD -MP -MT 'x y' -MQ 'p$q' -MF deps");
        assert_eq!(space.text("deps"), "x y p$$q: k.cu bare.h host.h a\\ b.h\nbare.h:\nhost.h:\na\\ b.h:\n");
        run("-c -MD -o out.o");
        assert_eq!(space.text("out.d"), "out.o: k.cu bare.h host.h system/s.h system/t.h a\\ b.h\n");
        assert_eq!(run("-MM"), "k.o: k.cu bare.h host.h a\\ b.h\n");
    }
}

#[test]
fn standard_input_and_special_outputs() {
    let space = Space::new();
    space.run(&format!("sh -c 'fatcc {CUDA} -x cuda -c - -o k.o < k.cu'")).ok();
    assert_eq!(space.targets("k.o"), ["sm_80", "sm_90", "compute_90"]);
    assert!(space.added_by(|| _ = space.fatcc(&format!("{CUDA} -c k.cu -o /dev/null")).ok()).is_empty());
    assert!(!std::path::Path::new("/dev/null").is_file());
    space.fatcc(&format!("{CUDA} -g -gsplit-dwarf --coverage -c k.cu -o side.o")).ok();
    assert!(space.path("side.dwo").exists() && space.path("side.gcno").exists());
}
