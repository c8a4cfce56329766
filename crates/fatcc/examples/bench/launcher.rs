//! fatcc in front of nvcc and gcc, against the other launchers.

use std::fs;
use std::path::PathBuf;

use fatcc_testkit::{cuda12, ggml, ggml_flags, installed};

use crate::Row;
use crate::builds::{THREE, ggml_source};
use crate::edits::alternate;
use crate::lab::{Lab, let_files_settle, nvcc, ours, time};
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
fn kernel_edited(text: &str, flags: &str, targets: &[&str], rounds: usize) -> [f64; 2] {
    let (lab, mut edits) = (Lab::new(), 0);
    let mut edit = || {
        edits += 1;
        let kernel = format!("__global__ void edited(float *p) {{ *p *= {edits}.5f; }}");
        lab.write("k.cu", format!("{text}\n{kernel}\nvoid launch(float *p) {{ edited<<<1, 1>>>(p); }}\n"));
        let_files_settle();
    };
    let compile = format!("{} {flags} -c k.cu", nvcc(targets));
    let lines = [format!("{} {compile} -o ours.o", ours("fatcc")), format!("{compile} -o nvcc.o")];
    let run = |which: usize| {
        time(lab.command(&lines[which]).envs((targets.len() > 1).then_some(("FATCC_ONLY_ARCHS", targets[0]))))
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
        Row::new(format!("nvcc: norm.cu, {case}, a kernel edited"), ours, NVCC, nvccs)
    };
    [("one target", &NINE[..1], 5), ("nine targets and only_archs", &NINE, 1)].map(row).into()
}

pub(crate) fn torch_edited() -> Vec<Row> {
    let include = installed("torch/torch/include").display().to_string();
    let flags =
        format!("-O3 -std=c++17 --expt-relaxed-constexpr -I{include} -I{include}/torch/csrc/api/include");
    let [ours, nvccs] = kernel_edited("#include <torch/all.h>", &flags, &THREE[..1], 1);
    vec![Row::new("nvcc: a file with torch/all.h, one target, a kernel edited", ours, NVCC, nvccs)]
}

/// A copy of candle's kernels that compiles to objects, since sccache fails on `-fatbin`. Their own build takes
/// only device code, so they ask for the architecture on the host too; there the copy gives the newest.
fn candles_kernels_with_host_code(lab: &Lab) -> Vec<PathBuf> {
    let (folder, sources) = crate::projects::candles_kernels();
    for file in
        fs::read_dir(&folder).expect("candle's kernels").flatten().filter(|file| file.path().is_file())
    {
        let text = fs::read_to_string(file.path()).expect("text");
        lab.write(&file.file_name().to_string_lossy(), text.replace("__CUDA_ARCH__", "ARCH"));
    }
    lab.write(
        "arch.h",
        "#ifdef __CUDA_ARCH__\n#define ARCH __CUDA_ARCH__\n#else\n#define ARCH 900\n#endif\n",
    );
    let_files_settle();
    sources.iter().filter_map(|source| source.file_name()).map(|name| lab.path(name)).collect()
}

pub(crate) fn target_added() -> Vec<Row> {
    let lab = Lab::new();
    let sccache = Sccache::start(&lab);
    lab.write_makefile(
        &candles_kernels_with_host_code(&lab),
        "-O3 -std=c++17 --expt-relaxed-constexpr -include arch.h",
    );
    let build = |launcher: &str, targets: &[&str], out| {
        time(&mut lab.make(2, &format!("{launcher} {}", nvcc(targets)), out))
    };
    let four = ["sm_80", "sm_86", "sm_89", "sm_90"];
    let [ours, sccaches] =
        [(&ours("fatcc"), "ours"), (&sccache.program, "sccache-objects")].map(|(launcher, out)| {
            build(launcher, &THREE, out);
            build(launcher, &four, out)
        });
    // ccache keeps whole objects, so those for three targets would be of no use to it.
    let (nvccs, ccaches) = (build("", &four, "nvidia"), build(&ccache(), &four, "ccache-objects"));
    lab.assert_same_device_code("ours", "nvidia");
    let case = "nvcc: candle's kernels, a fourth target added";
    [(NVCC, nvccs), (CCACHE, ccaches), (SCCACHE, sccaches)]
        .map(|(peer, time)| Row::new(case, ours, peer, time))
        .into()
}

pub(crate) fn ggml_from_empty_cache() -> Vec<Row> {
    let lab = Lab::new();
    let sccache = Sccache::start(&lab);
    lab.write_makefile(&crate::drawn::draw(1, 12), &ggml_flags().join(" "));
    let [ours, nvccs, sccaches] =
        [(&ours("fatcc")[..], "ours"), ("", "nvidia"), (&sccache.program, "sccache-objects")]
            .map(|(launcher, out)| time(&mut lab.make(2, &format!("{launcher} {}", nvcc(&THREE)), out)));
    lab.assert_same_device_code("ours", "nvidia");
    let case = "nvcc: 12 ggml files, 3 targets, empty cache";
    vec![Row::new(case, ours, NVCC, nvccs), Row::new(case, ours, SCCACHE, sccaches)]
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
