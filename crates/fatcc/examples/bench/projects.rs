//! Projects that were written for nvcc, built through their own files.

use std::fs;
use std::path::PathBuf;

use fatcc_testkit::{cuda12, ggml, installed, succeed};

use crate::Row;
use crate::lab::{JOBS, Lab, ours, time};

/// Configures ggml's CUDA back end for one GPU, without flash attention.
fn configure(lab: &Lab, folder: &str, compiler: &str) {
    // The crate keeps ggml as a part of llama.cpp, which is how its CMake files expect to be used.
    let top = format!(
        "cmake_minimum_required(VERSION 3.18)\nproject(top C CXX)\nadd_subdirectory({} ggml)\n",
        ggml().display()
    );
    lab.write("top/CMakeLists.txt", top);
    let options = "-DCMAKE_BUILD_TYPE=Release -DGGML_CUDA=ON -DGGML_CUDA_FA=OFF -DGGML_CPU=OFF -DGGML_CCACHE=OFF -DCMAKE_CUDA_ARCHITECTURES=80-real";
    let line = format!("cmake -G Ninja -S top -B {folder} {options} -DCMAKE_CUDA_COMPILER={compiler}");
    succeed(lab.command(&line).env("CUDA_PATH", cuda12()));
}

pub(crate) fn first_objects_of_ggml() -> Vec<Row> {
    let lab = Lab::new();
    let nvcc = cuda12().join("bin/nvcc").display().to_string();
    let [ours, nvccs] = [("ours", ours("fatcc")), ("nvidia", nvcc)].map(|(folder, compiler)| {
        configure(&lab, folder, &compiler);
        let targets = succeed(&mut lab.command(&format!("ninja -C {folder} -t targets all")));
        let objects = targets
            .lines()
            .filter_map(|line| line.split(':').next())
            .filter(|name| name.ends_with(".cu.o"))
            .take(20);
        lab.empty_cache();
        time(lab.command(&format!("ninja -C {folder} -j2")).args(objects))
    });
    vec![Row::new("ggml through CMake, first 20 objects, empty cache", ours, "nvcc 12.9", nvccs)]
}

pub(crate) fn all_of_ggml() -> Vec<Row> {
    let (lab, nvcc, fatcc) = (Lab::new(), cuda12().join("bin/nvcc").display().to_string(), ours("fatcc"));
    let launchers =
        ["C", "CXX", "CUDA"].map(|language| format!(" -DCMAKE_{language}_COMPILER_LAUNCHER={fatcc}"));
    let library = |folder: &str| format!("{folder}/ggml/src/ggml-cuda/libggml-cuda.so");
    let ninja = |folder: &str| lab.command(&format!("ninja -C {folder} -j{JOBS}"));
    configure(&lab, "nvidia", &nvcc);
    let nvccs = time(&mut ninja("nvidia"));
    eprintln!("nvcc: {nvccs:.1} s");

    configure(&lab, "ours", &(nvcc + &launchers.concat()));
    let cold = lab.measure(&mut ninja("ours"));
    eprintln!("{} images equal nvcc's", lab.assert_same_device_code(&library("ours"), &library("nvidia")));
    lab.time("ninja -C ours clean");
    let warm = lab.measure(&mut ninja("ours"));
    lab.assert_same_device_code(&library("ours"), &library("nvidia"));

    configure(&lab, "clang", &fatcc);
    lab.empty_cache();
    let clangs_code = lab.measure(&mut ninja("clang"));
    let again = succeed(&mut ninja("clang"));
    assert!(again.contains("no work to do"), "{again}");
    let report = lab.report();
    eprintln!("given to nvcc: {}; preambles: {}", report["given_to_nvcc"], report["preambles"]);
    eprintln!("{}", succeed(&mut lab.command(&format!("{fatcc} inspect {}", library("clang")))));
    [
        ("nvcc's code, empty cache", cold),
        ("nvcc's code, after a clean", warm),
        ("clang's code, empty cache", clangs_code),
    ]
    .map(|(case, time)| {
        Row::new(format!("all of ggml through CMake, one target, {case}"), time, "nvcc 12.9", nvccs)
    })
    .into()
}

/// The folder of candle's kernels, and the sources at its top.
fn candles_kernels() -> (PathBuf, Vec<PathBuf>) {
    let folder = installed("sources/candle-kernels-0.11.1/src");
    let files = fs::read_dir(&folder).expect("candle's kernels").flatten().map(|file| file.path());
    let mut sources: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "cu")).collect();
    sources.sort();
    (folder, sources)
}

pub(crate) fn candle() -> Vec<Row> {
    let (lab, (folder, sources)) = (Lab::new(), candles_kernels());
    let flags = "--gpu-architecture=sm_80 --ptx --default-stream per-thread --output-directory . --expt-relaxed-constexpr -std=c++17 -O3";
    let seconds = time(
        lab.command(&format!("{} {flags} -I{}", ours("fatcc-nvcc"), folder.display()))
            .args(&sources)
            .env("FATCC_CODEGEN", "clang"),
    );
    for stem in sources.iter().filter_map(|source| source.file_stem()) {
        lab.time(&format!(
            "{} -arch=sm_80 -O1 {}.ptx -o /dev/null",
            cuda12().join("bin/ptxas").display(),
            stem.display()
        ));
    }
    eprintln!(
        "{} files of candle's kernels became PTX in {seconds:.0} s, and ptxas accepts each",
        sources.len()
    );
    Vec::new()
}
