//! After any fault there is no partial output, stray child, lost token or bad entry.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use fatcc_testkit::cuda12;
use rustix::process::{Pid, Signal, kill_process};

use crate::jobs::Tokens;
use crate::space::{CUDA, HIP, Space};

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(20), "it never became true that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Tests that a shell starts in the background inherit an ignored SIGINT, which would lose an early one.
pub const INTERRUPTIBLE: &str = "env --default-signal=INT";

pub fn assert_dies_of(child: &mut Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
    eventually("the signal ends it", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
}

/// Whether no process works in the folder, and no temporary file is left.
pub fn is_clean(space: &Space) -> bool {
    let mut folders = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|process| fs::read_link(process.path().join("cwd")).ok());
    !folders.any(|folder| folder.starts_with(space.root())) && !has_temporary_folder(space)
}

fn has_temporary_folder(space: &Space) -> bool {
    let mut temporary = fs::read_dir(space.path(".tmp")).unwrap().flatten();
    temporary.any(|file| file.file_name().to_string_lossy().starts_with("fatcc-"))
}

fn with_ptxas(space: &Space, body: &str) -> String {
    let ptxas =
        space.script("ptxas", &body.replace("PTXAS", &format!("{}/bin/ptxas \"$@\"", cuda12().display())));
    format!("{CUDA} --ptxas-path={} -cuid=unit -c k.cu", ptxas.display())
}

#[test]
fn signals_at_random_moments() {
    let space = Space::new().with_clang(22).with("MAKELEVEL", "1").with("FATCC_PREAMBLE", "project");
    space.append("bare.h", &crate::preambles::ballast()).write("sibling.cu", "#include \"bare.h\"\n");
    space.run("mkfifo pipe").ok();
    let tokens = Tokens::new(&space, 2);
    let mut random = fastrand::Rng::with_seed(3);
    for (round, signal) in [Signal::INT, Signal::TERM, Signal::KILL].repeat(4).into_iter().enumerate() {
        let args = format!("{CUDA} -DROUND={round} k.cu");
        // The depfile goes to a pipe that nothing reads, so the signal always comes before the end.
        let mut child = space
            .command(&format!("{INTERRUPTIBLE} fatcc {args} -cuid=unit -c -o out.o -MD -MF pipe"))
            .env("MAKEFLAGS", &tokens.flags)
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::from_millis(random.u64(0..900)));
        assert_dies_of(&mut child, signal);
        eventually("all is cleaned up", || is_clean(&space) && tokens.free() == 2);
        assert!(!space.path("out.o").exists());
        space.like_clang(22, &args);
    }
}

#[test]
fn a_kill_as_soon_as_there_is_a_temporary_folder() {
    let space = Space::new();
    for round in 0..5 {
        let mut child = space.command(&format!("fatcc {HIP} -DROUND={round} -c k.cu")).spawn().unwrap();
        while !has_temporary_folder(&space) {
            assert_eq!(child.try_wait().unwrap(), None);
        }
        child.kill().unwrap();
        child.wait().unwrap();
        eventually("all is cleaned up", || is_clean(&space));
    }
}

#[test]
fn a_suspended_driver_suspends_its_tools() {
    let space = Space::new();
    let (id, go) = (space.path("id").display().to_string(), space.path("go").display().to_string());
    // It starts no process meanwhile: a shell that is caught in vfork does not show as stopped.
    let waiting = format!("echo $$ > {id}.$$; mv {id}.$$ {id}; until [ -e {go} ]; do :; done; PTXAS");
    // The kernel discards SIGTSTP for a group that no shell could continue.
    let mut command = space.command(&format!("fatcc {}", with_ptxas(&space, &waiting)));
    let mut child = command.process_group(0).spawn().unwrap();
    eventually("the tool runs", || space.path("id").exists());
    let is_stopped = |process: &str| {
        fs::read_to_string(format!("/proc/{}/status", process.trim())).unwrap().contains("T (stopped)")
    };
    kill_process(Pid::from_child(&child), Signal::TSTP).unwrap();
    eventually("both are stopped", || is_stopped(&child.id().to_string()) && is_stopped(&space.text("id")));
    space.write("go", "");
    kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn only_the_cache_exceeds_a_limit_on_file_size() {
    let space = Space::new().with_clang(19);
    // The entry of a pass has a digest of each of these, and nothing else is as large.
    for number in 0..2000 {
        let name = format!("{number}.h");
        space.write(&name, format!("// {number}")).append("k.cu", &format!("#include \"{name}\"\n"));
    }
    let args = format!("{HIP} -cuid=unit -c k.cu");
    space.run(&format!("prlimit --fsize=48000 fatcc {args}")).ok();
    space.clang(19, &format!("{args} -o clang.o")).ok();
    space.assert_same("k.o", "clang.o");
    assert_eq!(space.work(&args).count("host pass"), 1, "the entry should have been too large");
}

#[test]
fn another_process_never_lets_go_of_the_ledger() {
    let space = Space::new();
    space.fatcc(&format!("{HIP} -c k.cu")).ok();
    let ledger = fs::File::open(space.path(".cache/v1/ledger.json")).unwrap();
    ledger.lock().unwrap();
    space.run(&format!("timeout 60 fatcc {HIP} -DAGAIN -c k.cu")).ok();
    drop(ledger);
    assert_eq!(space.counter("misses", "host pass"), 1);
}

#[test]
fn a_folder_that_the_user_names_keeps_its_mode() {
    let space = Space::new();
    space.run("mkdir -m 1777 .run .cache").ok();
    space.fatcc(&format!("{HIP} -c k.cu")).ok();
    assert_eq!(space.run("stat -c %a .run .cache").ok().stdout, "1777\n1777\n");
}

#[test]
fn a_writable_output_in_a_folder_that_is_not() {
    let space = Space::new().with_clang(19);
    space.like_clang(19, &format!("{HIP} k.cu"));
    space.write("out/k.o", "old").run("chmod a-w out").ok();
    let build = |output: &str| {
        space.run(&format!("bwrap --dev-bind / / --cap-drop ALL fatcc {HIP} -cuid=unit -c k.cu -o {output}"))
    };
    build("out/new.o").fails("cannot write 'out/new.o': Permission denied");
    build("out/k.o").ok();
    space.run("chmod u+w out").ok();
    space.assert_same("out/k.o", "clang.o");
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
        let mut child =
            space.command(&format!("{INTERRUPTIBLE} fatcc {args}")).env("MARK", &mark).spawn().unwrap();
        eventually("the tool runs", || mark.exists());
        assert_dies_of(&mut child, signal);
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
        let ran = space.run(&format!("env FATCC_CACHE_DIR={folder} fatcc run fatcc {HIP} -c k.cu")).ok();
        assert_eq!(ran.says("so the build goes without").stderr.lines().count(), 1);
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
