//! Warnings, and the advice for what clang cannot do.

use super::pair::{Pair, slice};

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
    for fault in slice(faults, 2) {
        pair.space.write("w.cu", format!("{fault}\n"));
        pair.space.run(&format!("{} -Werror all-warnings -ptx w.cu", pair.nvcc)).fails("error");
    }
    pair.space.write("w.cu", faults.join("\n"));
    pair.space.run(&format!("{} -ptx w.cu", pair.ours)).ok().says("9 warnings generated");
    pair.space.run(&format!("{} -Werror all-warnings -ptx w.cu", pair.ours)).fails("9 errors generated");
}

#[test]
fn a_failure_names_no_only_target() {
    let Pair { space, ours, .. } = Pair::with_clang(22);
    space.write("e.cu", "#ifdef __CUDA_ARCH__\n#error no\n#endif\n");
    let said = space.run(&format!("{ours} -arch=sm_80 -c e.cu")).fails("no").stderr;
    assert!(!said.contains("only when compiling"), "{said}");
}

#[test]
fn plain_fatcc_warns_of_attributes_that_clang_ignores() {
    let pair = Pair::with_clang(22);
    pair.space.write(
        "r.cu",
        "__global__ void __maxnreg__(40) k() {}\n__device__ __local_maxnreg__(40) void f() {}\n",
    );
    let ran = pair.space.fatcc("--offload-arch=sm_90 --expt-relaxed-constexpr -c r.cu").ok();
    ran.says("ignores __maxnreg__").says("ignores __local_maxnreg__");
}
