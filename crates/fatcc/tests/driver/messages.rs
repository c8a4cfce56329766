//! What is printed.

use fatcc_testkit::cuda13;

use crate::space::{CUDA, Space};

#[test]
fn each_message_once_with_the_targets_that_gave_it() {
    let space = Space::new();
    space.append("k.cu", "#warning everywhere\n#if __CUDA_ARCH__ == 900\n#warning newest\n#endif\n");
    let expected = "k.cu:5:2: warning: everywhere [-W#warnings]\n    5 | #warning everywhere\n      |  ^\n\
                    k.cu:7:2: warning: newest [-W#warnings]\n    7 | #warning newest\n      |  ^\n\
                    fatcc: note: only when compiling for sm_90\n2 warnings generated.\n";
    for cache in ["off", "on", "on"] {
        assert_eq!(space.run(&format!("env FATCC_CACHE={cache} fatcc {CUDA} -c k.cu")).ok().stderr, expected);
    }
    space.fatcc(&format!("{CUDA} -c k.cu -fcolor-diagnostics")).ok().says("\x1b[0;1;35mwarning");
}

#[test]
fn a_failure_names_its_target_and_step_and_leaves_nothing() {
    let space = Space::new();
    space.append("k.cu", "#if __CUDA_ARCH__ == 800\n#error too old\n#endif\n").write("fine.cu", "");
    let added = space.added_by(|| {
        _ = space
            .fatcc(&format!("{CUDA} -MD -c fine.cu k.cu"))
            .fails("too old")
            .says("device pass for sm_80 of 'k.cu' failed")
    });
    assert_eq!((added.len(), std::fs::read_dir(space.path(".tmp")).unwrap().count()), (0, 0));
    space.fatcc(&format!("{CUDA} -Xcuda-ptxas --no-such -c fine.cu")).fails("ptxas for sm_");
}

#[test]
fn what_cannot_be_built_is_refused_before_any_compile() {
    let space = Space::new();
    space.fatcc("--offload-arch=sm_110 -c k.cu").fails("sm_110 needs CUDA 13.0 or later");
    space
        .fatcc(&format!("--cuda-path={} --offload-arch=sm_70 -c k.cu", cuda13().display()))
        .fails("sm_70 needs CUDA 12.9 or earlier");
    space
        .run("env FATCC_CLANG=clang++-19 fatcc --offload-arch=sm_100 -c k.cu")
        .fails("needs clang 20 or later");
    space.fatcc("-x hip --offload-arch=gfx1100 -c k.cu").fails("ROCm 6.4 or later");
    space
        .fatcc("--cuda-path=/nowhere -c k.cu")
        .fails("'/nowhere', named by --cuda-path, holds no CUDA toolkit");
    space.run("env FATCC_CLANG=true fatcc -c k.cu").fails("is not clang");
    space.run("env FATCC_JOBS=none fatcc -c k.cu").fails("FATCC_JOBS is 'none'; expected a number above 0");
    space.fatcc("-c absent.cu").fails("cannot read 'absent.cu'");
}

#[test]
fn explain_doctor_and_the_other_questions() {
    let space = Space::new();
    let added = space.added_by(|| {
        _ = space
            .fatcc("--explain -O2 -g --offload-arch=sm_90 -c k.cu")
            .ok()
            .says("ptxas level: -O2")
            .says("JIT level: -O3")
    });
    assert!(added.is_empty());
    space
        .fatcc("doctor")
        .ok()
        .says("CUDA 12.9 in")
        .says("named by CUDA_PATH")
        .says("which need CUDA 13.0 or later");
    space
        .run("env CUDA_PATH=/nowhere ROCM_PATH=/nowhere fatcc doctor")
        .fails("pip install")
        .says("apt install");
    space.fatcc("--version").ok().says("clang version");
    space.fatcc("--help").ok().says("--offload-arch=LIST").says("inspect");
    space.fatcc("-print-resource-dir").ok().says("lib/clang/");
    space
        .run("env FATCC_CODEGEN=clang fatcc-nvcc --version")
        .ok()
        .says("Cuda compilation tools, release 12.9, V12.9.");
    space.fatcc("completions bash").ok().says("--offload-arch");
    space.fatcc("completions man").ok().says(".TH fatcc");
}

#[test]
fn a_terminal_gets_colour_and_progress() {
    let space = Space::new().with("TERM", "xterm");
    let slow = space
        .script("slow", &format!("sleep 0.5; exec {}/bin/ptxas \"$@\"", fatcc_testkit::cuda12().display()));
    space.append("k.cu", "#warning w\n");
    space
        .run(&format!("script -qec 'fatcc {CUDA} --ptxas-path={} -c k.cu' /dev/null", slow.display()))
        .ok()
        .says("k.cu sm_80 ptxas")
        .says("\x1b[0;1;35m");
}
