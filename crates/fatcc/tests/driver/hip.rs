//! ROCm 6 beside the distribution's ROCm 5, and hipcc's questions and variables.

use fatcc_testkit::{installed, llvm};

use crate::space::{HIP, Space};

const SOURCE: &str = "#include <hip/hip_runtime.h>
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
static_assert(HIP_VERSION_MAJOR == 6);
__global__ void k(__half *h, __hip_bfloat16 *b) {
    h[0] = __hfma(h[1], h[2], h[3]);
    cooperative_groups::this_thread_block().sync();
    b[0] = __float2bfloat16(__bfloat162float(b[1]) * 2);
}
";

fn rocm_6() -> String {
    let (headers, libraries) = (installed("hip-6.2"), installed("rocm-6.4/lib/amdgcn/bitcode"));
    format!("--rocm-path={} --rocm-device-lib-path={}", headers.display(), libraries.display())
}

#[test]
fn rocm_6_is_not_mixed_with_the_systems_headers() {
    for clang in [19, 22] {
        let space = Space::new().with_clang(clang);
        space
            .write("h.hip", SOURCE)
            .run(&format!("fatcc-hipcc {} --offload-arch=gfx942,gfx1201 -MD -c h.hip", rocm_6()))
            .ok();
        assert_eq!(space.targets("h.o"), ["gfx1201", "gfx942"]);
        assert!(
            space.text("h.d").contains("hip-6.2/include/hip")
                && !space.text("h.d").contains("/usr/include/hip")
        );
    }
}

#[test]
fn hipccs_questions() {
    let space = Space::new().with("HIP_PLATFORM", "amd").with("HCC_AMDGPU_TARGET", "gfx90a");
    let answer = |line: &str| space.run(line).ok().stdout.trim().to_owned();
    assert_eq!(answer("fatcc-hipcc --short-version"), answer("hipcc --short-version"));
    assert_eq!(answer(&format!("fatcc-hipcc {} --short-version", rocm_6())), "6.2.41134-65d174c3e");
    let (compile, link) = (answer("fatcc-hipcc --cxxflags"), answer("fatcc-hipcc --ldflags"));
    space.write(
        "p.hip",
        "#include <hip/hip_runtime.h>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n",
    );
    space.run(&format!("{} {compile} --offload-arch=gfx90a -c p.hip", llvm(19, "clang++").display())).ok();
    space.run(&format!("c++ p.o {link}")).ok();
}

#[test]
fn hipccs_variables_and_its_headers_that_are_sources() {
    let space = Space::new();
    let folder = llvm(22, "clang++").with_file_name("");
    space
        .run(&format!("env HIP_CLANG_PATH={} fatcc-hipcc --version", folder.display()))
        .ok()
        .says("clang version 22");
    space.run("env HIP_CLANG_PATH=/nowhere fatcc-hipcc -c k.cu").fails("named by HIP_CLANG_PATH");
    space.run("env HIP_PLATFORM=nvidia fatcc-hipcc -c k.cu").fails("builds for AMD's GPUs");
    space.write("h.cuh", space.read("k.cu")).run(&format!("fatcc-hipcc -c h.cuh {HIP}")).ok();
    assert_eq!(space.targets("h.o").len(), 2);
}
