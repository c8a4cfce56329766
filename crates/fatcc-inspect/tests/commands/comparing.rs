//! `inspect --against` pairs the kernels of two builds.

use fatcc_inspect::CommandStatus::{Error, No, Yes};
use fatcc_testkit::{cuda12, llvm};
use serde_json::Value;

use crate::fixtures::{CLANG, NVCC};
use crate::harness::Space;

fn json(space: &Space, line: &str) -> Value {
    serde_json::from_str(&space.fatcc(&format!("inspect --json {line}")).text).unwrap()
}

#[test]
fn a_lost_target_or_kernel_fails() {
    for (fixtures, first, second, gpu, other) in [
        (&*NVCC, "first", "second", "sm_80", "sm_90"),
        (&*CLANG, "22-hip-first", "22-hip-second", "gfx1030", "gfx90a:xnack+"),
    ] {
        let space = Space::with(fixtures);
        space.tool("ar", &format!("rc both.a {first}.o {second}.o"));
        space.succeed(&format!("trim ./both.a --gpu {gpu} -o ./one.a"));
        for (new, old, outcome, phrases) in [
            ("both.a", "both.a", Yes, &["no difference"][..]),
            ("one.a", "both.a", No, &["lost: ", other, "failed: "]),
            ("both.a", "one.a", Yes, &["gained: ", other, "nothing is lost"]),
            (&format!("{first}.o"), "both.a", No, &["kernels lost", "spill"]),
            ("both.a", &format!("{second}.o"), Yes, &["kernels gained", "lookup<int>"]),
            ("both.a", "absent.a", Error, &["absent.a"]),
        ] {
            space.fatcc(&format!("inspect ./{new} --against ./{old}")).assert(outcome, phrases);
        }
        space.succeed(&format!("inspect ./{first}.o ./{second}.o --against ./both.a"));
        space.succeed(&format!("inspect ./one.a --against ./both.a --target {gpu}"));
    }
}

#[test]
fn changes_come_worst_first_and_may_have_limits() {
    let space = Space::with(&NVCC);
    let source = "__global__ void staged(int *p) { __shared__ volatile int s[SHARED]; s[*p] = 1; *p = s[1]; }\n#include \"second.cu\"\n";
    space.write(
        "old.cu",
        source
            .replace("SHARED", "100")
            .replace("#inc", "#undef __launch_bounds__\n#define __launch_bounds__(...)\n#inc"),
    );
    space.write("new.cu", source.replace("SHARED", "110"));
    space.tool(cuda12().join("bin/nvcc"), "-arch=sm_80 -c old.cu new.cu");

    let changed = &json(&space, "./new.o --against ./old.o")["changed"];
    assert!(
        changed[0]["name"] == "spill" && changed[0]["old"]["spills"] == 0 && changed[0]["new"]["spills"] != 0
    );
    assert_eq!(
        (&changed[1]["demangled"], &changed[1]["new"]["shared_memory"]),
        (&"staged(int*)".into(), &440.into())
    );
    for (limits, outcome) in
        [("registers", Yes), ("spills", No), ("shared=40", Yes), ("shared=9%", No), ("shared=10%,stack", No)]
    {
        space
            .fatcc(&format!("inspect ./new.o --against ./old.o --fail-on {limits}"))
            .assert(outcome, &["400 -> 440"]);
    }
}

#[test]
fn other_code_of_the_same_size_is_a_difference() {
    let space = Space::with(&NVCC);
    let source = "namespace { __global__ void hidden(int *p) { for (; *p; ++p) *p = 1; } }\n\
                  __device__ int table[2] = {1, DATA};\n\
                  __device__ __attribute__((noinline)) int callee(int x) { return x ^ CALLEE; }\n\
                  __global__ void calls(int *p) { *p = callee(table[*p]); }\n\
                  __global__ void edited(int *p) { *p = KERNEL; }\n\
                  void *address() { return (void *)hidden; }\n";
    let (nvcc, clang) = (cuda12().join("bin/nvcc"), llvm(22, "clang++"));
    for (compiler, flags) in [
        (&nvcc, "-arch=sm_80 -cubin"),
        (&nvcc, "-arch=sm_120 -cubin -rdc=true"),
        (&nvcc, "-arch=sm_80 -ptx -lineinfo"),
        (
            &clang,
            "-xhip --offload-arch=gfx90a -O2 -c --cuda-device-only -nogpuinc -nogpulib -include prelude.h",
        ),
    ] {
        let build = |name: &str, edit: &str| {
            let value = |part: &str| if part == edit { "1235" } else { "1234" };
            let text = ["KERNEL", "CALLEE", "DATA"]
                .iter()
                .fold(source.to_owned(), |text, part| text.replace(part, value(part)));
            // Another name and other lines change the unit's id and the debug information.
            space.write(&format!("{name}.cu"), "\n".repeat(name.len()) + &text);
            space.tool(compiler, &format!("{flags} {name}.cu -o {name}"));
        };
        build("original", "");
        let compare = |edit: &str| {
            build("new", edit);
            space.succeed("inspect ./new --against ./original")
        };
        let same = compare("");
        assert!(same.contains("no difference"), "{flags}: {same}");
        for edit in ["CALLEE", "DATA"] {
            assert!(compare(edit).contains("nothing is lost"), "{flags}: {edit}");
        }
        let report = compare("KERNEL");
        assert!(report.contains("1 kernel changed") && report.contains("(other code)"), "{flags}: {report}");
        let comparison = json(&space, "./new --against ./original");
        assert!(
            comparison["changed"][0]["demangled"] == "edited(int*)"
                && comparison["changed"][0]["code_differs"] == true
        );
        assert_eq!(comparison["targets"][0]["rest_differs"], false, "{flags}");
    }
}

#[test]
fn kernels_pair_across_compilers_and_unit_ids() {
    let space = Space::with(&NVCC);
    let source = "namespace { __global__ void hidden(int *p) { *p = 1; } struct Local {}; }\n\
                  static __global__ void internal(float *p) { *p = 2; }\n\
                  template <class T, int N> __global__ void typed(T, int *p) { *p = N; }\n\
                  template <class F> __global__ void apply(F f, int *p) { *p = f(*p); }\n\
                  void run() { hidden<<<1, 1>>>(0); internal<<<1, 1>>>(0); typed<Local, 1><<<1, 1>>>({}, 0);\n\
                  typed<Local, 2><<<1, 1>>>({}, 0); apply<<<1, 1>>>([] __device__(int x) { return x + 1; }, 0); }\n";
    ["a.cu", "b.cu"].into_iter().for_each(|name| space.write(name, source));
    let nvcc = |words: &str| {
        space.tool(cuda12().join("bin/nvcc"), &format!("-arch=sm_80 --extended-lambda {words}"))
    };
    let clang = |words: &str| {
        let cuda = fatcc_testkit::cuda12_classic();
        space.tool(
            llvm(22, "clang++"),
            &format!("--cuda-path={} --offload-arch=sm_80 -w -O2 -c {words}", cuda.display()),
        )
    };
    nvcc("-c a.cu -o nvcc.o");
    nvcc("-dc b.cu -o nvcc-rdc.o");
    clang("a.cu -o clang.o");
    clang("-fgpu-rdc --no-offload-new-driver b.cu -o clang-rdc.o");
    for new in ["nvcc-rdc.o", "clang.o", "clang-rdc.o"] {
        let comparison = json(&space, &format!("./{new} --against ./nvcc.o --target sm_80"));
        let [lost, gained] = ["lost", "gained"].map(|list| comparison[list].as_array().unwrap().len());
        assert_eq!(
            (lost, gained, &comparison["targets"][0]["new"]["kernels"]),
            (0, 0, &5.into()),
            "{comparison:#}"
        );
    }
}
