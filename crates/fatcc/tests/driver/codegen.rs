//! Whose code `fatcc-nvcc` gives: nvcc's by default, and under `codegen = "clang"` wherever clang would change it.

use fatcc_testkit::{cuda12, cuda13, llvm};

use crate::space::Space;

const KERNEL: &str = "__global__ void k(int *p) { *p = 1; }\n";

fn choosing_clang(major: u32) -> Space {
    Space::new().with("FATCC_CODEGEN", "clang").with("FATCC_PREAMBLE", "off").with_clang(major)
}

fn is_clangs(space: &Space, file: &str) -> bool {
    ["clang version", "LLVM NVPTX Back-End"].iter().any(|mark| space.text(file).contains(mark))
}

#[test]
fn by_default_the_code_is_nvccs() {
    let space = Space::new().with("FATCC_CLANG", "absent");
    space
        .write("n.cu", "__global__ void k(int *p) {\n#ifdef __NVCC__\n*p = 4242;\n#endif\n}\n")
        .write("flags", "-arch=sm_80 -ptx");
    space.run(&format!("{}/bin/nvcc -arch=sm_80 -ptx n.cu -o theirs.ptx", cuda13().display())).ok();
    let ours = format!("fatcc-nvcc --cuda-path {} @flags n.cu", cuda13().display());
    space.run(&format!("{ours} -cuid=unit --trace=trace.json")).ok();
    space.assert_same("n.ptx", "theirs.ptx");
    assert!(space.text("trace.json").contains("cicc"));
    let added = space.added_by(|| {
        space.run(&format!("{ours} -o other.ptx -###")).ok().says("cicc");
        space
            .run(&format!("{ours} -o other.ptx --explain"))
            .ok()
            .says("cu13/bin/nvcc")
            .says("FATCC_CODEGEN=clang");
    });
    assert_eq!(added, [""; 0]);
    space.run(&format!("fatcc-nvcc {} -c n.cu", space.without_nvcc(&cuda12()))).fails("codegen = \"clang\"");
}

#[test]
fn archs_serves_a_command_that_names_no_target() {
    let space = Space::new().with("FATCC_ARCHS", "sm_80,gfx90a,sm_90a");
    space.write("n.cu", KERNEL).write("flags", "-arch=sm_86");
    let targets = |line: &str| {
        space.run(&format!("{line} -fatbin n.cu")).ok();
        let mut targets = space.targets("n.fatbin");
        targets.sort();
        targets.join(" ")
    };
    assert_eq!(targets("fatcc-nvcc"), "compute_80 sm_80 sm_90a");
    for line in ["fatcc-nvcc -optf flags", "env NVCC_APPEND_FLAGS=-arch=sm_86 fatcc-nvcc"] {
        assert_eq!(targets(line), "compute_86 sm_86");
    }
    for mode in ["-E", "-ptx", "-cubin", "-dc -dlto"] {
        space.run(&format!("fatcc-nvcc {mode} n.cu")).ok();
    }
    space.run("fatcc-nvcc -dlto -dlink n.o --trace trace.json").ok();
    assert!(space.path("trace.json").exists());
    space.run("env FATCC_ARCHS=sm_80 fatcc-nvcc -cubin n.cu").ok();
}

#[track_caller]
fn go_to_nvcc(major: u32, cases: &[(&str, &str, &str)]) {
    let space = choosing_clang(major);
    for (index, (source, flags, reason)) in cases.iter().enumerate() {
        let ran = space
            .write(&format!("{index}.cu"), source)
            .run(&format!("fatcc-nvcc -arch=sm_90 -w {flags} {index}.cu -o out"));
        assert_eq!(ran.ok().stderr, "", "{source}");
        assert!(!is_clangs(&space, "out"), "{source}");
        space.fatcc(&format!("cache why {index}.cu")).ok().says("given to nvcc").says(reason);
    }
}

#[test]
fn what_clang_would_change_goes_to_nvcc() {
    go_to_nvcc(
        22,
        &[
            ("__managed__ int total;\n__global__ void k() { total++; }", "-ptx", "__managed__"),
            ("__global__ void __cluster_dims__(2, 1, 1) k() {}", "-ptx", "__cluster_dims__"),
            ("__device__ __local_maxnreg__(40) void f() {}", "-ptx -rdc=true", "__local_maxnreg__"),
            (KERNEL, "-ptx -device-entity-has-hidden-visibility=true", "visibility"),
            (KERNEL, "-ptx -Xcompiler -fopenmp", "OpenMP"),
            (KERNEL, "-static-global-template-stub=true -Xcompiler -flto -c", "-flto"),
            (KERNEL, "-optix-ir", "NVVM IR"),
        ],
    );
    go_to_nvcc(
        19,
        &[
            ("__global__ void k(const __grid_constant__ int n) {}", "-ptx", "__grid_constant__"),
            ("__global__ void k(float *p) { *p = std::hypot(p[1], p[2]); }", "-ptx", "square root"),
            (
                "__global__ void inner() {}\n__global__ void k() { inner<<<1, 1>>>(); }",
                "-ptx -rdc=true",
                "device code",
            ),
        ],
    );
}

#[test]
fn what_clang_cannot_express_goes_to_nvcc() {
    let split = "static __device__ int count;\n__device__ void add() { count++; }\n\
                 int main() { return cudaMemcpyToSymbol(count, 0, 0); }\n__global__ void both() { add(); count *= 2; }";
    go_to_nvcc(
        22,
        &[
            ("__global__ void __block_size__((32, 1, 1)) k() {}", "-ptx", "__block_size__"),
            (
                "struct S { int a = 1; };\n__global__ void k(int *p) { __shared__ S s; *p = s.a; }",
                "-ptx",
                "__shared__",
            ),
            (
                "__device__ const double t[10000] = {1};\n__global__ void k(double *p, int i) { *p = t[i]; }",
                "-cubin",
                "64 kB",
            ),
            (
                "__device__ const int t[20000] = {1};\n__global__ void k(int *p) { *p = t[*p]; }",
                "-ptx",
                "64 kB",
            ),
            (
                "template <class T> __device__ T f(T);\ntemplate <> int f(int x) { return x; }",
                "-ptx",
                "declared again",
            ),
            ("namespace cutlass {}", "-ptx", "CUTLASS"),
            (split, "-ptx -rdc=true", "splits"),
            ("__host__ __device__ int f();\n__device__ int f() { return 1; }", "-ptx", "declared again"),
            ("__global__ void k(int *p) { auto size = blockDim; *p = size.x; }", "-ptx", "blockDim"),
            ("__global__ void k(long double *p) { *p = __isnanl(*p); }", "-ptx", "long double"),
            (
                "__global__ void k(int *p) { asm(\"mov.u32 %0, %laneid;\" : \"=r\"(*p)); }",
                "-ptx",
                "inline PTX",
            ),
            (
                "template <class T> void f() { T::type x; T::template g<int>; }\ntemplate <class T> int h(T t) { return t.get<0>(); }",
                "-ptx",
                "templates",
            ),
            (KERNEL, "-c -Xcompiler -fconcepts-diagnostics-depth=2", "flag of the host compiler"),
        ],
    );
}

#[test]
fn cutlass_for_hopper_and_later_goes_to_nvcc() {
    let space = choosing_clang(22);
    space
        .write("lib/cutlass/cutlass.h", "")
        .write("lib/cute/tensor.hpp", "")
        .write("own.h", "#include <cute/tensor.hpp>\n");
    space.write("uses.cu", "#include \"own.h\"\n").write("other.cu", "");
    let goes = |flags: &str| {
        space
            .run(&format!("fatcc-nvcc -Ilib --explain -c {flags}"))
            .ok()
            .stdout
            .contains("under clang, CUTLASS")
    };
    let lines =
        ["-arch=sm_100a uses.cu", "-arch=sm_90 uses.cu", "-arch=sm_80 uses.cu", "-arch=sm_100a other.cu"];
    assert_eq!(lines.map(goes), [true, true, false, false]);
}

#[test]
fn that_is_remembered_for_as_long_as_it_holds() {
    let space = choosing_clang(22);
    let clangs_runs = |text: &str| {
        space.write("n.cu", text).fatcc("cache stats --zero").ok();
        space.run("fatcc-nvcc -arch=sm_90 -ptx n.cu").ok();
        space.counter("misses", "front end")
    };
    let clustered = |value: u32| format!("__global__ void __cluster_dims__({value}, 1, 1) k() {{}}\n");
    assert_eq!([clangs_runs(&clustered(2)), clangs_runs(&clustered(4))], [1, 0]);
    assert!(space.text("n.ptx").contains(".reqnctapercluster 4"));
    let report =
        space.fatcc("cache report").ok().says("Given to nvcc  n.cu: clang drops __cluster_dims__").stdout;
    assert!(!report.contains("failed"), "{report}");
    space.write("n.cu", KERNEL).run("fatcc-nvcc -arch=sm_90 -Xcompiler -fno-nonansi-builtins -c n.cu").ok();
    assert!(clangs_runs(KERNEL) == 1 && is_clangs(&space, "n.ptx"));
    assert!(!space.fatcc("cache why n.cu").ok().stdout.contains("nvcc"));
}

#[test]
fn an_ordinary_error_is_compiled_once() {
    let space = choosing_clang(22);
    let errors = "*p = blockDim.w + undeclared; std::to_string(*p); // clang has no __managed__";
    space.write("n.cu", format!("#include <string>\n__global__ void k(int *p) {{ {errors}\n}}\n"));
    space.run("fatcc-nvcc -arch=sm_80 -c n.cu").fails("use of undeclared identifier");
    assert_eq!(space.counter("misses", "preprocess"), 0);
    space.run("fatcc-nvcc -rdcc=true -c n.cu").fails("did you mean '-rdc'");
}

#[test]
fn without_nvcc_it_is_an_error() {
    let space = choosing_clang(22);
    let ours = format!("fatcc-nvcc {} -arch=sm_90 -w", space.without_nvcc(&cuda12()));
    space.write("n.cu", "__global__ void __cluster_dims__(2, 1, 1) k() {}\n");
    space.run(&format!("{ours} -ptx n.cu")).fails("clang drops __cluster_dims__").says("no nvcc");
    space.run(&format!("{ours} -optix-ir n.cu")).fails("NVVM IR").says("no nvcc");
    assert!(!space.path("n.ptx").exists());
}

#[test]
fn objects_of_both_kinds_link_together() {
    let space = choosing_clang(22);
    space.write("a.cu", "__managed__ int total;\n__device__ int twice(int);\n__global__ void a() { total = twice(total); }\nint main() {}\n");
    space.write("b.cu", "__device__ int twice(int x) { return 2 * x; }\n__global__ void b() {}\n");
    space.run("fatcc-nvcc -arch=sm_80 -dc a.cu").ok();
    space.run("fatcc-nvcc -arch=sm_80 -dc b.cu").ok();
    assert!(!is_clangs(&space, "a.o") && is_clangs(&space, "b.o"));
    for codegen in ["clang", "nvcc"] {
        space.run(&format!("env FATCC_CODEGEN={codegen} fatcc-nvcc -arch=sm_80 a.o b.o -o program")).ok();
        space.fatcc("inspect --kernels program").ok().says("a()").says("b()");
    }
}

#[test]
fn openmp_programs_run_on_several_threads() {
    let space = choosing_clang(22);
    space.write(
        "omp.cu",
        "#include <omp.h>\n__global__ void k() {}\nint main() {\n  int sum = 0;\n\
         #pragma omp parallel num_threads(3) reduction(+ : sum)\n  sum += omp_get_thread_num();\n  return sum != 3;\n}\n",
    );
    space.run("fatcc-nvcc -arch=sm_80 -Xcompiler -fopenmp -c omp.cu").ok();
    for flags in ["-Xcompiler -fopenmp", "-lgomp"] {
        space.run(&format!("fatcc-nvcc -arch=sm_80 omp.o {flags} -run")).ok();
    }
}

#[test]
fn a_projects_rules_hold_from_a_build_folder_outside_it() {
    let space = Space::new().with("FATCC_CLANG", llvm(22, "clang++"));
    let source = "#ifdef __clang__\nby_clang\n#else\nby_nvcc\n#endif\n";
    space
        .write("project/fatcc.toml", "codegen = 'clang'\n[[rule]]\npath = 'gemm'\ncodegen = 'nvcc'\n")
        .write("project/build/fatcc.toml", "jobs = 1");
    for (name, compiler) in
        [("project/src/a.cu", "by_clang"), ("project/gemm/a.cu", "by_nvcc"), ("elsewhere/a.cu", "by_nvcc")]
    {
        space.write(name, source);
        for build in ["/", "project/build"] {
            space
                .run(&format!("env -C {build} fatcc-nvcc -arch=sm_80 -E {}/{name}", space.root()))
                .ok()
                .says(compiler);
        }
    }
}
