//! How fatcc behaves when things are large or scarce.

use std::fs;
use std::path::PathBuf;

use fatcc_cache::{Digest, Key, Store};
use fatcc_testkit::ggml_flags;

use crate::Row;
use crate::builds::{THREE, ggml_source};
use crate::edits::alternate;
use crate::lab::{self, JOBS, Lab, fatcc, let_files_settle};

/// Flags under which clang reads no header, so that fatcc's own work shows.
const BARE: &str = "-x hip -nogpuinc -nogpulib -O1";

pub(crate) fn full_cache() -> Vec<Row> {
    let labs = [100_000_u32, 100].map(|entries| {
        let lab = Lab::new();
        let store = Store::open(&lab.path("cache"), u64::MAX, Digest::of(b"filler")).expect("a cache");
        (0..entries).for_each(|number| {
            store.put(Key::new("filler").field("number", number.to_le_bytes()).finish(), b"filler")
        });
        lab
    });
    let line =
        format!("{} {} -c {}", fatcc(&THREE[..1]), ggml_flags().join(" "), ggml_source("acc").display());
    let [full, small] = alternate(51, |which| labs[which].time(&line));
    vec![Row::new("a hit among 100,000 entries", full, "among 100", small)]
}

/// Ten times the work against ten runs of the usual amount.
pub(crate) fn growth() -> Vec<Row> {
    let targets = "gfx600 gfx601 gfx700 gfx701 gfx702 gfx703 gfx704 gfx801 gfx802 gfx803 gfx810 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx1010 gfx1030";
    let targets: Vec<&str> = targets.split(' ').collect();
    let measure = |(inputs, target_count, headers): (usize, usize, usize)| {
        let lab = Lab::new();
        (0..headers).for_each(|number| {
            lab.write(
                &format!("include/d{}/h{number}.h", number % 50),
                format!("#pragma once\nint f{number}();\n"),
            )
        });
        let includes: String =
            (0..headers).map(|number| format!("#include <d{}/h{number}.h>\n", number % 50)).collect();
        (0..inputs).for_each(|number| {
            lab.write(&format!("u{number}.cu"), format!("{includes}int u{number}() {{ return {number}; }}\n"))
        });
        let_files_settle();
        let sources: String = (0..inputs).map(|number| format!(" u{number}.cu")).collect();
        let line = format!("{} {BARE} -Iinclude -MD -c{sources}", fatcc(&targets[..target_count]));
        (lab.time(&line), alternate::<_, 1>(5, |_| lab.time(&line))[0])
    };
    let (usual_cold, usual_warm) = measure((5, 2, 500));
    let grown = [("50 inputs", (50, 2, 500)), ("20 targets", (5, 20, 500)), ("5,000 headers", (5, 2, 5000))];
    let peer = "10 x (5 inputs, 2 targets, 500 headers)";
    let rows = |(case, size)| {
        let (cold, warm) = measure(size);
        [
            Row::new(format!("{case}, empty cache"), cold, peer, 10.0 * usual_cold),
            Row::new(format!("{case}, all hits"), warm, peer, 10.0 * usual_warm),
        ]
    };
    grown.into_iter().flat_map(rows).collect()
}

/// The resident size of a process's descendants.
fn descendants_memory(pid: u32) -> u64 {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: Vec<String> =
        tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|child| child.parse().ok())
        .map(|child| lab::memory(child, "VmRSS:") + descendants_memory(child))
        .sum()
}

pub(crate) fn memory() -> Vec<Row> {
    let lab = Lab::new();
    // The constant evaluator keeps every element of this array in memory.
    let heavy = "struct Big { char bytes[24 << 20]; };\nconstexpr int weigh() { Big big{}; big.bytes[(24 << 20) - 1] = 1; return big.bytes[0]; }\nstatic_assert(weigh() == 0);\n";
    let sources: Vec<PathBuf> = (0..4)
        .map(|number| format!("heavy{number}.cu"))
        .inspect(|name| lab.write(name, heavy))
        .map(Into::into)
        .collect();
    lab.write_makefile(&sources, &format!("{BARE} -std=c++20 -fconstexpr-steps=100000000"));
    let compile = fatcc(&["gfx90a"]);
    let (_, one) = Lab::watch(
        lab.make(1, &compile, "out").env("FATCC_JOBS", "1").env("FATCC_CACHE", "off").arg("out/heavy0.o"),
        descendants_memory,
    );
    let budget = one + one / 4;
    let (_, total) = Lab::watch(
        lab.make(8, &compile, "out").env("FATCC_MEMORY", budget.to_string()).env("FATCC_JOBS", "8"),
        descendants_memory,
    );
    eprintln!(
        "one heavy job takes {} MB; make -j8 under a budget of {} MB took {} MB, {:.2} of it",
        one >> 20,
        budget >> 20,
        total >> 20,
        total as f64 / budget as f64
    );

    // All that fatcc does while tools run is an upper bound on what admission costs.
    let light: Vec<PathBuf> = ["acc", "clamp"].map(ggml_source).into();
    lab.write_makefile(&light, &ggml_flags().join(" "));
    let (wall, cost) =
        Lab::watch(lab.make(JOBS, &fatcc(&THREE[..1]), "out").env("FATCC_CACHE", "off"), |make| {
            own_ticks(make, "fatcc") * 10
        });
    eprintln!(
        "with memory to spare, fatcc's own process used {cost} ms of CPU time, admission included, in a build of {wall:.1} s"
    );
    Vec::new()
}

/// The most clock ticks that a child of this name has used itself.
fn own_ticks(parent: u32, name: &str) -> u64 {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap_or_default();
    let ticks = |child: &str| {
        let stat = fs::read_to_string(format!("/proc/{child}/stat"))
            .ok()
            .filter(|stat| stat.contains(&format!("({name})")))?;
        Some(stat.split(' ').skip(13).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum())
    };
    children.split_whitespace().filter_map(ticks).max().unwrap_or(0)
}
