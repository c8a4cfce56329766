//! Runs fatcc and its peers side by side, and prints the manual's tables.
//!
//! `cargo build --release --bins --examples && target/release/examples/bench [CASE...]`. With `--chart PAGE`
//! it runs nothing, and draws the tables of that page into an SVG file beside it.

mod builds;
mod chart;
mod drawn;
mod edits;
mod farm;
mod history;
mod lab;
mod launcher;
mod limits;
mod nvcc_projects;
mod peers;
mod projects;
mod rocprim;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use crate::lab::Measured;

/// One comparison, in seconds.
pub(crate) struct Row {
    case: String,
    ours: Measured,
    peer: &'static str,
    theirs: f64,
}

impl Row {
    fn new(case: impl Into<String>, ours: impl Into<Measured>, peer: &'static str, theirs: f64) -> Self {
        Self { case: case.into(), ours: ours.into(), peer, theirs }
    }

    fn speedup(&self) -> f64 {
        self.theirs / self.ours.time
    }
}

type Case = fn() -> Vec<Row>;

/// Each case, with whether it runs when none is named.
const CASES: &[(&str, Case, bool)] = &[
    ("one-file", builds::one_file, true),
    ("ggml", drawn::twelve, true),
    ("ggml-g", drawn::twelve_with_debug_info, true),
    ("ggml-48", drawn::forty_eight, false),
    ("rocprim", builds::rocprim, true),
    ("edit", edits::host_edit_and_no_edit, true),
    ("first-edit", edits::first_edits, true),
    ("torch", edits::extension, true),
    ("inspect", edits::inspect, true),
    ("nvcc-unchanged", launcher::nothing_changed, true),
    ("nvcc-edit", launcher::norm_edited, true),
    ("nvcc-torch", launcher::torch_edited, true),
    ("nvcc-target", launcher::target_added, true),
    ("nvcc-ggml", launcher::ggml_from_empty_cache, true),
    ("gcc-unchanged", launcher::c_and_cxx_unchanged, true),
    ("gcc-headers", launcher::many_headers_missed, true),
    ("history", history::ggml, false),
    ("history-6", history::ggml_six_targets, false),
    ("history-cutlass", history::cutlass, false),
    ("kokkos", drawn::kokkos, false),
    ("nvcc-cutlass", nvcc_projects::cutlass, false),
    ("full-cache", limits::full_cache, false),
    ("growth", limits::growth, false),
    ("memory", limits::memory, false),
    ("farm-overhead", farm::overhead, false),
    ("farm-clang", farm::simulated_with_clang, false),
    ("farm-nvcc", farm::simulated_with_nvcc, false),
    ("cmake-20", projects::first_objects_of_ggml, false),
    ("cmake-all", projects::all_of_ggml, false),
    ("candle", projects::candle, false),
];

fn seconds(time: f64) -> String {
    if time < 0.5 { format!("{:.1} ms", time * 1e3) } else { format!("{time:.1} s") }
}

fn main() -> ExitCode {
    let names: Vec<String> = env::args().skip(1).collect();
    if let [flag, page] = &names[..]
        && flag == "--chart"
    {
        let chart = chart::draw(&fs::read_to_string(page).expect("a page of the manual"));
        fs::write(Path::new(page).with_extension("svg"), chart).expect("a writable chart");
        return ExitCode::SUCCESS;
    }
    if let Some(unknown) = names.iter().find(|name| CASES.iter().all(|(known, ..)| known != name)) {
        eprintln!(
            "unknown case '{unknown}'; there are: {}",
            CASES.iter().map(|(name, ..)| *name).collect::<Vec<_>>().join(" ")
        );
        return ExitCode::from(2);
    }
    println!("| Case | fatcc | Peer | Its time | Speed-up | Limit |\n|---|---|---|---|---|---|");
    let is_wanted =
        |name: &str, usual| if names.is_empty() { usual } else { names.iter().any(|named| named == name) };
    for (_, case, _) in CASES.iter().filter(|(name, _, usual)| is_wanted(name, *usual)) {
        for row in case() {
            println!(
                "| {} | {} | {} | {} | {:.2}x | {} |",
                row.case,
                seconds(row.ours.time),
                row.peer,
                seconds(row.theirs),
                row.speedup(),
                row.ours
                    .limit
                    .filter(|&limit| limit > 0.0)
                    .map(|limit| format!("{}, {:.2}x", seconds(limit), row.theirs / limit))
                    .unwrap_or_default()
            );
        }
    }
    ExitCode::SUCCESS
}
