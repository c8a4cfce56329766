//! What takes a moment: building again after a small edit or none, and listing a library.

use std::fs;

use fatcc_testkit::{cuda12, ggml, ggml_flags, installed, succeed};

use crate::Row;
use crate::builds::{THREE, ggml_source};
use crate::lab::{Lab, clang_cuda, fatcc, let_files_settle, median, nvcc, ours};

/// The median times of commands that take turns.
pub(crate) fn alternate<const N: usize>(rounds: usize, mut run: impl FnMut(usize) -> f64) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    (0..rounds * N).for_each(|turn| times[turn % N].push(run(turn % N)));
    times.map(median)
}

pub(crate) fn host_edit_and_no_edit() -> Vec<Row> {
    let lab = Lab::new();
    let original = fs::read_to_string(ggml_source("norm")).expect("ggml's norm.cu");
    let edit = |number: usize| {
        lab.write("norm.cu", format!("{original}\nint edited_on_the_host() {{ return {number}; }}\n"));
        let_files_settle();
    };
    let compile =
        format!("{} -I{} -c norm.cu", ggml_flags().join(" "), ggml().join("src/ggml-cuda").display());
    let sccache = installed("py/bin/sccache").display().to_string();
    let lines = [
        format!("{} {compile} -cuid=norm -o ours.o", fatcc(&THREE)),
        format!(
            "{} {} {compile} -cuid=norm -o clang.o",
            installed("tools/bin/ccache").display(),
            clang_cuda(&THREE)
        ),
        format!("{sccache} {} {compile} -o nvcc.o", nvcc(&THREE)),
    ];

    // fatcc is timed from its third compile on. The peers learn nothing from a second.
    edit(0);
    lab.time(&lines[0]);
    edit(1);
    lines.iter().for_each(|line| _ = lab.time(line));
    let edited = median((2..5).map(|number| (edit(number), lab.time(&lines[0])).1).collect());
    let [ccaches, sccaches] = [&lines[1], &lines[2]].map(|line| lab.time(line));
    lab.time(&format!("{sccache} --stop-server"));
    succeed(&mut lab.command("cmp ours.o clang.o"));

    let [unchanged, ccache_unchanged] = alternate(51, |which| lab.time(&lines[which]));
    let case = "norm.cu, 3 targets, host code edited";
    vec![
        Row::new(case, edited, "ccache 4.14 + clang 22", ccaches),
        Row::new(case, edited, "sccache 0.16 + nvcc 12.9", sccaches),
        Row::new(
            "norm.cu, 3 targets, nothing changed",
            unchanged,
            "ccache 4.14 + clang 22",
            ccache_unchanged,
        ),
    ]
}

pub(crate) fn inspect() -> Vec<Row> {
    let (lab, cuda) = (Lab::new(), cuda12().display().to_string());
    let lines = [format!("{} inspect", ours("fatcc")), format!("{cuda}/bin/cuobjdump -lelf -lptx")];
    let [ours, theirs] =
        alternate(11, |which| lab.time(&format!("{} {cuda}/lib/libcurand.so", lines[which])));
    vec![Row::new("listing libcurand.so", ours, "cuobjdump", theirs)]
}
