//! Build farms: the same results from a real one, and no harm from one that is full or faulty.

use fatcc_testkit::servers;
use fatcc_testkit::simulation::{Conduct, SimulatedFarm, WorkerFault};
use rustix::process::Signal;

use crate::faults::{INTERRUPTIBLE, assert_dies_of, eventually, is_clean};
use crate::launcher::{TWO_TARGETS, is_transparent, nvcc_space};
use crate::space::{CUDA, HIP, Space};

const WARNS: &str = "__global__ void idle() { int unused; }\nint careless() { int spare; return 0; }\n";

/// Every step that can leave the machine does.
fn sending_all(space: Space, url: &str) -> Space {
    space.with("FATCC_REMOTE_EXEC", url).with("FATCC_REMOTE_PLACEMENT", "farm")
}

/// How often each thing has happened on the farm, since the last call.
fn on_farm(space: &Space) -> String {
    let stats: serde_json::Value =
        serde_json::from_str(&space.fatcc("cache stats --json --zero").ok().stdout).unwrap();
    let counts = stats["build_farm"].as_object().into_iter().flatten();
    counts.map(|(what, count)| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
}

#[test]
fn whole_passes_of_clang_give_the_same_code_and_messages() {
    let farm = servers::buildbox();
    let space = sending_all(Space::new().with_clang(22), &farm.url());
    space.write(
        "real.cu",
        "#include <cassert>\n__global__ void k(float *p) { assert(p); *p = sinf(*p) * p[1] + p[2]; }\n",
    );
    let work = space.like_clang(22, "-O2 -Xarch_host -g --offload-arch=sm_90 real.cu");
    assert_eq!(on_farm(&space), "1 remote device pass, 1 remote host pass, 1 remote ptxas");
    assert_eq!(
        ["front end", "back end", "host pass", "ptxas"].map(|step| work.count(step)),
        [0; 4],
        "{:?}",
        work.0
    );

    let here = |args: &str| space.run(&format!("env FATCC_CACHE=off FATCC_REMOTE_EXEC= fatcc {args}")).stderr;
    let args = "-nogpuinc --offload-arch=sm_90 -Wall -MD -c k.cu";
    assert_eq!(space.append("k.cu", WARNS).fatcc(args).ok().says("'spare'").stderr, {
        let depfile = space.text("k.d");
        let messages = here(args);
        assert_eq!(depfile, space.text("k.d"));
        messages
    });
    assert_eq!(on_farm(&space), "1 remote device pass, 1 remote host pass, 1 remote ptxas");

    space.append("k.cu", "__global__ void bad() { asm(\"nonsense;\"); }\n");
    assert_eq!(space.fatcc(args).fails("nonsense").stderr, here(args));

    let space = sending_all(Space::new(), &farm.url());
    space.like_clang(19, &format!("{HIP} -O2 -g k.cu"));
    assert_eq!(on_farm(&space), "2 remote device pass, 1 remote host pass");

    // This farm's workers have a folder of their own, and see this machine's files.
    let farm = SimulatedFarm::start(Conduct::with(2));
    let space = sending_all(Space::new().with_clang(22), &farm.url);
    space.write("sub/real.cu", "#include \"../empty.h\"\n__global__ void k() {}\n").write("empty.h", "");
    space.like_clang(22, &format!("-O2 --offload-arch=sm_90 {}/sub/real.cu", space.root()));
    assert_eq!(on_farm(&space), "1 remote device pass, 1 remote host pass, 1 remote ptxas");
}

#[test]
fn steps_of_nvcc_and_plain_compiles_give_the_same() {
    let farm = servers::buildbox();
    let space = sending_all(nvcc_space(), &farm.url());
    space.append("n.cu", WARNS);
    let outcome = is_transparent(&space, &format!("nvcc {TWO_TARGETS} -O2 -Xcompiler -Wall -MD -c n.cu"));
    assert!(outcome.stderr.contains("\"unused\""), "{}", outcome.stderr);
    assert_eq!(on_farm(&space), "2 remote cicc, 1 remote cudafe++, 1 remote host compile, 2 remote ptxas");

    space.write(
        "src/my lib.h",
        "#include <assert.h>\nstatic inline int half(int x) { assert(x); int spare; return x / 2; }\n",
    );
    space.write(
        "src/plain.c",
        "#include \"my lib.h\"\nconst char *file = __FILE__;\nint f(int x) { return half(x); }\n",
    );
    let absolute = format!("{}/src/../src/plain.c", space.root());
    for line in [
        "gcc -O2 -g -Wall -MD -c src/plain.c".to_owned(),
        format!("g++ -g -ffile-prefix-map={}=/there -Wall -c {absolute}", space.root()),
        format!("clang-22 -g -Wall -MMD -c {absolute}"),
    ] {
        assert!(is_transparent(&space, &line).stderr.contains("spare"));
        assert_eq!(on_farm(&space), "1 remote C or C++", "{line}");
    }
    space.write("parser.c", "#line 3 \"/elsewhere/parser.y\"\nint parse(void) { return 0; }\n");
    is_transparent(&space, "gcc -g -c parser.c");

    // This farm's workers have /proc, and a folder of their own.
    let farm = SimulatedFarm::start(Conduct::with(2));
    let space = sending_all(space, &farm.url);
    on_farm(&space);
    is_transparent(&space, "gcc -Os -g -c src/plain.c");
    assert_eq!(on_farm(&space), "1 remote C or C++");
}

#[test]
fn a_faulty_worker_costs_a_build_one_warning() {
    let farm = SimulatedFarm::start(Conduct::with(4));
    for fault in
        [WorkerFault::Dies, WorkerFault::Hangs, WorkerFault::RunsOutOfMemory, WorkerFault::CutsOutputsShort]
    {
        farm.state().reset(Conduct { fault: Some(fault), ..Conduct::with(4) });
        let space = sending_all(Space::new().with_clang(22), &format!("{}?action-timeout=2", farm.url));
        space.write("Makefile", format!("%.o:\n\t@fatcc {CUDA} -DNAME=$* -cuid=unit -c k.cu -o $@\n"));
        let stderr = space.run("make a.o b.o").ok().says("warning: FATCC_REMOTE_EXEC").stderr;
        assert_eq!(stderr.lines().count(), 1, "{fault:?}: {stderr}");
        space.clang(22, &format!("{CUDA} -cuid=unit -c k.cu")).ok();
        ["a.o", "b.o"].into_iter().for_each(|object| space.assert_same(object, "k.o"));
    }
}

/// Starts a compile, and returns once its three passes wait for a farm that has no workers.
fn waiting_for(farm: &SimulatedFarm, space: &Space) -> std::process::Child {
    let mut command = space.command(&format!("{INTERRUPTIBLE} fatcc {HIP} -cuid=unit -c k.cu -o ours.o"));
    let child = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    eventually("the farm has the passes", || farm.state().traffic.actions_now == 3);
    child
}

#[test]
fn a_farm_that_vanishes_costs_one_warning() {
    let farm = SimulatedFarm::start(Conduct::with(0));
    let space = sending_all(Space::new(), &farm.url);
    let child = waiting_for(&farm, &space);
    drop(farm);
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && stderr.lines().count() == 1, "{stderr}");
    space.clang(19, &format!("{HIP} -cuid=unit -c k.cu")).ok();
    space.assert_same("ours.o", "k.o");
}

#[test]
fn an_interrupt_cancels_the_actions() {
    let farm = SimulatedFarm::start(Conduct::with(0));
    let space = sending_all(Space::new(), &farm.url);
    let mut child = waiting_for(&farm, &space);
    assert_dies_of(&mut child, Signal::INT);
    eventually("the actions are given up", || farm.state().traffic.actions_now == 0 && is_clean(&space));
    assert!(!space.path("ours.o").exists());
}

#[test]
fn idle_cores_do_the_work_that_a_full_or_hung_farm_has() {
    for conduct in [Conduct::with(0), Conduct { fault: Some(WorkerFault::Hangs), ..Conduct::with(8) }] {
        let farm = SimulatedFarm::start(conduct);
        // Were it to wait for the farm, a time limit would end that, with a warning.
        let space = Space::new().with_clang(22).with("FATCC_REMOTE_EXEC", &farm.url).with("FATCC_JOBS", "1");
        assert_eq!(space.fatcc(&format!("{CUDA} -cuid=unit -c k.cu -o ours.o")).ok().stderr, "");
        space.clang(22, &format!("{CUDA} -cuid=unit -c k.cu")).ok();
        space.assert_same("ours.o", "k.o");
        assert!(farm.state().traffic.connections > 0);
    }
}

#[test]
fn remote_actions_hold_no_slot_and_no_token() {
    let farm = SimulatedFarm::start(Conduct::with(0));
    let space = sending_all(Space::new(), &farm.url).with("FATCC_JOBS", "1");
    space.write("Makefile", format!("%.o:\n\t+@fatcc {HIP} -DNAME=$* -c k.cu -o $@\n"));
    let goals: String = (0..8).map(|number| format!(" {number}.o")).collect();
    let mut make =
        space.command(&format!("make -j8{goals}")).stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("every pass is on the farm", || farm.state().traffic.actions_now == 24);
    assert_eq!(farm.state().traffic.connections, 8);
    drop(farm);
    assert!(make.wait().unwrap().success());
}
