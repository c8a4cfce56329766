//! Builds from an empty cache of files that a seed draws from ggml, so that nothing can be tuned to them.

use std::fs;
use std::path::PathBuf;

use fatcc_testkit::{ggml, ggml_flags};

use crate::Row;
use crate::builds::THREE;
use crate::lab::{Lab, clang_cuda, fatcc, nvcc, profile, setting, spent, time};

/// From all the files of the CUDA back end but its template instances, which are in a folder of their own.
pub(crate) fn draw(seed: u64, count: usize) -> Vec<PathBuf> {
    let files = fs::read_dir(ggml().join("src/ggml-cuda")).expect("ggml").flatten().map(|file| file.path());
    let mut sources = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|end| end == "cu")));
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

/// For each mode of `FATCC_PREAMBLE`, the worst and the median seed against the faster peer.
fn over_seeds(count: usize, variant: &str, [for_clang, for_nvcc]: [&str; 2], modes: &[&str]) -> Vec<Row> {
    let first = setting("FATCC_BENCH_SEED", 1);
    let mut by_mode: Vec<Vec<Row>> = modes.iter().map(|_| Vec::new()).collect();
    for seed in first..first + setting("FATCC_BENCH_SEEDS", 3) {
        let lab = Lab::new();
        lab.write_makefile(&draw(seed, count), &ggml_flags().join(" "));
        let clangs = time(&mut lab.make(2, &format!("{} {for_clang}", clang_cuda(&THREE)), "clang"));
        let nvccs = time(&mut lab.make(2, &format!("{} {for_nvcc}", nvcc(&THREE)), "nvidia"));
        let (peer, theirs) = if clangs < nvccs { ("clang 22", clangs) } else { ("nvcc 12.9", nvccs) };
        eprintln!("seed {seed}: clang {clangs:.1} s, nvcc {nvccs:.1} s");
        for (&mode, rows) in modes.iter().zip(&mut by_mode) {
            lab.empty_cache();
            let compile = format!("{} {for_clang}", fatcc(&THREE));
            let ours = time(lab.make(2, &compile, "ours").env("FATCC_PREAMBLE", mode));
            if mode != "eager" {
                lab.assert_same("ours", "clang");
            } else {
                let differing = lab.command("diff -rq ours clang").output().expect("diff").stdout;
                eprint!("{}", String::from_utf8_lossy(&differing));
            }
            let report = lab.report();
            let limit = theirs / (spent(&report, &["back end", "ptxas"]) / 2.0);
            eprintln!(
                "  preambles {mode}: {ours:.1} s, {:.2}x of at most {limit:.1}x; {}",
                theirs / ours,
                profile(&report)
            );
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
