//! Builds from an empty cache.

use std::path::PathBuf;

use fatcc_testkit::{ggml_flags, succeed};

use crate::Row;
use crate::lab::{JOBS, Lab, clang_cuda, clang_hip, fatcc, median, memory, nvcc, time};

pub(crate) const THREE: [&str; 3] = ["sm_80", "sm_86", "sm_90"];

pub(crate) fn ggml_source(name: &str) -> PathBuf {
    fatcc_testkit::ggml().join(format!("src/ggml-cuda/{name}.cu"))
}

pub(crate) fn one_file() -> Vec<Row> {
    let lab = Lab::new();
    let compile = format!("{} -c {}", ggml_flags().join(" "), ggml_source("norm").display());
    let mut rows = Vec::new();
    let cases = [
        ("one target", &THREE[..1], 3, [("clang 22", ""), ("nvcc 12.9", "")]),
        (
            "3 targets",
            &THREE,
            1,
            [("clang 22 --offload-jobs=2", "--offload-jobs=2"), ("nvcc 12.9 -t2", "-t2")],
        ),
    ];
    for (case, targets, rounds, [(clang, clang_flag), (nvidia, nvidia_flag)]) in cases {
        let (mut times, mut own_memory) = ([const { Vec::new() }; 3], 0);
        for _ in 0..rounds {
            lab.empty_cache();
            let (ours, peak) = Lab::watch(
                &mut lab.command(&format!("{} {compile} -cuid=norm -o ours.o", fatcc(targets))),
                |pid| memory(pid, "VmHWM:"),
            );
            own_memory = own_memory.max(peak);
            times[0].push(ours);
            times[1].push(
                lab.time(&format!("{} {clang_flag} {compile} -cuid=norm -o clang.o", clang_cuda(targets))),
            );
            times[2].push(lab.time(&format!("{} {nvidia_flag} {compile} -o nvcc.o", nvcc(targets))));
            succeed(&mut lab.command("cmp ours.o clang.o"));
        }
        eprintln!("norm.cu, {case}: fatcc's own process took {} MB", own_memory / 1_000_000);
        let ([ours, clangs, nvccs], case) = (times.map(median), format!("norm.cu, {case}, empty cache"));
        rows.extend([Row::new(&case, ours, clang, clangs), Row::new(&case, ours, nvidia, nvccs)]);
    }
    rows
}

pub(crate) fn rocprim() -> Vec<Row> {
    let (lab, targets) = (Lab::new(), ["gfx908", "gfx90a", "gfx1030"]);
    lab.write_makefile(&crate::rocprim::write_sources(&lab), "-O3 -std=c++17");
    let [ours, clangs] = [(fatcc(&targets), "ours"), (clang_hip(&targets), "clang")]
        .map(|(compile, out)| time(&mut lab.make(JOBS, &compile, out)));
    lab.assert_same("ours", "clang");
    vec![Row::new("12 rocPRIM files, 3 targets, empty cache", ours, "clang 19", clangs)]
}
