//! Sandboxes, clusters and CI: where observation is refused, and where machines share a cache.

use std::time::Duration;

use crate::launcher::{is_transparent, nvcc_space};
use crate::space::{HIP, Space};

const STEP: &str = "C or C++";

fn with_header() -> Space {
    let space = Space::new();
    space.write("a.c", "#include <value.h>\nint a = VALUE;\n").write("last/value.h", "#define VALUE 1\n");
    space
}

#[test]
fn where_observation_is_refused_the_preprocessor_runs() {
    for (sandbox, reason) in [
        ("./refuse listener", "seccomp: Device or resource busy"),
        ("./refuse seccomp", "seccomp: Operation not permitted"),
        ("./refuse memory", "process_vm_readv"),
        ("env FATCC_OBSERVE=off", "FATCC_OBSERVE is off"),
    ] {
        let space = with_header().with_clang(19);
        space.write("refuse.c", include_str!("sources/refuse.c")).run("gcc refuse.c -o refuse").ok();
        let doctor = space
            .run(&format!("{sandbox} fatcc doctor"))
            .stdout
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(
            doctor.contains(&format!("running the preprocessor every time, which is slower ({reason}")),
            "{doctor}"
        );
        space.append("k.cu", "#include <value.h>\n__device__ int value = VALUE;\n");
        for shadows in [false, false, true] {
            shadows.then(|| space.write("first/value.h", "#define VALUE 2\n"));
            space.run(&format!("{sandbox} fatcc gcc -Ifirst -Ilast -c a.c")).ok();
            space.run("gcc -Ifirst -Ilast -c a.c -o plain.o").ok();
            space.assert_same("a.o", "plain.o");
            let args = format!("{HIP} -Ifirst -Ilast -cuid=unit -c k.cu");
            space.run(&format!("{sandbox} fatcc {args}")).ok();
            space.clang(19, &format!("{args} -o plain.o")).ok();
            space.assert_same("k.o", "plain.o");
        }
        assert_eq!(
            [STEP, "host pass", "lld"].map(|step| space.counter("hits", step)),
            [1, 1, 2],
            "{sandbox}"
        );
    }
    Space::new().fatcc("doctor").says("by observing the system calls");
}

#[test]
fn without_observation_only_known_flags_are_cached() {
    let space = nvcc_space().with("FATCC_OBSERVE", "off");
    is_transparent(&space, "nvcc -arch=sm_80 -MD -Xptxas -O1 -c n.cu");
    assert_eq!(["cudafe++", "cicc", "ptxas", "host compile"].map(|step| space.counter("hits", step)), [1; 4]);
    is_transparent(space.write("a.c", "int a;\n"), "gcc -fstack-usage -c a.c");
    assert_eq!(space.counter("hits", STEP), 0);
}

/// Whether a hit reads the header, or goes by its stamp. It runs under strace, which is no obstacle.
fn reads_header(space: &Space, sandbox: &str) -> bool {
    space.fatcc("cache stats --zero").ok();
    space.run(&format!("{sandbox} strace -f -o .tmp/calls -e trace=openat fatcc gcc -Ilast -c a.c")).ok();
    assert_eq!(space.counter("hits", STEP), 1);
    space.text(".tmp/calls").contains("last/value.h")
}

#[test]
fn a_stamp_is_trusted_only_on_its_machine() {
    let space = with_header();
    std::thread::sleep(Duration::from_millis(2100));
    space.write("boot", "another\n").run("strace -f -o /dev/null fatcc gcc -Ilast -c a.c").ok();
    assert!(!reads_header(&space, ""));
    assert!(reads_header(&space, "bwrap --dev-bind / / --ro-bind boot /proc/sys/kernel/random/boot_id"));
}

#[test]
fn a_stamp_is_trusted_only_on_a_local_file_system() {
    for (kind, reads) in [("tmpfs", false), ("ramfs", true)] {
        // ramfs is on no list of local file systems, so it stands for NFS.
        let space = with_header();
        let setup = format!("mount -t {kind} none last; echo '#define VALUE 1' > last/value.h; sleep 2.1");
        space.script("mounted", &format!("set -e; {setup}\nfatcc gcc -Ilast -c a.c; \"$@\""));
        assert_eq!(reads_header(&space, "unshare --map-root-user --mount ./mounted"), reads, "{kind}");
    }
}

#[test]
fn only_what_may_depend_on_the_cpu_is_tied_to_it() {
    let space = with_header();
    let specs = space.run("gcc -dumpspecs").ok().stdout.replace("*cc1:\n", "*cc1:\n%{!march=*:-DUNUSED} ");
    space
        .write("cpu", "model name : another\n")
        .write("flags", "-march=native")
        .write("config", "-mtune=native");
    space.write("plain.specs", specs).write("native.specs", "*self_spec:\n+ -march=native\n");
    for (command, is_tied) in [
        ("gcc", false),
        ("gcc -specs=plain.specs", false),
        ("gcc -march=native", true),
        ("gcc @flags", true),
        ("gcc -specs=native.specs", true),
        ("clang-19 --config=./config", true),
        ("env CCC_OVERRIDE_OPTIONS=+-march=native fatcc clang-19", true),
    ] {
        let line =
            format!("{}{command} -Ilast -c a.c", if command.contains("fatcc") { "" } else { "fatcc " });
        space.run(&line).ok();
        space.fatcc("cache stats --zero").ok();
        space.run(&format!("bwrap --dev-bind / / --ro-bind cpu /proc/cpuinfo {line}")).ok();
        assert_eq!(space.counter("misses", STEP), u64::from(is_tied), "{command}");
    }
}

#[test]
fn path_counts_only_by_what_it_leads_to() {
    let space = with_header();
    let build =
        |folder: &str| space.run(&format!("sh -c 'PATH={folder}:$PATH fatcc gcc -Ilast -c a.c'")).ok();
    build("one");
    build("two");
    assert_eq!(space.counter("hits", STEP), 1);
    space.write("three/.keep", "").run("cp /usr/bin/as three").ok();
    build("three");
    space.fatcc("cache why a.c").ok().says("PATH leads to another as");
}

#[test]
fn a_cache_without_locks_keeps_its_bound_and_can_be_cleared() {
    let space = with_header();
    space
        .write("no_flock.c", include_str!("sources/no_flock.c"))
        .run("gcc -shared -fPIC no_flock.c -o no_flock.so")
        .ok();
    let library = space.path("no_flock.so");
    let space = space.with("LD_PRELOAD", library).with("FATCC_CACHE_SIZE", "200k");
    let size = || {
        serde_json::from_str::<serde_json::Value>(&space.fatcc("cache stats --json").ok().stdout).unwrap()["size"].as_u64().unwrap()
    };
    // A process was killed while it had the lock.
    space.fatcc("cache stats").ok();
    space
        .write(".cache/v1/ledger.lock", "")
        .write("Makefile", "%.o:\n\tfatcc gcc -DN=$* -Ilast -c a.c -o $@\n");
    space.run(&format!("make -j4{}", String::from_iter((0..24).map(|number| format!(" {number}.o"))))).ok();
    assert!(
        (1..=200_000).contains(&size()) && space.counter("misses", STEP) + space.counter("hits", STEP) == 24
    );
    space.fatcc("cache clear").ok();
    assert_eq!(size(), 0);
}

#[test]
fn doctor_shows_no_secret_of_a_url() {
    for url in [
        "grpc://127.0.0.1:9?platform.container-image=docker://image@sha256:abcd&header.x-api-key=SECRET",
        "grpc://user:SECRET@127.0.0.1:9?header.x=SECRET",
        "grpc://user:SECRET?SECRET@127.0.0.1:9",
        "grpc://user:SECRET/SECRET#SECRET@127.0.0.1:9",
        "grpc://user:SECRET@SECRET@127.0.0.1:9",
    ] {
        let doctor =
            Space::new().with("FATCC_REMOTE_EXEC", url).fatcc("doctor").says("remote_exec = grpc://");
        assert!(!(doctor.stdout + &doctor.stderr).contains("SECRET"), "{url}");
    }
}
