//! fatcc in front of nvcc and gcc, against the other launchers.

use std::fs;
use std::path::PathBuf;

use fatcc_testkit::{cuda12, ggml, ggml_flags, installed};

use crate::Row;
use crate::builds::{THREE, ggml_source};
use crate::drawn::draw;
use crate::edits::alternate;
use crate::lab::{JOBS, Lab, Measured, let_files_settle, nvcc, ours, setting, time};
use crate::peers::{CCACHE, NVCC, SCCACHE, Sccache, ccache};

pub(crate) fn nothing_changed() -> Vec<Row> {
    let lab = Lab::new();
    let sccache = Sccache::start(&lab);
    let compile = format!("{} {} -c {}", nvcc(&THREE), ggml_flags().join(" "), ggml_source("norm").display());
    let lines = [(ours("fatcc"), "ours"), (ccache(), "ccache"), (sccache.program.clone(), "sccache")]
        .map(|(launcher, name)| format!("{launcher} {compile} -o {name}.o"));
    lines.iter().for_each(|line| _ = lab.time(line));
    lab.assert_same_device_code("ours.o", "ccache.o");
    let [ours, ccaches] = alternate(51, |which| lab.time(&lines[which]));
    let [sccaches] = alternate(5, |_| lab.time(&lines[2]));
    let case = "nvcc: norm.cu, 3 targets, nothing changed";
    vec![Row::new(case, ours, CCACHE, ccaches), Row::new(case, ours, SCCACHE, sccaches)]
}

/// The median times of fatcc and of nvcc, each time after an edit to a kernel at the end of `text`.
/// Of several targets, fatcc is told to keep the first.
fn kernel_edited(text: &str, flags: &str, targets: &[&str], rounds: usize) -> [Measured; 2] {
    let (lab, mut edits) = (Lab::new(), 0);
    let mut edit = || {
        edits += 1;
        let kernel = format!("__global__ void edited(float *p) {{ *p *= {edits}.5f; }}");
        lab.write("k.cu", format!("{text}\n{kernel}\nvoid launch(float *p) {{ edited<<<1, 1>>>(p); }}\n"));
        let_files_settle();
    };
    let compile = format!("{} {flags} -c k.cu", nvcc(targets));
    let lines = [format!("{} {compile} -o ours.o", ours("fatcc")), format!("{compile} -o nvcc.o")];
    let run = |which: usize| match which {
        0 => lab.measure(
            lab.command(&lines[0]).envs((targets.len() > 1).then_some(("FATCC_ONLY_ARCHS", targets[0]))),
        ),
        _ => lab.time(&lines[1]).into(),
    };
    edit();
    run(0);
    let times = alternate(rounds, |which| {
        if which == 0 {
            edit();
        }
        run(which)
    });
    if targets.len() > 1 {
        let nvcc = cuda12().join("bin/nvcc").display().to_string();
        lab.time(&format!(
            "{nvcc} -gencode=arch=compute_{0},code=sm_{0} {flags} -c k.cu -o nvcc.o",
            &targets[0][3..]
        ));
    }
    lab.assert_same_device_code("ours.o", "nvcc.o");
    times
}

pub(crate) fn norm_edited() -> Vec<Row> {
    const NINE: [&str; 9] =
        ["sm_80", "sm_70", "sm_75", "sm_86", "sm_87", "sm_89", "sm_90", "sm_100", "sm_120"];
    let text = fs::read_to_string(ggml_source("norm")).expect("ggml's norm.cu");
    let flags = format!("{} -I{}", ggml_flags().join(" "), ggml().join("src/ggml-cuda").display());
    let row = |(case, targets, rounds): (&str, &[&str], usize)| {
        let [ours, nvccs] = kernel_edited(&text, &flags, targets, rounds);
        Row::new(format!("nvcc: norm.cu, {case}, a kernel edited"), ours, NVCC, nvccs.time)
    };
    [("one target", &NINE[..1], 5), ("nine targets and only_archs", &NINE, 1)].map(row).into()
}

pub(crate) fn torch_edited() -> Vec<Row> {
    let include = installed("torch/torch/include").display().to_string();
    let flags =
        format!("-O3 -std=c++17 --expt-relaxed-constexpr -I{include} -I{include}/torch/csrc/api/include");
    let [ours, nvccs] = kernel_edited("#include <torch/all.h>", &flags, &THREE[..1], 1);
    vec![Row::new("nvcc: a file with torch/all.h, one target, a kernel edited", ours, NVCC, nvccs.time)]
}

pub(crate) fn target_added() -> Vec<Row> {
    let lab = Lab::new();
    let sccache = Sccache::start(&lab);
    lab.write_makefile(&draw(setting("FATCC_BENCH_SEED", 1), 6), &ggml_flags().join(" "));
    let make =
        |launcher: &str, targets: &[&str], out| lab.make(JOBS, &format!("{launcher} {}", nvcc(targets)), out);
    let (fatcc, four) = (ours("fatcc"), ["sm_80", "sm_86", "sm_89", "sm_90"]);
    time(&mut make(&fatcc, &THREE, "ours"));
    time(&mut make(&sccache.program, &THREE, "sccache-objects"));
    let ours = lab.measure(&mut make(&fatcc, &four, "ours"));
    let sccaches = time(&mut make(&sccache.program, &four, "sccache-objects"));
    let nvccs = time(&mut make("", &four, "nvidia"));
    lab.assert_same_device_code("ours", "nvidia");
    let case = "nvcc: 6 ggml files, a fourth target added";
    vec![Row::new(case, ours, NVCC, nvccs), Row::new(case, ours, SCCACHE, sccaches)]
}

/// The two take turns, since the difference is less than the machine's changes of speed.
pub(crate) fn ggml_from_empty_cache() -> Vec<Row> {
    let lab = Lab::new();
    lab.write_makefile(&draw(setting("FATCC_BENCH_SEED", 1), 12), &ggml_flags().join(" "));
    let [ours, nvccs] = alternate(setting("FATCC_BENCH_ROUNDS", 3) as usize, |which| match which {
        0 => {
            lab.empty_cache();
            lab.measure(&mut lab.make(JOBS, &format!("{} {}", ours("fatcc"), nvcc(&THREE)), "ours"))
        }
        _ => time(&mut lab.make(JOBS, &nvcc(&THREE), "nvidia")).into(),
    });
    lab.assert_same_device_code("ours", "nvidia");
    vec![Row::new("nvcc: 12 ggml files, 3 targets, empty cache", ours, NVCC, nvccs.time)]
}

pub(crate) fn c_and_cxx_unchanged() -> Vec<Row> {
    let lab = Lab::new();
    let files = ["src", "src/ggml-cpu"].into_iter().flat_map(|folder| fs::read_dir(ggml().join(folder)));
    let is_source = |path: &PathBuf| path.extension().is_some_and(|end| end == "c" || end == "cpp");
    let sources: Vec<PathBuf> = files.flatten().flatten().map(|file| file.path()).filter(is_source).collect();
    // CMake writes this header.
    lab.write("ggml-version.h", "#define GGML_VERSION \"0\"\n#define GGML_COMMIT \"0\"\n");
    let_files_settle();
    let flags =
        format!("-O1 -D_GNU_SOURCE -I. -I{0}/include -I{0}/src -I{0}/src/ggml-cpu -MD", ggml().display());
    let build = |(launcher, out): &(String, &str)| -> f64 {
        fs::create_dir_all(lab.path(out)).expect("a writable folder");
        let compile = |(index, source): (usize, &PathBuf)| {
            lab.time(&format!("{launcher} gcc {flags} -c {} -o {out}/{index}.o", source.display()))
        };
        sources.iter().enumerate().map(compile).sum()
    };
    let launchers = [(ours("fatcc"), "ours"), (ccache(), "gnu")];
    launchers.iter().for_each(|launcher| _ = build(launcher));
    let [ours, ccaches] = alternate(11, |which| build(&launchers[which]));
    lab.time("diff -r -x *.d ours gnu");
    let case = format!("gcc: {} C and C++ files of ggml, nothing changed", sources.len());
    vec![Row::new(case, ours, CCACHE, ccaches)]
}

pub(crate) fn many_headers_missed() -> Vec<Row> {
    const HEADERS: usize = 10_000;
    const FOLDERS: usize = 300;
    let lab = Lab::new();
    for number in 0..HEADERS {
        let text = format!("#pragma once\ninline int f{number}() {{ return {number}; }}\n");
        lab.write(&format!("folder{}/h{number}.h", number % FOLDERS), text);
    }
    lab.write("a.cpp", String::from_iter((0..HEADERS).map(|number| format!("#include <h{number}.h>\n"))));
    let_files_settle();
    let flags = String::from_iter((0..FOLDERS).map(|number| format!(" -Ifolder{number}")));
    let lines =
        [format!("{} g++{flags} -c a.cpp -o ours.o", ours("fatcc")), format!("g++{flags} -c a.cpp -o gnu.o")];
    let [ours, gccs] = alternate(5, |which| {
        lab.empty_cache();
        lab.time(&lines[which])
    });
    lab.assert_same("ours.o", "gnu.o");
    vec![Row::new("gcc: 10,000 headers in 300 folders, empty cache", ours, "gcc 12", gccs)]
}
