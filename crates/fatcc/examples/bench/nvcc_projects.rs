//! Real projects, built unmodified by nvcc alone and behind fatcc. Every image must be the same.

use fatcc_testkit::{installed, succeed};

use crate::Row;
use crate::lab::{Lab, nvcc, ours};

/// Prints what was cached, and what was not.
fn report(lab: &Lab, project: &str, images: usize) {
    let stats = succeed(&mut lab.command(&format!("{} cache stats", ours("fatcc"))));
    eprintln!("{project}: {images} images equal nvcc's\n{stats}");
}

pub(crate) fn cutlass() -> Vec<Row> {
    let (lab, root) = (Lab::new(), installed("cutlass/cutlass_library/source").display().to_string());
    let flags = format!(
        "-O3 -std=c++17 -DNDEBUG --expt-relaxed-constexpr -I{root}/include -I{root}/tools/util/include -I{root}/examples/common"
    );
    let mut images = 0;
    for (example, target) in [
        ("00_basic_gemm/basic_gemm.cu", "sm_80"),
        ("48_hopper_warp_specialized_gemm/48_hopper_warp_specialized_gemm.cu", "sm_90a"),
        ("70_blackwell_gemm/70_blackwell_fp16_gemm.cu", "sm_100a"),
    ] {
        let compile = format!("{} {flags} -c {root}/examples/{example}", nvcc(&[target]));
        lab.time(&format!("{} {compile} -o ours.o", ours("fatcc")));
        lab.time(&format!("{compile} -o nvcc.o"));
        images += lab.assert_same_device_code("ours.o", "nvcc.o");
    }
    report(&lab, "CUTLASS", images);
    Vec::new()
}
