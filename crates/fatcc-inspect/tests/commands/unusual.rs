//! Concatenated entries, entries of unknown kinds, and objects that are bitcode.

use fatcc_inspect::CommandStatus::{Error, No, Yes};
use fatcc_testkit::{cuda_newest, cuda12_classic, cuda13, llvm};

use crate::fixtures::NVCC;
use crate::harness::Space;

#[test]
fn concatenated_entries_are_read_and_trimmed() {
    let space = Space::with(&NVCC);
    let targets = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]";
    for (flag, object) in [("--concat", "joined.o"), ("", "apart.o")] {
        space.tool(cuda_newest().join("bin/nvcc"), &format!("{targets} {flag} -c second.cu -o {object}"));
    }
    assert_eq!(space.targets("joined.o"), ["compute_90 sm_80 sm_90"]);
    space.fatcc("explain ./joined.o --gpu A100").assert(Yes, &["native sm_80"]);
    space.fatcc("explain ./joined.o --gpu T4").assert(No, &["spill"]);
    space.succeed("trim ./joined.o --gpu H100 -o ./trimmed.o");
    assert_eq!(space.targets("trimmed.o"), ["sm_90"]);

    let cubin = |object: &str| {
        let listed = space.tool(cuda13().join("bin/cuobjdump"), &format!("-xelf sm_90 {object}"));
        space.read(listed.split_whitespace().last().unwrap())
    };
    let extracted = space.succeed("extract ./joined.o --target sm_90 -o ./images");
    assert!(cubin("trimmed.o") == cubin("apart.o") && space.read(extracted.trim()) == cubin("apart.o"));
}

#[test]
fn an_entry_of_an_unknown_kind_is_not_judged_and_is_kept() {
    let space = Space::with(&NVCC);
    let mut fatbin = space.read("cuda13.fatbin");
    let kinds =
        |name: &str| Vec::from_iter(space.images(name, "")[0].iter().map(|image| image["kind"].to_string()));
    // The first entry's kind follows the fatbin's header.
    fatbin[16..18].copy_from_slice(&0x4000_u16.to_le_bytes());
    space.write("new.fatbin", fatbin);
    let output = space.fatcc("explain ./new.fatbin --gpu T4");
    output.assert(No, &["unknown (1 of 1 unit)"]);
    assert!(!output.text.contains("does not load") && !output.text.contains("rebuild"), "{}", output.text);
    space.succeed("trim ./new.fatbin --gpu A100 -o ./trimmed.fatbin");
    assert_eq!(kinds("trimmed.fatbin"), ["\"other\"", "\"cubin\""]);
}

#[test]
fn a_cubin_cut_short_is_an_error() {
    let space = Space::with(&NVCC);
    let cubin = space.read(space.succeed("extract ./first.o --target sm_90 -o ./images").trim());
    for missing in [1, 40, 300, cubin.len() / 2] {
        space.write("cut.cubin", &cubin[..cubin.len() - missing]);
        for line in
            ["inspect ./cut.cubin", "explain ./cut.cubin --gpu H100", "trim ./cut.cubin --gpu H100 -o ./out"]
        {
            space.fatcc(line).assert(Error, &["cut.cubin"]);
        }
    }
}

#[test]
fn objects_for_link_time_optimisation_are_listed() {
    let space = Space::with(&NVCC);
    let cuda = format!("-xcuda --cuda-path={} --offload-arch=sm_80", cuda12_classic().display());
    for major in [19, 22] {
        for (flags, target) in [(&cuda[..], "sm_80"), ("-xhip --offload-arch=gfx90a", "gfx90a")] {
            let common = "-c -O1 -w -nogpuinc -nogpulib -include prelude.h";
            space.tool(llvm(major, "clang++"), &format!("{flags} {common} -flto second.cu -o lto.o"));
            assert!(space.read("lto.o").starts_with(b"BC"));
            space.fatcc("inspect ./lto.o --kernels").assert(Yes, &[target, "spill"]);
            space.fatcc(&format!("explain ./lto.o --gpu {target}")).assert(Yes, &["native"]);
        }
    }
}
