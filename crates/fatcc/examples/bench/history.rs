//! Real commits to a project's shared headers, one after another. Times are of the CPU.
//!
//! `FATCC_BENCH_CHECKOUTS` is a folder with clones of ggml and cutlass. `FATCC_BENCH_COMMITS` is how many are built.

use std::path::{Path, PathBuf};
use std::{env, process};

use fastrand::Rng;
use fatcc_testkit::succeed;

use crate::Row;
use crate::lab::{Lab, cpu_time_of, let_files_settle, nvcc, ours, setting, spent};
use crate::peers::{CCACHE, SCCACHE, Sccache, ccache};

/// The commits begin among this many of the latest.
const RECENT: usize = 60;

struct Project {
    name: &'static str,
    shared_headers: &'static str,
    flags: &'static str,
}

const GGML: Project = Project {
    name: "ggml",
    shared_headers: "include/ggml.h src/ggml-common.h src/ggml-impl.h src/ggml-cuda/common.cuh src/ggml-cuda/vendors/cuda.h",
    flags: "-O3 -std=c++17 --use_fast_math --extended-lambda -DNDEBUG -Itree/include -Itree/src",
};
const LIGHT: &str = "src/ggml-cuda/[a-el-s]*.cu :!src/ggml-cuda/mm*";
const HEAVY: &str = "src/ggml-cuda/template-instances/mm[fq]-*.cu";

const CUTLASS: Project = Project {
    name: "cutlass",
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
        30,
    )
}

pub(crate) fn cutlass() -> Vec<Row> {
    replay(&CUTLASS, "2 examples, one target", &["examples/0[0-8]_*gemm/*.cu"; 2], &["sm_80"], 10)
}

/// One file is drawn for each pattern in `kinds`.
fn replay(project: &Project, case: &str, kinds: &[&str], targets: &[&str], commits: u64) -> Vec<Row> {
    let (lab, mut random) = (Lab::new(), Rng::with_seed(setting("FATCC_BENCH_SEED", 1)));
    let checkouts = env::var_os("FATCC_BENCH_CHECKOUTS").expect("FATCC_BENCH_CHECKOUTS, a folder of clones");
    succeed(lab.command("git clone -q --shared").arg(Path::new(&checkouts).join(project.name)).arg("tree"));
    let git = |args: &str| {
        Vec::from_iter(succeed(&mut lab.command(&format!("git -C tree {args}"))).lines().map(str::to_owned))
    };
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
    let (mut totals, mut images) = ([0.0; 3], 0);
    for (number, commit) in commits.iter().enumerate() {
        git(&format!("checkout -q {commit}"));
        let_files_settle();
        let times = launchers.each_ref().map(|(launcher, out)| {
            let before = clock();
            succeed(&mut lab.make(2, &format!("{launcher} {}", nvcc(targets)), out));
            clock() - before
        });
        images += lab.assert_same_device_code("ours", "nvidia");
        let report = lab.report();
        let steps = ["preprocess", "cudafe++", "cicc's front end", "cicc", "ptxas", "host compile"];
        let steps = steps.map(|step| format!("{step} {:.1}", spent(&report, &[step])));
        eprintln!("{commit}: {times:.1?}; by the clock, {}", steps.join(", "));
        // The first fills the caches.
        if number > 0 {
            totals.iter_mut().zip(times).for_each(|(total, time)| *total += time);
        }
    }
    eprintln!("{images} images equal nvcc's");
    let case = format!("nvcc: {count} commits to the headers of {}, {case}, CPU time", project.name);
    vec![Row::new(&case, totals[0], CCACHE, totals[1]), Row::new(&case, totals[0], SCCACHE, totals[2])]
}
