//! Slots and memory.

use std::fs::File;
use std::io::Write;

use fatcc_testkit::{cuda12, installed, llvm};

use crate::space::{HIP, Space};

/// A jobserver of the fifo kind.
pub struct Tokens {
    fifo: File,
    pub flags: String,
}

impl Tokens {
    pub fn new(space: &Space, count: usize) -> Self {
        space.run("mkfifo .tmp/tokens").ok();
        let mut fifo = File::options().read(true).write(true).open(space.path(".tmp/tokens")).unwrap();
        fifo.write_all(&b"+".repeat(count)).unwrap();
        Self { fifo, flags: format!("-j --jobserver-auth=fifo:{}", space.path(".tmp/tokens").display()) }
    }

    pub fn free(&self) -> u64 {
        rustix::io::ioctl_fionread(&self.fifo).unwrap()
    }
}

/// A Makefile for two sources of three targets each, with a ptxas that logs when it runs.
fn space(prelude: &str) -> Space {
    let space = Space::new().with("FATCC_CACHE", "off");
    let (log, cuda) = (space.path("log").display().to_string(), cuda12().display().to_string());
    let ptxas = space.script(
        "ptxas",
        &format!("{prelude}\necho + >> {log}; sleep 1; echo - >> {log}; exec {cuda}/bin/ptxas \"$@\""),
    );
    let compile = format!(
        "fatcc -nogpuinc --offload-arch=sm_70,sm_80,sm_90 --ptxas-path={} $(FLAGS) -c k.cu",
        ptxas.display()
    );
    space.write("Makefile", format!("all: a b\na b:\n\t$(JOIN){compile} -o $@.o\n"));
    space
}

/// The most tools that ran at once.
pub fn width(space: &Space, line: &str) -> i32 {
    space.write("log", "").run(line).ok();
    let steps = space.text("log").lines().map(|line| if line == "+" { 1 } else { -1 }).collect::<Vec<_>>();
    steps.iter().scan(0, |running, step| Some(*running + step).inspect(|now| *running = *now)).max().unwrap()
}

#[test]
fn a_jobserver_bounds_the_tools() {
    let space = space("").with("FATCC_JOBS", "1").with("FATCC_MEMORY", "100G");
    assert_eq!(width(&space, "make -j3 JOIN=+"), 3);
    assert_eq!(width(&space, &format!("{} -j3", installed("tools/bin/make").display())), 3);
    assert_eq!(width(&space, "make -j4 JOIN=+ FLAGS=--offload-jobs=1 a"), 1);
}

#[test]
fn processes_without_one_share_the_machine() {
    assert_eq!(
        width(
            &space("").with("FATCC_JOBS", "3").with("FATCC_MEMORY", "100G"),
            "sh -c 'make a & make b; wait'"
        ),
        3
    );
}

#[test]
fn only_the_last_job_in_line_gets_a_slot_beyond_the_cores() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let cores = status.split_once("Cpus_allowed_list:").unwrap().1.trim_start();
    let on_one_core = format!("taskset -c {} make a", cores.split([',', '-', '\n']).next().unwrap());
    let space = space("").with("FATCC_MEMORY", "100G");
    assert_eq!(width(&space, &on_one_core), 2);
    assert_eq!(width(&space.with("FATCC_JOBS", "1"), &on_one_core), 1);
}

#[test]
fn the_host_pass_goes_first_once_edits_spare_the_back_ends() {
    let space = Space::new().with("FATCC_JOBS", "1");
    let first_pass = |edit: u32| {
        space.write("e.hip", format!("int edit() {{ return {edit}; }}\n"));
        space.run("fatcc -nogpuinc -nogpulib --offload-arch=gfx90a --trace=trace.json -c e.hip").ok();
        let trace: serde_json::Value = serde_json::from_str(&space.text("trace.json")).unwrap();
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let passes = events.filter(|event| event["cat"] == "front end" || event["cat"] == "host pass");
        passes.min_by_key(|event| event["ts"].as_u64()).unwrap()["cat"].clone()
    };
    assert_eq!([0, 1, 2].map(first_pass), ["front end", "front end", "host pass"]);
}

#[test]
fn only_clang_gets_huge_pages_unless_the_user_tunes_glibc() {
    let note = |file: &str| format!("echo \"$GLIBC_TUNABLES\" > \"${{0%/*}}/{file}\"");
    let space = space(&note("of-ptxas")).with("FATCC_CLANG", "./clang");
    space.script("clang", &format!("{}; exec {} \"$@\"", note("of-clang"), llvm(22, "clang++").display()));
    let compile = "fatcc -nogpuinc --ptxas-path=./ptxas --offload-arch=sm_80 -c k.cu";
    space.run(&format!("env -u GLIBC_TUNABLES {compile}")).ok();
    assert!(space.text("of-clang").starts_with("glibc.malloc.hugetlb=1:"));
    assert_eq!(space.text("of-ptxas"), "\n");
    space.run(&format!("env GLIBC_TUNABLES= {compile}")).ok();
    assert_eq!(space.text("of-clang"), "\n");
}

#[test]
fn a_budget_that_fits_nothing_runs_one_at_a_time() {
    assert_eq!(
        width(&space("").with("FATCC_MEMORY", "1M"), "make -j8 JOIN=+ FLAGS=--no-offload-arch=sm_70"),
        1
    );
}

#[test]
fn a_job_killed_for_memory_runs_again_alone() {
    let once = space("mkdir \"$TMPDIR/killed\" 2>/dev/null && kill -KILL $$").with("FATCC_JOBS", "3");
    once.run("make a").ok();
    assert_eq!(once.targets("a.o").len(), 4);
    space("kill -KILL $$")
        .run("make a")
        .fails("ran out of memory even with nothing else running, after taking");
}

#[test]
fn a_suspended_build_holds_up_no_other() {
    use rustix::process::{Pid, Signal, kill_process};
    let space = space("").with("FATCC_JOBS", "1").with("FATCC_MEMORY", "1M");
    let mut first =
        space.command("fatcc -nogpuinc --ptxas-path=./ptxas --offload-arch=sm_80 -c k.cu").spawn().unwrap();
    crate::faults::eventually("ptxas runs", || space.path("log").exists());
    kill_process(Pid::from_child(&first), Signal::STOP).unwrap();
    let second = space.run("timeout 30 fatcc -nogpuinc --offload-arch=sm_90 -c k.cu -o second.o");
    kill_process(Pid::from_child(&first), Signal::CONT).unwrap();
    assert!(first.wait().unwrap().success() && second.code == Some(0));
}

#[test]
fn jobs_on_different_cores_do_not_wait_for_each_other() {
    let space = Space::new();
    // Each ends only if the other runs meanwhile.
    space.script("clang++", "case \"$*\" in *.cu*) touch \"started$$\"; for i in $(seq 200); do [ \"$(ls started* | wc -l)\" -ge 2 ] && break; sleep 0.1; done; [ \"$i\" -lt 200 ] || exit 1;; esac\nexec clang++-19 \"$@\"");
    let cores = space.run("python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])'").ok().stdout;
    let start = |core: &str| {
        let line = format!(
            "env FATCC_JOBS=1 FATCC_CACHE=off FATCC_CLANG=./clang++ taskset -c {core} fatcc {HIP} --offload-host-only -c k.cu -o {core}.o"
        );
        space.command(&line).spawn().unwrap()
    };
    let mut jobs = Vec::from_iter(cores.split_whitespace().map(start));
    assert!(jobs.len() == 2 && jobs.iter_mut().all(|job| job.wait().unwrap().success()));
}
