//! Signals, crashes and limits while nvcc's steps run.

use std::time::Duration;

use rustix::process::Signal;

use super::{Outcome, TWO_TARGETS, is_transparent, nvcc_space, passed_through, values};
use crate::faults::{INTERRUPTIBLE, assert_dies_of, eventually, is_clean};
use crate::jobs::Tokens;
use crate::space::Space;

/// A host compiler that does this before it preprocesses or compiles a source.
fn with_host(space: &Space, body: &str) -> String {
    let host =
        space.script("g++", &format!("case $* in *n.cu*|*cudafe1*) {body};; esac\nexec /usr/bin/g++ \"$@\""));
    format!("nvcc -ccbin {}", host.display())
}

#[test]
fn signals_at_random_moments() {
    let space = nvcc_space();
    let (tokens, mut random) = (Tokens::new(&space, 2), fastrand::Rng::with_seed(5));
    // The depfile goes to a pipe that nothing reads, so the signal always comes before the end.
    space.run("mkfifo pipe").ok();
    for (round, signal) in [Signal::INT, Signal::TERM, Signal::KILL].into_iter().enumerate() {
        space.write("values.h", values(round as u32, 0));
        let mut command =
            space.command(&format!("{INTERRUPTIBLE} fatcc nvcc -arch=sm_80 -c n.cu -MD -MF pipe"));
        let mut child = command.env("MAKEFLAGS", &tokens.flags).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(random.u64(300..1500)));
        assert_dies_of(&mut child, signal);
        eventually("all is cleaned up", || is_clean(&space) && tokens.free() == 2);
        assert!(!space.path("n.o").exists());
        let line = "nvcc -arch=sm_80 -c n.cu";
        Outcome::of(&space, &format!("fatcc {line}")).assert_equals(&Outcome::of(&space, line), line);
    }
}

#[test]
fn a_step_crashes_or_hangs() {
    let space = nvcc_space();
    let expected = Outcome::of(&space, "nvcc -arch=sm_80 -c n.cu");
    let nvcc = with_host(&space, "if mkdir .tmp/once 2> /dev/null; then kill -SEGV $$; fi");
    Outcome::of(&space, &format!("fatcc {nvcc} -arch=sm_80 -c n.cu")).assert_equals(&expected, &nvcc);
    assert_eq!(passed_through(&space), ["nvcc: a step did not go as expected"]);
    assert!(is_clean(&space));

    let nvcc = with_host(&space, "sleep 600");
    space.run(&format!("env FATCC_TIMEOUT=2 fatcc {nvcc} -arch=sm_80 -c n.cu")).fails("FATCC_TIMEOUT");
    eventually("the tool is gone", || is_clean(&space));
    assert!(!space.path("n.o").exists());
}

#[test]
fn slots_and_memory_bound_the_steps_of_all_compiles() {
    let space = nvcc_space().with("FATCC_CACHE", "off");
    let nvcc = with_host(&space, "echo + >> log; sleep 1; echo - >> log");
    space.write("Makefile", format!("all: a b\na b:\n\t+fatcc {nvcc} {TWO_TARGETS} -t8 -c n.cu -o $@.o\n"));
    assert_eq!(crate::jobs::width(&space, "env FATCC_MEMORY=100G make -j3"), 3);
    assert_eq!(crate::jobs::width(&space, "env FATCC_MEMORY=1M make -j64"), 1);
}

#[test]
fn a_header_is_edited_while_it_is_read() {
    let space = nvcc_space();
    let line = "nvcc -arch=sm_80 -c n.cu";
    space.write("later.h", values(2, 2)).append("n.cu", "#include \"wait.h\"\n");
    space.fatcc_meanwhile("cp later.h values.h", line).ok();
    assert!(space.counter("not_cached", "a file changed during the compile") > 0);
    space.run("rm n.o").ok();
    is_transparent(&space, line);
}

#[test]
fn damaged_entries() {
    let space = nvcc_space();
    for seed in 0..3 {
        is_transparent(&space, "nvcc -arch=sm_80 -c n.cu");
        crate::hazards::damage(&space, 1 + seed, seed);
    }
}
