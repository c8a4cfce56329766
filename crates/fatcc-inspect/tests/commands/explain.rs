//! `explain` judges every unit, and says what to do.

use std::io;

use clap::Parser;
use fatcc_inspect::CommandStatus::{Error, No, Yes};
use fatcc_inspect::{Context, Machine};
use fatcc_target::Version;
use fatcc_testkit::{cuda12, cuda13};
use serde_json::Value;

use crate::fixtures::{CLANG, NVCC};
use crate::harness::{CommandLine, Space, hip_bundle};

#[test]
fn cuda_code_loads_natively_by_jit_or_not_at_all() {
    let space = Space::with(&NVCC);
    for (line, outcome, phrases) in [
        ("explain ./first.o --gpu 8.6", Yes, &["8.6 (sm_86): loads", "native sm_80"][..]),
        ("explain ./first.o --gpu B200", Yes, &["JIT from PTX compute_80, given a driver for CUDA 12.9"]),
        ("explain ./first.o --gpu B200 --driver 12.8", No, &["wrong family", "PTX 8.8 is newer"]),
        ("explain ./first.o --gpu H100 --gpu T4", No, &["--offload-arch=sm_75", "void lookup<int>(int*)"]),
        ("explain ./first.o --gpu Orin", Yes, &["unconfirmed"]),
        ("explain ./first.o --gpu MI300X", No, &["wrong vendor"]),
        ("explain ./first.o --gpu nonsense", Error, &["unknown GPU 'nonsense'"]),
        ("explain ./main.o --gpu H100", Yes, &["no GPU code"]),
        ("CUDA_FORCE_PTX_JIT=1 explain ./first.o --gpu H100", Yes, &["JIT from PTX"]),
        ("CUDA_DISABLE_PTX_JIT=1 explain ./first.o --gpu B200", No, &["ruled out by CUDA_DISABLE_PTX_JIT"]),
    ] {
        space.fatcc(line).assert(outcome, phrases);
    }
}

#[test]
fn a_cubin_needs_a_driver_of_its_major_release() {
    let space = Space::with(&NVCC);
    space.tool(cuda12().join("bin/nvcc"), "-arch=sm_120 -cubin second.cu -o blackwell.cubin");
    for words in
        ["-cubin second.cu -o cuda13.cubin", "-dc second.cu -o cuda13.o", "-dlink cuda13.o -o link13.o"]
    {
        space.tool(cuda13().join("bin/nvcc"), &format!("-arch=sm_90 {words}"));
    }
    for file in ["cuda13.cubin", "cuda13.fatbin", "cuda13.o", "link13.o"] {
        let explain = |flags: &str| space.fatcc(&format!("explain ./{file} --gpu H100 {flags}"));
        explain("--driver 12.9").assert(No, &["a cubin of CUDA 13.0", "rebuild with CUDA 12", "spill"]);
        explain("--driver 13.0").assert(Yes, &["native sm_90"]);
        explain("").assert(Yes, &["assumed: the driver is for CUDA 13"]);
    }
    for line in ["./first.o --gpu H100", "./blackwell.cubin --gpu sm_120"] {
        space.succeed(&format!("explain {line} --driver 12.8"));
        space.fatcc(&format!("explain {line} --driver 11.8")).assert(No, &["a cubin of CUDA 12.9"]);
    }
}

#[test]
fn a_device_link_falls_back_on_its_inputs_and_an_empty_one_is_not_missed() {
    let space = Space::with(&NVCC);
    space.tool("c++", "link.o rdc-first.o rdc-second.o runtime.o main.o -o linked");
    space.fatcc("explain ./linked --gpu H100").assert(Yes, &["unit 1: native sm_90", "units 2, 3: not used"]);
    space.fatcc("explain ./linked --gpu B200").assert(Yes, &["links it again", "units 2, 3: JIT from PTX"]);
    space.fatcc("explain ./linked --gpu T4").assert(No, &["1 of 3 units"]);
    space.succeed("trim ./linked --gpu B200 -o ./trimmed");
    space.fatcc("explain ./trimmed --gpu B200").assert(Yes, &["links it again"]);

    space.tool(cuda12().join("bin/nvcc"), "-arch=sm_80 -cudart=shared first.o runtime.o main.o -o plain");
    space.fatcc("explain ./plain --gpu B200").assert(Yes, &["unit 1: not needed", "unit 2: JIT"]);
}

#[test]
fn one_unit_that_lacks_a_gpu_fails_the_library() {
    let space = Space::with(&CLANG);
    space.succeed("trim ./22-hip-second.o --gpu gfx90a:xnack+ -o ./lacking.o");
    space.tool("c++", "-shared 22-hip-first.o lacking.o -o library.so");
    let output = space.fatcc("explain ./library.so --gpu MI250X");
    output
        .assert(No, &["1 of 2 units", "xnack mismatch", "--offload-arch=gfx90a:xnack-", "spill", "assumed"]);
    assert!(!output.text.contains("lookup"));
    space
        .fatcc("HSA_XNACK=1 explain ./library.so --gpu MI250X")
        .assert(Yes, &["units 1, 2: native gfx90a:xnack+"]);
}

#[test]
fn a_library_that_picks_its_units_is_told_from_a_broken_one() {
    let space = Space::with(&NVCC);
    for (name, target) in [
        ("general", "-arch=compute_70 -code=sm_70,sm_90,sm_100"),
        ("new", "-arch=sm_100a"),
        ("stale", "-arch=compute_70 -code=sm_70"),
    ] {
        space.tool(cuda12().join("bin/nvcc"), &format!("{target} -w -c first.cu -o {name}.o"));
    }
    let explain = |members: &str, flags: &str| {
        space.write("library.a", "!<arch>\n");
        space.tool("ar", &format!("q library.a {members}"));
        space.fatcc(&format!("explain ./library.a {flags}"))
    };
    let output = explain("general.o new.o", "--gpu H100");
    output.assert(No, &["loads, if it picks its units at run time (1 of 2 units for other GPUs)"]);
    assert!(!output.text.contains("rebuild"), "{}", output.text);
    explain("general.o stale.o", "--gpu H100").assert(No, &["does not load (1 of 2 units)", "rebuild with"]);
    explain("new.o", "--gpu H100").assert(No, &["does not load"]);

    let json: Value =
        serde_json::from_str(&explain("general.o new.o", "--gpu H100,B200,A100 --json").text).unwrap();
    let verdicts =
        Vec::from_iter(json["results"].as_array().unwrap().iter().map(|result| &result["verdict"]));
    assert_eq!(verdicts, ["for_other_gpus", "loads", "does_not_load"]);
    assert!(json["version"] == 1 && json["loads"] == false);
    assert_eq!(json["results"][2]["groups"][0]["kernels"][0], "_Z6lookupIiEvPT_");

    let many = "general.o new.o stale.o ".repeat(50);
    let gpus = "--gpu T4,A100,H100,B200,sm_120";
    assert!(explain(&many, gpus).text.lines().count() <= 40);
    assert!(explain(&many, &format!("{gpus} --all")).text.contains("150 (stale.o)"));
}

#[test]
fn an_integrated_gpu_that_has_no_code_may_be_masked() {
    let mut space = Space::new();
    space.write("bundle", hip_bundle(&["gfx1100"]));
    let gpus = |targets: [&str; 2]| targets.map(|target| (String::new(), target.parse().unwrap())).into();
    space.machine.gpus = gpus(["gfx1036", "gfx1100"]);
    space.fatcc("explain ./bundle").assert(No, &["The integrated GPU, gfx1036", "HIP_VISIBLE_DEVICES=1"]);
    space.machine.gpus = gpus(["gfx1030", "gfx1100"]);
    assert!(!space.fatcc("explain ./bundle").text.contains("Mask"));
}

#[test]
fn hip_falls_back_on_generic_code_and_spirv() {
    let space = Space::new();
    space.write("bundle", hip_bundle(&["amdgcnspirv", "gfx1030", "gfx11-generic"]));
    space
        .fatcc("explain ./bundle --gpu gfx1101,MI300X")
        .assert(Yes, &["generic gfx11-generic", "JIT from SPIR-V"]);
    let overridden = space.fatcc("HSA_OVERRIDE_GFX_VERSION=10.3.0 explain ./bundle --gpu gfx1031");
    overridden.assert(Yes, &["by HSA_OVERRIDE_GFX_VERSION", "native gfx1030"]);
}

#[test]
fn the_machine_is_the_default() {
    let mut space = Space::new();
    space.write("k.ptx", ".version 8.8\n.target sm_80\n");
    space.fatcc("explain ./k.ptx").assert(Error, &["no GPU", "--gpu"]);
    let gpu = ("NVIDIA H100".to_owned(), "sm_90".parse().unwrap());
    space.machine = Machine { gpus: vec![gpu; 2], cuda_driver: Some(Version::new(12, 4)) };
    let output = space.fatcc("explain ./k.ptx");
    output.assert(No, &["a driver for CUDA 12.4"]);
    assert_eq!(output.text.matches("NVIDIA H100 (sm_90)").count(), 1);
    space.succeed("explain ./k.ptx --driver 13.0");
}

#[test]
fn a_closed_pipe_leaves_the_verdict() {
    let space = Space::new();
    space.write("bundle", hip_bundle(&["gfx1030"]));
    let (reader, mut writer) = io::pipe().unwrap();
    drop(reader);
    let line =
        CommandLine::parse_from(["fatcc", "explain", "--gpu=gfx942", space.path("bundle").to_str().unwrap()]);
    let machine = &|| Ok(Machine::default());
    let mut context =
        Context { machine, variable: &|_| None, columns: None, stdout: &mut writer, stderr: &mut io::sink() };
    assert_eq!(fatcc_inspect::run(line.command, &mut context), No);
}
