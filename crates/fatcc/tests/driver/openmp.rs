//! OpenMP's offloading, and the other kinds that go to clang's own driver.

use fatcc_testkit::{cuda12, installed, llvm};

use crate::space::{CUDA, Space};

const MAIN: &str = "#include \"fill.h\"
int main(void) { float y[4] = {0}; fill(y); return y[3] != 3 * STEP; }
";
const FILL: &str = "#include \"fill.h\"
void fill(float *y) {
#pragma omp target teams distribute parallel for map(y[0:4])
    for (int i = 0; i < 4; i++) y[i] = i * STEP;
}
";
const BOTH: &str = "-O2 -fopenmp --offload-arch=sm_80,gfx90a:xnack+";

fn space(major: u32) -> Space {
    let space = Space::new().with_clang(major);
    space.write("fill.h", "#ifndef STEP\n#define STEP 2\n#endif\nvoid fill(float *y);\n");
    space.write("main.cpp", MAIN).write("fill.cpp", FILL).write("fill.c", FILL);
    if major != 19 {
        return space;
    }
    let runtimes = installed("openmp-19/usr/lib/llvm-19/lib");
    space.with("LIBRARY_PATH", &runtimes).with("LD_LIBRARY_PATH", runtimes)
}

#[test]
fn objects_are_clangs() {
    let confined = "-Xarch_device -DSTEP=5 -Xarch_host -O1 -Xarch_sm_80 -O3 -Xcuda-ptxas -O1";
    for (major, args) in [
        (19, format!("{BOTH} -x c fill.c")),
        (
            19,
            "-g -fopenmp -fopenmp-targets=amdgcn-amd-amdhsa -Xopenmp-target -march=gfx1030 fill.cpp"
                .to_owned(),
        ),
        (22, format!("{BOTH} --offload-arch=sm_90,gfx90a:xnack- -nogpulib {confined} fill.cpp")),
        (22, format!("{BOTH} -nogpulib -foffload-lto -Xarch_amdgcn -DSTEP=7 fill.cpp")),
        (
            22,
            "-fopenmp=libomp -fopenmp-targets=nvptx64 --offload-arch=sm_90 -nogpulib -x c fill.c".to_owned(),
        ),
    ] {
        let space = space(major);
        space.like_clang(major, &args);
        assert!(!space.targets("ours.o").is_empty(), "{args}");
    }
}

#[test]
fn programs_are_clangs_and_can_be_inspected() {
    let space = space(19);
    space.fatcc(&format!("{BOTH} -MMD -c main.cpp fill.cpp")).ok();
    assert_eq!(
        space.text("fill.d").split_whitespace().collect::<Vec<_>>(),
        ["fill.o:", "fill.cpp", "fill.h"]
    );
    space.run("ar rc libfill.a fill.o").ok();
    for inputs in ["main.o -L. -lfill", "main.cpp fill.cpp"] {
        space.fatcc(&format!("{BOTH} {inputs} -o ours")).ok();
        space.clang(19, &format!("{BOTH} {inputs} -o clangs")).ok();
        space.assert_same("ours", "clangs");
    }
    // Stock clang finds neither ptxas nor nvlink in conda's layout.
    space.fatcc(&format!("{BOTH} --cuda-path={} main.cpp fill.cpp -o condas", cuda12().display())).ok();
    assert_eq!(space.machine_code("condas").len(), 2);
    // Without a GPU, the region runs on the host.
    space.run("./ours").ok();
    for file in ["fill.o", "ours"] {
        space
            .fatcc(&format!("inspect --kernels {file}"))
            .ok()
            .says("__omp_offloading_")
            .says("gfx90a:xnack+");
        space.fatcc(&format!("explain {file} --gpu A100,gfx90a:xnack+")).ok();
        space.fatcc(&format!("explain {file} --gpu H100")).fails("--offload-arch=sm_90");
    }
    space.fatcc("-r main.o fill.o -o partial.o").ok();
    assert_eq!(space.machine_code("partial.o").len(), 4);
}

#[test]
fn compiles_and_links_are_cached() {
    let space = space(19);
    for (step, hits) in [(2, 0), (2, 3), (3, 3)] {
        space.write("step.h", format!("#define STEP {step}\n"));
        for args in ["-include step.h -MD -c main.cpp fill.cpp", "main.o fill.o -o program"] {
            space.fatcc(&format!("{BOTH} {args}")).ok();
        }
        space.clang(19, &format!("{BOTH} -include step.h main.cpp fill.cpp -o clangs")).ok();
        assert!(space.machine_code("program") == space.machine_code("clangs"));
        space.run("sh -c './program && rm program main.[od] fill.[od]'").ok();
        assert_eq!(space.counter("hits", "offloading driver"), hits);
    }
}

#[test]
fn a_program_may_have_cuda_too() {
    let space = space(19);
    let openmp = "-O2 -fopenmp --offload-arch=sm_80";
    space.fatcc(&format!("{openmp} -c fill.c")).ok();
    for format in ["", "-fgpu-rdc", "-fgpu-rdc --offload-new-driver"] {
        space.fatcc(&format!("-nogpuinc --offload-arch=sm_80 {format} -c k.cu")).ok();
        space.fatcc(&format!("{openmp} k.o fill.o -o program")).ok();
        space.fatcc("inspect --kernels program").ok().says("__omp_offloading_").says("scale(float*)");
    }
}

#[test]
fn native_is_the_gpus_of_both_vendors() {
    let space = space(22);
    let probe = space.script("probe", "echo sm_86; echo gfx1030; echo sm_86");
    let native = format!("-fopenmp -nogpulib --offload-arch=native --offload-arch-tool={}", probe.display());
    for (flags, expected) in [("", &["gfx1030", "sm_86"][..]), ("-fopenmp-targets=nvptx64", &["sm_86"])] {
        space.fatcc(&format!("{native} {flags} -c fill.c")).ok();
        assert_eq!(Vec::from_iter(space.machine_code("fill.o").into_iter().map(|(name, _)| name)), expected);
    }
}

#[test]
fn other_stages_write_clangs_files() {
    let space = space(22);
    for stage in ["-S --offload-device-only", "-c -save-temps", "-S -emit-llvm", "-fsyntax-only"] {
        let args = format!("-fopenmp -nogpulib --offload-arch=sm_80,sm_90 {stage} fill.cpp");
        let clangs = space.added_by(|| _ = space.clang(22, &args).ok());
        assert_eq!(space.added_by(|| _ = space.fatcc(&args).ok()), clangs, "{stage}");
    }
    space.fatcc(&format!("{BOTH} -nogpulib -E fill.c")).ok().says("y[i] = i * 2");
    space.fatcc(&format!("{BOTH} -nogpulib -MM fill.c")).ok().says("fill.o: fill.c");
    for (flags, cause) in [
        ("--offload-arch=compute_80", "PTX alone"),
        ("--offload-arch=gfx90a", "cannot be built together"),
        ("-lineinfo", "cannot take nvcc's flags"),
    ] {
        space.fatcc(&format!("{BOTH} {flags} -c fill.c")).fails(cause);
    }
}

#[test]
fn beside_cuda_or_without_targets_openmp_stays_on_the_host() {
    let space = space(22).with("FATCC_ARCHS", "sm_80").with_fake_runtime();
    for args in [
        "-fopenmp",
        "-fopenmp -arch=sm_80",
        "-fopenmp -fno-openmp --offload-arch=sm_80",
        &format!("-fopenmp {CUDA} k.cu"),
    ] {
        space.fatcc(&format!("{args} -c fill.c")).ok();
        assert_eq!(space.targets("fill.o"), [""; 0], "{args}");
    }
    space.fatcc(&format!("-fopenmp {CUDA} k.o fill.o runtime.o --cudart=none -o program")).ok();
    space.run_registered("program", 3);
}

#[test]
fn other_kinds_of_offloading_get_their_targets() {
    let space = space(22);
    space.fatcc("-### --hipstdpar --offload-arch=gfx1030 -c fill.cpp").ok().says("--offload-arch=gfx1030");
    space.fatcc(&format!("{CUDA} -fopenmp -fopenmp-targets=nvptx64 -c k.cu")).fails("mixed CUDA and OPENMP");

    let recorder = format!("echo \"$@\" > words; exec {} \"$@\"", llvm(22, "clang++").display());
    let clang = space.script("clang++", &recorder);
    let sycl = "-fsycl --offload-arch=bmg_g21 -Xsycl-target-backend value -fgpu-rdc -c fill.cpp -o x.o";
    space.run(&format!("env FATCC_CLANG={} fatcc {sycl}", clang.display()));
    assert!(space.text("words").trim_end().ends_with(sycl));
}
