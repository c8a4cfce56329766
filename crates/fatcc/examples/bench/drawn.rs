//! Builds from an empty cache of files that a seed draws from a project, so that nothing can be tuned to them.

use std::fs;
use std::path::PathBuf;

use fatcc_testkit::{cuda12, ggml, ggml_flags, succeed};

use crate::Row;
use crate::builds::THREE;
use crate::lab::{JOBS, Lab, checkout_of, clang_cuda, fatcc, let_files_settle, nvcc, setting, time};

/// From all the files of the CUDA back end but its template instances, which are in a folder of their own.
pub(crate) fn draw(seed: u64, count: usize) -> Vec<PathBuf> {
    let files = fs::read_dir(ggml().join("src/ggml-cuda")).expect("ggml").flatten().map(|file| file.path());
    draw_from(
        Vec::from_iter(files.filter(|path| path.extension().is_some_and(|end| end == "cu"))),
        seed,
        count,
    )
}

fn draw_from(mut sources: Vec<PathBuf>, seed: u64, count: usize) -> Vec<PathBuf> {
    sources.sort();
    fastrand::Rng::with_seed(seed).shuffle(&mut sources);
    sources.truncate(count);
    sources.sort();
    sources
}

pub(crate) fn twelve() -> Vec<Row> {
    over_seeds(12, "", ["", ""], &["on", "project", "eager"])
}

pub(crate) fn forty_eight() -> Vec<Row> {
    over_seeds(48, "", ["", ""], &["on", "project", "eager"])
}

/// As in CMake's RelWithDebInfo, where nvcc's `-g` is the host's alone.
pub(crate) fn twelve_with_debug_info() -> Vec<Row> {
    over_seeds(12, " with host -g", ["-Xarch_host -g", "-g"], &["on"])
}

/// Files of Kokkos's core, with the headers that its CMake files write.
pub(crate) fn kokkos() -> Vec<Row> {
    let (lab, cuda) = (Lab::new(), cuda12().display().to_string());
    succeed(lab.command("git clone -q --shared --branch 4.6.01").arg(checkout_of("kokkos")).arg("tree"));
    let options = "-DKokkos_ENABLE_CUDA=ON -DKokkos_ARCH_AMPERE80=ON -DKokkos_ENABLE_LIBDL=OFF";
    let compiler = lab.path("tree/bin/nvcc_wrapper").display().to_string();
    let line = format!(
        "cmake -S tree -B out {options} -DCMAKE_CXX_COMPILER={compiler} -DCUDAToolkit_ROOT={cuda}/targets/x86_64-linux"
    );
    succeed(lab.command(&line).env("PATH", format!("{cuda}/bin:/usr/bin:/bin")));
    let files = succeed(&mut lab.command("git -C tree ls-files core/src/impl/*.cpp core/src/Cuda/*.cpp"));
    let sources = Vec::from_iter(files.lines().map(|file| lab.path("tree").join(file)));
    let folders =
        ["out", "out/core/src", "tree/core/src", "tree/tpls/desul/include", "tree/tpls/mdspan/include"];
    let flags = String::from_iter(folders.map(|folder| format!(" -I{}", lab.path(folder).display())));
    lab.write_makefile(
        &draw_from(sources, setting("FATCC_BENCH_SEED", 1), 10),
        &format!("-O3 -std=c++17 -DNDEBUG -x cuda{flags}"),
    );
    let_files_settle();
    let clangs = time(&mut lab.make(JOBS, &clang_cuda(&THREE[..1]), "clang"));
    let row = |mode: &str| {
        lab.empty_cache();
        let ours = lab.measure(lab.make(JOBS, &fatcc(&THREE[..1]), "ours").env("FATCC_PREAMBLE", mode));
        eprintln!("  {}", lab.report()["preambles"]);
        lab.assert_same("ours", "clang");
        Row::new(
            format!("10 Kokkos files, one target, empty cache, preambles {mode}"),
            ours,
            "clang 22",
            clangs,
        )
    };
    ["on", "project"].map(row).into()
}

/// For each mode of `FATCC_PREAMBLE`, the worst and the median seed against the faster peer.
fn over_seeds(count: usize, variant: &str, [for_clang, for_nvcc]: [&str; 2], modes: &[&str]) -> Vec<Row> {
    let first = setting("FATCC_BENCH_SEED", 1);
    let mut by_mode: Vec<Vec<Row>> = modes.iter().map(|_| Vec::new()).collect();
    for seed in first..first + setting("FATCC_BENCH_SEEDS", 3) {
        let lab = Lab::new();
        lab.write_makefile(&draw(seed, count), &ggml_flags().join(" "));
        let clangs = time(&mut lab.make(JOBS, &format!("{} {for_clang}", clang_cuda(&THREE)), "clang"));
        let nvccs = time(&mut lab.make(JOBS, &format!("{} {for_nvcc}", nvcc(&THREE)), "nvidia"));
        let (peer, theirs) = if clangs < nvccs { ("clang 22", clangs) } else { ("nvcc 12.9", nvccs) };
        eprintln!("seed {seed}: clang {clangs:.1} s, nvcc {nvccs:.1} s");
        for (&mode, rows) in modes.iter().zip(&mut by_mode) {
            lab.empty_cache();
            let compile = format!("{} {for_clang}", fatcc(&THREE));
            let ours = lab.measure(lab.make(JOBS, &compile, "ours").env("FATCC_PREAMBLE", mode));
            if mode != "eager" {
                lab.assert_same("ours", "clang");
            } else {
                let differing = lab.command("diff -rq ours clang").output().expect("diff").stdout;
                eprint!("{}", String::from_utf8_lossy(&differing));
            }
            let case = format!("{count} ggml files{variant}, 3 targets, empty cache, preambles {mode}");
            rows.push(Row::new(case, ours, peer, theirs));
        }
    }
    by_mode.into_iter().flat_map(worst_and_median).collect()
}

fn worst_and_median(mut rows: Vec<Row>) -> [Row; 2] {
    rows.sort_by(|a, b| a.speedup().total_cmp(&b.speedup()));
    [("median", &rows[rows.len() / 2]), ("worst", &rows[0])]
        .map(|(which, row)| Row::new(format!("{}, {which} seed", row.case), row.ours, row.peer, row.theirs))
}
