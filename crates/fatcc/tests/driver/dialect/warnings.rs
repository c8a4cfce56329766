//! Warnings, and the advice for what clang cannot do.

use super::pair::Pair;

const ADVICE: &str = "FATCC_CODEGEN=nvcc";

/// clang warns of several things here, and nvcc of none.
const CLEAN: &str = "static __global__ void unrolled(int *p, int n) {
#pragma unroll
    for (int i = 0; i < n; i = p[i]) p[i]++;
}
#pragma nv_diag_suppress 186
__global__ void k(int *p, unsigned u) {
    if (!p[0] == 1) p[1] = u << 1 + 2;
    int narrowed{u > 1};
    p[2] = narrowed;
}
int operator\"\" _n(unsigned long long);
void launch() { unrolled<<<1, 1>>>(0, 0); }
";

#[test]
fn a_source_that_is_clean_under_nvcc_builds() {
    let pair = Pair::with_clang(22);
    pair.space.write("c.cu", CLEAN);
    let [_, ours] = pair.both(|compiler| {
        pair.space.run(&format!("{compiler} -arch=sm_80 -Werror all-warnings -c c.cu")).ok()
    });
    assert!(
        ours.stderr.contains("[-Wshift-op-parentheses]") && !ours.stderr.contains("not unrolled"),
        "{}",
        ours.stderr
    );
    let said = pair.space.run(&format!("{} -Xcompiler -Wall,-Wconversion -c c.cu", pair.ours)).ok().stderr;
    assert!(
        !said.contains("unknown pragma")
            && !said.contains("literal operator")
            && !said.contains("sign-conversion"),
        "{said}"
    );
    pair.space
        .run(&format!("{} -Xcompiler -Wsign-conversion -c c.cu", pair.ours))
        .ok()
        .says("[-Wsign-conversion]");
}

#[test]
#[ignore = "scripts/sweep runs it"]
fn what_becomes_an_error_is_one_under_nvcc() {
    let pair = Pair::with_clang(22);
    let faults = [
        "#warning w",
        "[[deprecated]] __device__ inline int old() { return 1; } __device__ int deprecated() { return old(); }",
        "int division(int x) { return x / 0; }",
        "int overflow() { return 2147483647 * 2; }",
        "#define TWICE 1\n#define TWICE 2",
        "int *stack() { int x; return &x; }",
        "int no_return() {}",
        "int negative(int x) { return x << -1; }",
        "int large(int x) { return x << 40; }",
    ];
    for fault in faults {
        pair.space.write("w.cu", format!("{fault}\n"));
        pair.space.run(&format!("{} -Werror all-warnings -ptx w.cu", pair.nvcc)).fails("error");
    }
    pair.space.write("w.cu", faults.join("\n"));
    pair.space.run(&format!("{} -ptx w.cu", pair.ours)).ok().says("9 warnings generated");
    pair.space.run(&format!("{} -Werror all-warnings -ptx w.cu", pair.ours)).fails("9 errors generated");
}

#[test]
fn a_failure_closes_with_one_note_and_names_no_only_target() {
    let Pair { space, ours, .. } = Pair::with_clang(22);
    space.write("e.cu", "#ifdef __CUDA_ARCH__\n#error no\n#endif\n").write("e.c", "#error no\n");
    let said = space.run(&format!("{ours} -arch=sm_80 -c e.cu")).fails("no").stderr;
    assert!(said.matches(ADVICE).count() == 1 && said.lines().last().unwrap().contains(ADVICE), "{said}");
    assert!(!said.contains("only when compiling"), "{said}");
    for line in [&format!("{ours} -c e.c"), "fatcc -nogpuinc -c e.cu"] {
        assert!(!space.run(line).fails("no").stderr.contains(ADVICE), "{line}");
    }
}

#[test]
fn a_library_that_drops_code_under_clang_gets_a_warning() {
    let Pair { space, ours, .. } = Pair::with_clang(22);
    space
        .write("lib/cutlass/cutlass.h", "")
        .write("lib/cute/tensor.hpp", "")
        .write("own.h", "#include <cute/tensor.hpp>\n");
    space.write("uses.cu", "#include \"own.h\"\n").write("other.cu", "");
    let said = |flags: &str| space.run(&format!("{ours} -Ilib --explain -c {flags}")).ok().stdout;
    let count = |flags: &str| said(flags).matches("under clang, CUTLASS").count();
    let lines =
        ["-arch=sm_100a uses.cu", "-arch=sm_90 uses.cu", "-arch=sm_80 uses.cu", "-arch=sm_100a other.cu"];
    assert_eq!(lines.map(count), [2, 1, 0, 0]);
    assert_eq!(count("-arch=sm_90 -Xcompiler -Wno-library-needs-nvcc uses.cu"), 0);
    space
        .run(&format!("{ours} -isystem lib -arch=sm_90 -Werror all-warnings -ptx uses.cu"))
        .ok()
        .says(ADVICE);
}

#[test]
#[ignore = "scripts/sweep runs it"]
fn the_differences_that_the_manual_lists_get_their_message() {
    let pair = Pair::with_clang(22);
    for (source, message) in [
        ("__global__ void __block_size__((32, 1, 1)) k() {}", "no __block_size__"),
        (
            "#include <cuda/barrier>\n__global__ void k() { __shared__ cuda::barrier<cuda::thread_scope_block> b; }",
            "initialization",
        ),
        (
            "__device__ const double t[10000] = {1};\n__global__ void k(double *p, int i) { *p = t[i]; }",
            "too much global constant",
        ),
        ("__host__ __device__ int f();\n__device__ int f() { return 1; }", "cannot overload"),
        ("__global__ void k(int *p) { auto size = blockDim; *p = size.x; }", "blockDim"),
    ] {
        pair.space.write("d.cu", source).run(&format!("{} -arch=sm_90 -cubin d.cu", pair.nvcc)).ok();
        pair.space.run(&format!("{} -arch=sm_90 -cubin d.cu", pair.ours)).fails(message).says(ADVICE);
    }
    pair.space.write(
        "r.cu",
        "__global__ void __maxnreg__(40) k() {}\n__device__ __local_maxnreg__(40) void f() {}\n",
    );
    let ran = pair.space.fatcc("--offload-arch=sm_90 --expt-relaxed-constexpr -c r.cu").ok();
    ran.says("ignores __maxnreg__").says("ignores __local_maxnreg__");
}
