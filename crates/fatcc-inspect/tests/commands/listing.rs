//! `inspect` and `extract` agree with cuobjdump and LLVM's tools.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fatcc_inspect::CommandStatus;
use fatcc_testkit::{cuda12, cuda13, llvm};
use serde_json::Value;

use crate::fixtures::{CLANG, NVCC};
use crate::harness::{Space, hip_bundle};

/// The names of the files that `extract` writes, in order.
fn extract(space: &Space, words: &str) -> Vec<String> {
    space.succeed(&format!("extract -o ./ours {words}")).lines().map(str::to_owned).collect()
}

pub fn assert_agrees_with_cuobjdump(space: &Space, toolkit: &Path, file: &str) {
    let ours = extract(space, &format!("./{file}"));
    for (flag, extension) in [("-xelf", ".cubin"), ("-xptx", ".ptx")] {
        let listing = space.tool(toolkit.join("bin/cuobjdump"), &format!("-all {flag} all {file}"));
        let theirs: Vec<&str> = listing.split_whitespace().filter(|word| word.ends_with(extension)).collect();
        let ours: Vec<&String> = ours.iter().filter(|name| name.ends_with(extension)).collect();
        assert_eq!(ours.len(), theirs.len(), "{file}: {listing}");
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            let architecture = |name: &str| name.rsplit('_').next().map(str::to_owned);
            assert_eq!(architecture(ours), architecture(theirs));
            assert!(space.read(ours) == space.read(theirs), "{ours} differs from {theirs}");
        }
    }
}

/// Compares each unit of a file's `.hip_fatbin` with what clang-offload-bundler finds there.
pub fn assert_agrees_with_bundler(space: &Space, file: &str) {
    let document: Value = serde_json::from_str(&space.succeed(&format!("inspect --json ./{file}"))).unwrap();
    let bytes = space.read(file);
    for unit in document["files"][0]["units"].as_array().unwrap() {
        let figure = |name: &str| unit[name].as_u64().unwrap() as usize;
        space.write("unit", &bytes[figure("offset")..][..figure("size")]);
        let bundler = |words: &str| {
            space.tool(llvm(22, "clang-offload-bundler"), &format!("-type=o -input=unit {words}"))
        };
        let ours = extract(space, &format!("./{file} --unit {}", figure("number")));
        let mut ids = BTreeSet::new();
        for (image, ours) in unit["images"].as_array().unwrap().iter().zip(ours) {
            let id = format!("hipv4-amdgcn-amd-amdhsa--{}", image["target"].as_str().unwrap());
            // Old bundles have a host entry whose name clang 22 will list but not unbundle.
            let major = if unit["container"] == "bundle" { 19 } else { 22 };
            space.tool(
                llvm(major, "clang-offload-bundler"),
                &format!("-type=o -input=unit -unbundle -targets={id} -output=theirs"),
            );
            assert!(space.read(&ours) == space.read("theirs"), "{ours}");
            fs::remove_file(space.path(ours)).unwrap();
            ids.insert(id);
        }
        assert_eq!(
            ids,
            bundler("-list").lines().filter(|id| !id.starts_with("host")).map(str::to_owned).collect()
        );
    }
}

#[test]
fn nvccs_output_agrees_with_cuobjdump() {
    let space = Space::with(&NVCC);
    space.tool("c++", "link.o rdc-first.o rdc-second.o runtime.o main.o -o program");
    space.tool("ar", "rcs both.a first.o main.o second.o");
    for file in ["first.o", "rdc-second.o", "program", "both.a"] {
        assert_agrees_with_cuobjdump(&space, &cuda12(), file);
    }
    assert_agrees_with_cuobjdump(&space, &cuda13(), "cuda13.fatbin");
    let details = ["PTX 9.0, zstd, ptxas -O2", "fatbin, device link", "fatbin, relocatable", "1 (first.o)"];
    space
        .fatcc("inspect --units --images ./cuda13.fatbin ./program ./both.a")
        .assert(CommandStatus::Yes, &details);
}

#[test]
fn clangs_output_agrees_with_the_vendors_tools() {
    let space = Space::with(&CLANG);
    for major in [19, 22] {
        assert_agrees_with_cuobjdump(&space, &cuda12(), &format!("{major}-cuda-first.o"));
        space.tool("c++", &format!("-shared {major}-hip-compressed.o {major}-hip-second.o -o {major}.so"));
        assert_agrees_with_bundler(&space, &format!("{major}.so"));
        assert_eq!(space.targets(&format!("{major}.so")), ["gfx1030 gfx90a:xnack+ gfx90a:xnack-"; 2]);
        assert_eq!(space.images(&format!("{major}-hip-rdc.o"), "")[0][0]["kind"], "bitcode");
    }
    space.tool(llvm(22, "llvm-objcopy"), "--dump-section=.llvm.offloading=packed 22-cuda-rdc.o copy.o");
    space.tool(llvm(22, "llvm-offload-binary"), "packed --image=file=theirs,arch=sm_90");
    assert!(space.read(&extract(&space, "./22-cuda-rdc.o --target sm_90")[0]) == space.read("theirs"));
}

#[test]
fn a_cubins_resources_are_those_that_nvidias_tools_report() {
    let space = Space::with(&NVCC);
    for file in ["first.o", "second.o", "rdc-first.o", "cuda13.fatbin"] {
        let usage = space.tool(cuda13().join("bin/cuobjdump"), &format!("-res-usage {file}"));
        let theirs: Vec<&str> =
            usage.lines().map(str::trim).filter(|line| line.starts_with("REG:")).collect();
        let cubins =
            space.images(file, "--kernels").concat().into_iter().filter(|image| image["kind"] == "cubin");
        let kernels: Vec<Value> = cubins.map(|image| image["kernels"][0].clone()).collect();
        assert_eq!(kernels.len(), theirs.len());
        for (kernel, theirs) in kernels.iter().zip(theirs) {
            let ours = format!(
                "REG:{} STACK:{} SHARED:{} ",
                kernel["registers"], kernel["stack"], kernel["shared_memory"]
            );
            assert!(theirs.starts_with(&ours), "{file}: {ours} is not {theirs}");
        }
    }
    let cubin = &extract(&space, "./second.o --target sm_90")[0];
    let spills =
        space.tool(cuda12().join("bin/cuobjdump"), &format!("-elf {cubin}")).matches("SpillRefill").count();
    assert!(spills > 0);
    assert_eq!(space.images(cubin, "--kernels")[0][0]["kernels"][0]["spills"], spills);
    space.fatcc("inspect --kernels ./first.o").assert(CommandStatus::Yes, &["void lookup<int>(int*)"]);
}

#[test]
fn a_code_objects_resources_are_those_in_its_metadata() {
    let space = Space::with(&CLANG);
    for source in ["first", "second"] {
        let file = &extract(&space, &format!("./22-hip-{source}.o --target gfx90a:xnack-"))[0];
        let notes = space.tool(llvm(22, "llvm-readelf"), &format!("--notes {file}"));
        let theirs = |key: &str| -> u64 {
            notes.split(key).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
        };
        let image = &space.images(file, "--kernels")[0][0];
        assert_eq!(image["target"], "gfx90a:xnack-");
        let kernel = &image["kernels"][0];
        assert_eq!(kernel["registers"], theirs(".vgpr_count:"));
        assert_eq!(kernel["scalar_registers"], theirs(".sgpr_count:"));
        assert_eq!(kernel["shared_memory"], theirs(".group_segment_fixed_size:"));
        assert_eq!(kernel["stack"], theirs(".private_segment_fixed_size:"));
        assert_eq!(kernel["spills"], theirs(".vgpr_spill_count:") + theirs(".sgpr_spill_count:"));
    }
}

#[test]
fn a_lone_cubin_tells_its_suffix_and_whether_it_is_for_debugging() {
    let space = Space::new();
    space.write("k.ptx", ".version 8.8\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n");
    for toolkit in [cuda12(), cuda13()] {
        for target in ["sm_80", "sm_90", "sm_90a", "sm_100", "sm_100a", "sm_100f"] {
            space.tool(toolkit.join("bin/ptxas"), &format!("-arch={target} k.ptx -o k.cubin"));
            assert_eq!(space.targets("k.cubin"), [target]);
        }
    }
    space.tool(
        cuda12().join("bin/fatbinary"),
        "-64 -g --create=k.fatbin --image3=kind=elf,sm=100f,file=k.cubin",
    );
    let image = &space.images("k.fatbin", "")[0][0];
    assert_eq!((&image["target"], &image["debug"]), (&"sm_100f".into(), &true.into()));
    assert_eq!(space.images("k.ptx", "--kernels")[0][0]["kernels"][0]["name"], "k");
}

#[test]
fn extract_picks_by_target_unit_and_kernel() {
    let space = Space::with(&NVCC);
    space.tool("ar", "rcsT thin.a first.o main.o second.o");
    assert_eq!(
        extract(&space, "./thin.a --target 9.0"),
        ["ours/thin.1.sm_90.cubin", "ours/thin.2.sm_90.cubin"]
    );
    assert_eq!(extract(&space, "./thin.a --unit 2 --target compute_80"), ["ours/thin.2.compute_80.ptx"]);
    assert_eq!(extract(&space, "./thin.a --kernel lookup<int> --target sm_80"), ["ours/thin.1.sm_80.cubin"]);
    space
        .fatcc("extract ./thin.a --target gfx90a -o ./none")
        .assert(CommandStatus::No, &["no image matches"]);
    assert!(!space.path("none").exists());
}

#[test]
fn folders_and_wheels_are_searched() {
    let space = Space::new();
    fs::create_dir_all(space.path("package/lib")).unwrap();
    space.write("package/lib/kernels.so", hip_bundle(&["gfx942"]));
    space.write("package/__init__.py", "pass");
    space.tool("zip", "-r package.whl package");
    space.link("package/lib/another-name.so", "kernels.so".into());
    space.link("package/loop", PathBuf::from("."));
    for input in ["package", "package.whl"] {
        assert_eq!(space.targets(input), ["gfx942"]);
    }
    space
        .fatcc("explain ./ --gpu MI250")
        .assert(CommandStatus::No, &["package.whl(package/lib/kernels.so) on MI250"]);
    space.fatcc("inspect /bin/sh").assert(CommandStatus::Yes, &["no GPU code"]);
}
