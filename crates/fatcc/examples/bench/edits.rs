//! What takes a moment: building again after a small edit or none, and listing a library.

use std::fs;

use fatcc_testkit::{cuda12, ggml, ggml_flags, installed, succeed};

use crate::Row;
use crate::builds::{THREE, ggml_source};
use crate::drawn::draw;
use crate::lab::{Lab, Measured, clang_cuda, fatcc, let_files_settle, median, nvcc, ours, setting, time};
use crate::peers::{Sccache, ccache};

/// The median times of commands that take turns.
pub(crate) fn alternate<T: Copy + Into<Measured>, const N: usize>(
    rounds: usize,
    mut run: impl FnMut(usize) -> T,
) -> [T; N] {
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
    let sccache = Sccache::start(&lab);
    let lines = [
        format!("{} {compile} -cuid=norm -o ours.o", fatcc(&THREE)),
        format!("{} {} {compile} -cuid=norm -o clang.o", ccache(), clang_cuda(&THREE)),
        format!("{} {} {compile} -o nvcc.o", sccache.program, nvcc(&THREE)),
    ];

    // fatcc is timed from its third compile on. The peers learn nothing from a second.
    edit(0);
    lab.time(&lines[0]);
    edit(1);
    lines.iter().for_each(|line| _ = lab.time(line));
    let [eager, edited] = [("eager", 2), ("project", 7)].map(|(mode, first)| {
        let compile = |number| (edit(number), time(lab.command(&lines[0]).env("FATCC_PREAMBLE", mode))).1;
        median(Vec::from_iter((first..first + 5).map(compile)).split_off(2))
    });
    let [ccaches, sccaches] = [&lines[1], &lines[2]].map(|line| lab.time(line));

    succeed(&mut lab.command("cmp ours.o clang.o"));

    let [unchanged, ccache_unchanged] = alternate(51, |which| lab.time(&lines[which]));
    let case = "norm.cu, 3 targets, host code edited";
    vec![
        Row::new(case, edited, "ccache 4.14 + clang 22", ccaches),
        Row::new(format!("{case}, eager"), eager, "ccache 4.14 + clang 22", ccaches),
        Row::new(case, edited, "sccache 0.19 + nvcc 12.9", sccaches),
        Row::new(
            "norm.cu, 3 targets, nothing changed",
            unchanged,
            "ccache 4.14 + clang 22",
            ccache_unchanged,
        ),
    ]
}

/// The first three compiles of a file of ggml whose kernel is being edited, with no other file to share its preambles.
pub(crate) fn first_edits() -> Vec<Row> {
    let (lab, text) =
        (Lab::new(), fs::read_to_string(&draw(setting("FATCC_BENCH_SEED", 1), 1)[0]).expect("ggml"));
    let flags = format!("{} -I{}", ggml_flags().join(" "), ggml().join("src/ggml-cuda").display());
    let line = format!("{} {flags} -c k.cu", fatcc(&THREE[..1]));
    let rows = |(mode, is_checked): (&str, bool)| {
        lab.empty_cache();
        for text in ["int a;", "int b;"].into_iter().filter(|_| is_checked) {
            lab.write("elsewhere/other.cu", text);
            time(lab.command(&line.replace("k.cu", "other.cu")).current_dir(lab.path("elsewhere")));
        }
        let [cold, first, later] = [2, 3, 4].map(|factor| {
            lab.write("k.cu", format!("{text}\n__global__ void edited(float *p) {{ *p *= {factor}; }}\n"));
            let_files_settle();
            lab.measure(lab.command(&line).env("FATCC_PREAMBLE", mode))
        });
        let checks = if is_checked { ", checked in another folder" } else { "" };
        let case = |edit: &str| format!("a file of ggml, one target, {edit}, preambles {mode}{checks}");
        [("first edit", first), ("second edit", later)]
            .map(|(edit, time)| Row::new(case(edit), time, "its first compile", cold.time))
    };
    [("on", false), ("on", true), ("project", false)].into_iter().flat_map(rows).collect()
}

/// The first three compiles of a PyTorch extension whose kernel is being edited.
pub(crate) fn extension() -> Vec<Row> {
    let (lab, include) = (Lab::new(), installed("torch/torch/include").display().to_string());
    let compile = format!("-O3 -std=c++17 -I{include} -I{include}/torch/csrc/api/include -cuid=unit -c k.cu");
    let edit = |factor: usize| {
        let kernel =
            format!("template <class T> __global__ void scale(T *x) {{ x[threadIdx.x] *= {factor}; }}");
        let launch = "scale<<<1, x.numel()>>>(x.data_ptr<scalar_t>());";
        let run = format!(
            "void run(torch::Tensor x) {{ AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), \"run\", [&] {{ {launch} }}); }}"
        );
        lab.write("k.cu", format!("#include <torch/all.h>\n{kernel}\n{run}\n"));
        let_files_settle();
    };
    let mut rows = Vec::new();
    for mode in ["on", "project"] {
        lab.empty_cache();
        let line = format!("{} {compile} -o ours.o", fatcc(&THREE[..1]));
        let [cold, first, later] = [2, 3, 4]
            .map(|factor| (edit(factor), lab.measure(lab.command(&line).env("FATCC_PREAMBLE", mode))).1);
        let case = |edit: &str| format!("a PyTorch extension, one target, {edit}, preambles {mode}");
        rows.extend(
            [(case("first edit"), first), (case("second edit"), later)]
                .map(|(case, time)| Row::new(case, time, "its first compile", cold.time)),
        );
    }
    let clangs = lab.time(&format!("{} {compile} -o clang.o", clang_cuda(&THREE[..1])));
    succeed(&mut lab.command("cmp ours.o clang.o"));
    let cold = rows.last().map_or(0.0, |row| row.theirs);
    rows.push(Row::new("a PyTorch extension, one target, empty cache", cold, "clang 22", clangs));
    rows
}

pub(crate) fn inspect() -> Vec<Row> {
    let (lab, cuda) = (Lab::new(), cuda12().display().to_string());
    let lines = [format!("{} inspect", ours("fatcc")), format!("{cuda}/bin/cuobjdump -lelf -lptx")];
    let [ours, theirs] =
        alternate(11, |which| lab.time(&format!("{} {cuda}/lib/libcurand.so", lines[which])));
    vec![Row::new("listing libcurand.so", ours, "cuobjdump", theirs)]
}
