//! Inside other people's builds: Makefiles for nvcc and hipcc, Cargo, and ccache.

use fatcc_testkit::{cuda12, installed, llvm};

use crate::space::{CUDA, FATCC, HIP, Space};

pub const MAIN: &str = "__device__ int twice(int);\n__global__ void run(int *p) { *p = twice(*p); }\nint main() { run<<<1, 1>>>(nullptr); }\n";
pub const LIBRARY: &str = "__device__ int twice(int x) { return 2 * x; }\n";

#[test]
fn as_a_launcher() {
    let space = Space::new();
    let toolkit = format!("--cuda-path={}", fatcc_testkit::cuda12_classic().display());
    let line = format!("{} {toolkit} {CUDA} -cuid=unit -c k.cu", llvm(19, "clang++").display());
    space.fatcc(&line).ok();
    space.run(&format!("{line} -o clang.o")).ok();
    space.assert_same("k.o", "clang.o");
    space
        .fatcc(&format!("{}/bin/nvcc --version", cuda12().display()))
        .ok()
        .says("NVIDIA (R) Cuda compiler driver");
    assert_eq!(space.fatcc("sh -c 'exit 7'").code, Some(7));
    assert_eq!(space.counter("misses", "host pass"), 1);
}

#[test]
fn a_launcher_refuses_nothing_that_the_compiler_takes() {
    let space = Space::new();
    space.write("a.c", "int x;\n");
    let toolkit = format!("--cuda-path={} -w -cuid=unit", fatcc_testkit::cuda12_classic().display());
    for args in [
        "-w -Xarch_arm64 -O2 -c a.c".to_owned(),
        "-w -fsyntax-only -E a.c".to_owned(),
        format!("{toolkit} -nogpuinc --offload-arch=sm_80 -Xarch_arm64 -O2 -c k.cu"),
        format!("{toolkit} -nogpuinc --offload-arch=sm_37 -nogpulib --cuda-device-only -S -x cuda a.c"),
    ] {
        space.run(&format!("clang-19 {args} -o theirs")).ok();
        space.fatcc(&format!("clang-19 {args} -o ours")).ok();
        space.assert_same("ours", "theirs");
    }
}

#[test]
fn behind_ccache_an_edit_that_one_target_sees_is_no_hit() {
    for (language, condition) in [(CUDA, "__CUDA_ARCH__ == 800"), (HIP, "defined __gfx1030__")] {
        let space = Space::new();
        space.append("k.cu", &format!("#if {condition}\n#include \"one.h\"\n#endif\n"));
        for (value, output) in [(1, "first"), (1, "again"), (2, "edited")] {
            space.write("one.h", format!("__device__ int value = {value};\n"));
            space
                .run(&format!(
                    "{} {FATCC} {language} -c k.cu -o {output}.o",
                    installed("tools/bin/ccache").display()
                ))
                .ok();
        }
        assert!(space.machine_code("first.o") != space.machine_code("edited.o"));
        assert_eq!(space.counter("misses", "ptxas") + space.counter("misses", "lld"), 3);
        assert_eq!(
            space.counter("hits", "ptxas") + space.counter("hits", "lld"),
            1,
            "ccache should have served the second build"
        );
    }
}

#[test]
fn a_makefile_for_nvcc() {
    let space = Space::new().with_fake_runtime().with("FATCC_CODEGEN", "clang");
    let gaps = "float gaps(unsigned a, int b, float c) { return min(a, b) + max(c, 1.0) + min(1, 2) + ullmax(a, 1); }\n\
                __device__ float device_gaps(unsigned a, int b, float c, long d) { return min(a, b) + max(c, 1.0) + min(d, 2ul); }\n\
                static_assert(__CUDACC_VER_MAJOR__ == 12 && __CUDA_ARCH_LIST__ == 800 && FROM_VARIABLE);\n";
    space.write("main.cu", MAIN).write("library.cu", format!("{LIBRARY}{gaps}")).write(
        "Makefile",
        "FLAGS = -arch=sm_80 -O2 -lineinfo --use_fast_math -Xcompiler -fPIC,-Wall -Xptxas -O2 -maxrregcount 64 -ccbin g++ --expt-relaxed-constexpr\n\
         program: main.o libl.a link.o\n\tg++ -o $@ link.o main.o libl.a runtime.o\n\
         link.o: main.o libl.a\n\t$(NVCC) $(FLAGS) -dlink main.o -L. -ll -o $@\n\
         libl.a: library.o\n\t$(NVCC) -lib $< -o $@\n\
         %.o: %.cu\n\t$(NVCC) $(FLAGS) -MMD -dc $<\n",
    );
    assert_eq!(space.run("env NVCC_APPEND_FLAGS=-DFROM_VARIABLE make -s NVCC=fatcc-nvcc").ok().stderr, "");
    space.run_registered("program", 1);
    assert_eq!(
        (space.targets("main.o"), space.text("main.d")),
        (vec!["sm_80".into(), "compute_80".into()], "main.o: main.cu\n".into())
    );
}

#[test]
fn hints_for_the_cache_give_nvccs_instructions() {
    let space = Space::new().with("FATCC_CODEGEN", "clang");
    space.write(
        "h.cu",
        "template <class T> __global__ void copy(T *to, const T *from) {\n\
           __stwb(to, __ldca(from)), __stcg(to + 1, __ldcg(from + 1)), __stcs(to + 2, __ldcs(from + 2));\n\
           __stwt(to + 3, __ldlu(from + 3)), __stcs(to + 4, __ldcv(from + 4));\n}\n\
         #define COPY(T) template __global__ void copy(T *, const T *);\n\
         COPY(unsigned char) COPY(unsigned short) COPY(float) COPY(double) COPY(float4)\n",
    );
    let tools = cuda12().join("bin").display().to_string();
    let accesses = |compiler: &str| {
        space.run(&format!("{compiler} -arch=sm_80 -cubin h.cu")).ok();
        let listing = space.run(&format!("{tools}/nvdisasm h.cubin")).ok().stdout;
        let words =
            listing.split_whitespace().filter(|word| word.starts_with("LDG") || word.starts_with("STG"));
        let mut accesses: Vec<String> = words.map(String::from).collect();
        accesses.sort();
        accesses
    };
    let nvccs = accesses(&format!("{tools}/nvcc"));
    assert_eq!(nvccs.len(), 50);
    assert_eq!(accesses("env FATCC_CLANG=clang++-19 fatcc-nvcc"), nvccs);
    assert_eq!(accesses("fatcc-nvcc"), nvccs);
}

#[test]
fn a_makefile_for_hipcc() {
    let space = Space::new()
        .with("HCC_AMDGPU_TARGET", "gfx90a")
        .with("HIPCC_COMPILE_FLAGS_APPEND", "-include hip/hip_runtime.h");
    space.write("main.cpp", MAIN).write("library.cu", LIBRARY).write(
        "Makefile",
        "all: program library.co\nprogram: main.o library.o\n\t$(HIPCC) -fgpu-rdc $^ -o $@\n\
         main.o: main.cpp\n\t$(HIPCC) -fgpu-rdc -c $<\nlibrary.o: library.cu\n\t$(HIPCC) -fgpu-rdc -c $<\n\
         library.co: library.cu\n\t$(HIPCC) --genco $< -o $@\n",
    );
    space.run("make HIPCC=fatcc-hipcc").ok();
    assert_eq!([space.targets("program"), space.targets("library.co")], [["gfx90a"], ["gfx90a"]]);
}

#[test]
fn the_example_crate() {
    let space = Space::new();
    let manifest = format!("{}/../../examples/rust-saxpy/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
    let ran =
        space.run(&format!("cargo run -vv --offline --manifest-path {manifest} --target-dir target")).ok();
    ran.says("lines of PTX").says("cargo:rerun-if-changed=src/saxpy.h").says("/cuda_runtime.h");
}
