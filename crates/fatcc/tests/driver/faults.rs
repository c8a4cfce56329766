//! After any fault there is no partial output, stray child, lost token or bad entry.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fatcc_testkit::cuda12;
use rustix::process::{Pid, Signal, kill_process};

use crate::jobs::Tokens;
use crate::space::{CUDA, HIP, Space};

pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(20), "it never became true that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether no process works in the folder, and no temporary file is left.
fn is_clean(space: &Space) -> bool {
    let mut folders = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|process| fs::read_link(process.path().join("cwd")).ok());
    let mut temporary = fs::read_dir(space.path(".tmp")).unwrap().flatten();
    !folders.any(|folder| folder.starts_with(space.root()))
        && !temporary.any(|file| file.file_name().to_string_lossy().starts_with("fatcc-"))
}

fn with_ptxas(space: &Space, body: &str) -> String {
    let ptxas =
        space.script("ptxas", &body.replace("PTXAS", &format!("{}/bin/ptxas \"$@\"", cuda12().display())));
    format!("{CUDA} --ptxas-path={} -cuid=unit -c k.cu", ptxas.display())
}

#[test]
fn signals_at_random_moments() {
    let space = Space::new().with_clang(22).with("MAKELEVEL", "1");
    space.append("bare.h", &crate::preambles::ballast()).write("sibling.cu", "#include \"bare.h\"\n");
    let tokens = Tokens::new(&space, 2);
    let mut random = fastrand::Rng::with_seed(3);
    for (round, signal) in [Signal::INT, Signal::TERM, Signal::KILL].repeat(4).into_iter().enumerate() {
        let args = format!("{CUDA} -DROUND={round} k.cu");
        let mut child = space
            .command(&format!("fatcc {args} -cuid=unit -c -o out.o"))
            .env("MAKEFLAGS", &tokens.flags)
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::from_millis(random.u64(30..500)));
        kill_process(Pid::from_child(&child), signal).unwrap();
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(signal.as_raw()), "{status}");
        // After SIGKILL the janitor needs a moment. After the others, all is done before the process ends.
        assert!(signal == Signal::KILL || (is_clean(&space) && tokens.free() == 2));
        eventually("all is cleaned up", || is_clean(&space) && tokens.free() == 2);
        let left = fs::read(space.path("out.o")).ok();
        space.like_clang(22, &args);
        assert!(left.is_none_or(|object| object == space.read("clang.o")));
        let _ = fs::remove_file(space.path("out.o"));
    }
}

#[test]
fn a_tool_hangs() {
    let space = Space::new();
    let args = with_ptxas(&space, "touch \"$MARK\"; sleep 600 & wait");
    let space = space.with("MARK", "started").with("FATCC_JOBS", "4");
    space.run(&format!("env FATCC_TIMEOUT=3 fatcc {args}")).fails("the limit that FATCC_TIMEOUT sets");
    eventually("the tool and its child are gone", || is_clean(&space));
    for signal in [Signal::INT, Signal::KILL] {
        let mark = space.path(format!("started{}", signal.as_raw()));
        let mut child = space.command(&format!("fatcc {args}")).env("MARK", &mark).spawn().unwrap();
        eventually("the tool runs", || mark.exists());
        kill_process(Pid::from_child(&child), signal).unwrap();
        child.wait().unwrap();
        eventually("the tool and its child are gone", || is_clean(&space));
    }
    assert!(!space.path("k.o").exists());
}

#[test]
fn a_crash_leaves_a_command_that_reproduces_it() {
    let space = Space::new();
    let script_in = |stderr: &str| stderr.split("run: ").nth(1).unwrap().lines().next().unwrap().to_owned();
    let crashed = space.fatcc(&with_ptxas(&space, "PTXAS && kill -SEGV $$")).fails("the tool crashed");
    assert!(matches!(space.run(&script_in(&crashed.stderr)).code, None | Some(139)));
    space.append("k.cu", "#pragma clang __debug crash\n");
    let crashed = space.fatcc(&format!("{HIP} -c k.cu")).fails("the tool crashed");
    space.run(&script_in(&crashed.stderr)).says("PLEASE submit a bug report");
}

#[test]
fn a_tool_writes_half_a_file() {
    let space = Space::new().with_clang(22);
    let broken = space.path("broken").display().to_string();
    let halve = format!(
        "PTXAS; [ -e {broken} ] || exit 0\nwhile [ $1 != --output-file ]; do shift; done; truncate -s 500 $2; exit $(cat {broken})"
    );
    let args = with_ptxas(&space, &halve);
    space.write("broken", "1").fatcc(&args).fails("failed with exit code 1");
    space.write("broken", "0").fatcc(&args).fails("wrote only 500 bytes");
    fs::remove_file(space.path("broken")).unwrap();
    assert!(!space.path("k.o").exists());
    space.like_clang(22, &args.replace("-c k.cu", "k.cu"));
}

#[test]
fn a_disk_is_full() {
    let space = Space::new().with_clang(19);
    fs::create_dir(space.path("small")).unwrap();
    let on_small_disk = |size: u32, variables: &str, output: &str| {
        let build = format!(
            "env {variables} fatcc {HIP} -cuid=unit -c k.cu -o {output}; code=$?; ls -A small > listing; exit $code"
        );
        space.run(&format!(
            "bwrap --dev-bind / / --size {size} --tmpfs {}/small sh -c '{build}'",
            space.root()
        ))
    };
    on_small_disk(4096, "", "small/k.o").fails("cannot write 'small/k.o': No space left");
    assert_eq!(space.text("listing"), "");
    on_small_disk(16384, "TMPDIR=small FATCC_CACHE_DIR=other", "k.o").fails("fatcc: error");
    assert!(space.text("listing").is_empty() && !space.path("k.o").exists());
    on_small_disk(8192, "FATCC_CACHE_DIR=small", "k.o").ok();
    space.with("FATCC_CACHE_DIR", "other").like_clang(19, &format!("{HIP} k.cu"));
}

#[test]
fn an_output_or_the_cache_cannot_be_written() {
    let space = Space::new();
    let added = space.added_by(|| {
        _ = space.fatcc(&format!("{HIP} -c k.cu -MD -MF absent/k.d")).fails("cannot write 'absent/k.d'")
    });
    assert!(added.is_empty());
    space.fatcc(&format!("{HIP} -c k.cu -o /dev/full")).fails("No space left");
    for folder in ["k.cu/cache", "/proc/none"] {
        assert_eq!(space.run(&format!("env FATCC_CACHE_DIR={folder} fatcc {HIP} -c k.cu")).ok().stderr, "");
    }
    space.run("env FATCC_CACHE_DIR=k.cu/cache fatcc cache stats").fails("cannot use the cache folder");
}

#[test]
fn a_pipe_is_closed() {
    let space = Space::new();
    space.append("k.cu", "#warning w\n");
    for (args, code) in [
        (format!("{HIP} -E k.cu"), 1),
        (format!("{HIP} -c k.cu"), 0),
        ("--help".into(), 0),
        ("doctor".into(), 0),
    ] {
        let mut child = space
            .command(&format!("fatcc {args}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        (child.stdout, child.stderr) = (None, None);
        assert_eq!(child.wait().unwrap().code(), Some(code), "{args}");
    }
    assert!(is_clean(&space));
}

#[test]
fn sixteen_drivers_share_a_small_cache() {
    let space = Space::new().with_clang(19).with("FATCC_CACHE_SIZE", "200k").with("FATCC_JOBS", "8");
    space.append("k.cu", "int variant = N;\n");
    let start = |number: usize| {
        space
            .command(&format!("fatcc {HIP} -DN={} -cuid=unit -c k.cu -o {number}.o", number % 4))
            .spawn()
            .unwrap()
    };
    assert!((0..16).map(start).collect::<Vec<_>>().iter_mut().all(|child| child.wait().unwrap().success()));
    for variant in 0..4 {
        space.like_clang(19, &format!("{HIP} -DN={variant} k.cu"));
        (variant..16).step_by(4).for_each(|number| space.assert_same(&format!("{number}.o"), "clang.o"));
    }
}
