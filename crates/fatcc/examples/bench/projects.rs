//! Projects that were written for nvcc, built through their own files.

use std::fs;
use std::path::PathBuf;

use fatcc_testkit::{cuda12, ggml, installed, succeed};

use crate::Row;
use crate::lab::{Lab, ours, time};

/// Configures ggml's CUDA back end for one GPU, without flash attention.
pub(crate) fn configure(lab: &Lab, folder: &str, compiler: &str) {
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
    let lab = Lab::new();
    configure(&lab, "ours", &ours("fatcc"));
    let seconds = lab.time("ninja -C ours -j2");
    let again = succeed(&mut lab.command("ninja -C ours"));
    assert!(again.contains("no work to do"), "{again}");
    let library = "ours/ggml/src/ggml-cuda/libggml-cuda.so";
    eprintln!(
        "ggml built and linked in {seconds:.0} s\n{}",
        succeed(&mut lab.command(&format!("{} inspect {library}", ours("fatcc"))))
    );
    eprintln!("{}", succeed(&mut lab.command(&format!("{} cache stats", ours("fatcc")))));
    Vec::new()
}

/// The folder of candle's kernels, and the sources at its top.
pub(crate) fn candles_kernels() -> (PathBuf, Vec<PathBuf>) {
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
