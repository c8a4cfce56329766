//! Real commits to a project's shared headers, one after another. Times are of the CPU.
//!
//! `FATCC_BENCH_CHECKOUTS` is a folder with clones of ggml and cutlass. `FATCC_BENCH_COMMITS` is how many are built.

use std::path::PathBuf;
use std::process;

use fastrand::Rng;
use fatcc_testkit::succeed;

use crate::Row;
use crate::lab::{
    JOBS, Lab, Measured, checkout_of, cpu_time_of, let_files_settle, needed, nvcc, ours, profile, setting,
};
use crate::peers::{CCACHE, SCCACHE, Sccache, ccache};

/// The commits begin among this many of the latest.
const RECENT: usize = 60;

struct Project {
    name: &'static str,
    /// Those that are checked out.
    folders: &'static str,
    shared_headers: &'static str,
    flags: &'static str,
}

const GGML: Project = Project {
    name: "ggml",
    folders: "include src",
    shared_headers: "include/ggml.h src/ggml-common.h src/ggml-impl.h src/ggml-cuda/common.cuh src/ggml-cuda/vendors/cuda.h",
    flags: "-O3 -std=c++17 --use_fast_math --extended-lambda -DNDEBUG -Itree/include -Itree/src",
};
const LIGHT: &str = "src/ggml-cuda/[a-el-s]*.cu :!src/ggml-cuda/mm*";
const HEAVY: &str = "src/ggml-cuda/template-instances/mm[fq]-*.cu";

const CUTLASS: Project = Project {
    name: "cutlass",
    folders: "include tools/util examples",
    shared_headers: "include/cutlass/*.h",
    flags: "-O3 -std=c++17 --expt-relaxed-constexpr -DNDEBUG -Itree/include -Itree/tools/util/include -Itree/examples/common",
};

pub(crate) fn ggml() -> Vec<Row> {
    replay(&GGML, "light and heavy files, 2 targets", &[LIGHT, HEAVY, HEAVY], &["sm_80", "sm_90"], 30)
}

pub(crate) fn ggml_six_targets() -> Vec<Row> {
    replay(
        &GGML,
        "a heavy file, 6 targets",
        &[HEAVY],
        &["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_120"],
        10,
    )
}

pub(crate) fn cutlass() -> Vec<Row> {
    replay(&CUTLASS, "2 examples, one target", &["examples/0[0-8]_*gemm/*.cu"; 2], &["sm_80"], 10)
}

/// One file is drawn for each pattern in `kinds`.
fn replay(project: &Project, case: &str, kinds: &[&str], targets: &[&str], commits: u64) -> Vec<Row> {
    let (lab, mut random) = (Lab::new(), Rng::with_seed(setting("FATCC_BENCH_SEED", 1)));
    succeed(lab.command("git clone -q --shared --no-checkout").arg(checkout_of(project.name)).arg("tree"));
    let git = |args: &str| {
        Vec::from_iter(succeed(&mut lab.command(&format!("git -C tree {args}"))).lines().map(str::to_owned))
    };
    git(&format!("sparse-checkout set {}", project.folders));
    let count = setting("FATCC_BENCH_COMMITS", commits) as usize;
    let latest =
        git(&format!("log --first-parent --reverse --format=%h -n{RECENT} -- {}", project.shared_headers));
    let commits = &latest[random.usize(..latest.len() - count)..][..=count];

    let mut sources = Vec::new();
    for kind in kinds {
        let [first, last] = [&commits[count], &commits[0]].map(|commit| {
            git(&format!("checkout -q {commit}"));
            git(&format!("ls-files {kind}"))
        });
        let lasting =
            first.iter().filter(|file| last.contains(file)).map(|file| PathBuf::from("tree").join(file));
        let drawn = random.choice(Vec::from_iter(lasting.filter(|file| !sources.contains(file))));
        sources.push(drawn.expect("a file that all commits have"));
    }
    eprintln!("{} to {}: {sources:?}", commits[0], commits[count]);
    lab.write_makefile(&sources, project.flags);

    let sccache = Sccache::start(&lab);
    let launchers =
        [(ours("fatcc"), "ours"), (ccache(), "nvidia"), (sccache.program.clone(), "sccache-objects")];
    let clock = || cpu_time_of(process::id()) + sccache.cpu_time();
    let (mut totals, mut limit, mut images) = ([0.0; 3], 0.0, 0);
    for (number, commit) in commits.iter().enumerate() {
        git(&format!("checkout -q {commit}"));
        let_files_settle();
        let times = launchers.each_ref().map(|(launcher, out)| {
            let before = clock();
            succeed(&mut lab.make(JOBS, &format!("{launcher} {}", nvcc(targets)), out));
            clock() - before
        });
        images += lab.assert_same_device_code("ours", "nvidia");
        let report = lab.report();
        eprintln!("{commit}: {times:.1?}; {}", profile(&report));
        // The first fills the caches.
        if number > 0 {
            totals.iter_mut().zip(times).for_each(|(total, time)| *total += time);
            limit += needed(&report);
        }
    }
    eprintln!("{images} images equal nvcc's");
    let case = format!("nvcc: {count} commits to the headers of {}, {case}, CPU time", project.name);
    let ours = Measured { time: totals[0], limit: Some(limit) };
    vec![Row::new(&case, ours, CCACHE, totals[1]), Row::new(&case, ours, SCCACHE, totals[2])]
}
