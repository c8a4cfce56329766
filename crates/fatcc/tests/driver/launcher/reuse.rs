//! Which of nvcc's steps run again, and which overlap.

use serde_json::Value;

use super::{Outcome, TWO_TARGETS, is_transparent, nvcc_space, values};
use crate::space::Space;

/// Builds `n.cu`, checks it against nvcc's, and returns how often cudafe++, cicc, ptxas and the host compiler ran.
#[track_caller]
fn steps(space: &Space, flags: &str) -> [usize; 4] {
    let line = format!("nvcc {flags} -c n.cu");
    let expected = Outcome::of(space, &line);
    let mut work = None;
    // This is the compile that takes shortcuts; the later ones are hits.
    let ours = Outcome::of_action(space, &line, || {
        let (ran, done) = space.traced(&line);
        work = Some(done);
        ran
    });
    ours.assert_equals(&expected, &line);
    is_transparent(space, &line);
    let work = work.unwrap();
    ["cudafe++", "cicc", "ptxas", "host compile"].map(|step| work.count(step))
}

#[test]
fn an_unchanged_command_starts_no_tool() {
    let space = nvcc_space();
    let line = "nvcc -arch=sm_80 -MD -c n.cu";
    assert!(space.programs_started(line).contains(&"cicc".into()));
    assert_eq!(space.programs_started(line), [""; 0]);
    assert_eq!(space.programs_started(&format!("{line} --trace=trace.json")), [""; 0]);
}

#[test]
fn only_the_steps_that_see_a_change_run() {
    let space = nvcc_space();
    assert_eq!(steps(&space, TWO_TARGETS), [1, 2, 2, 1]);
    let three = format!("-gencode=arch=compute_86,code=sm_86 {TWO_TARGETS}");
    assert_eq!(steps(&space, &three)[..3], [0, 1, 1]);
    space.append("values.h", "#if __CUDA_ARCH__ == 860\n#undef ON_DEVICE\n#define ON_DEVICE 2\n#endif\n");
    assert_eq!(steps(&space, &three), [0, 1, 1, 0]);
    space.append("values.h", "// edited\n").fatcc(&format!("nvcc {three} -c n.cu")).ok();
    space.fatcc("cache why n.cu").ok().says("values.h changed").says("cicc (compute_86): hit");
}

#[test]
fn a_wrong_guess_of_the_module_id_is_not_used() {
    let space = nvcc_space();
    steps(&space, "-arch=sm_80 -rdc=true");
    // The id is made from the first external name.
    space.write("n.cu", format!("int first() {{ return 1; }}\n{}", space.text("n.cu")));
    assert_eq!(
        steps(&space, "-arch=sm_80 -rdc=true")[1],
        2,
        "cicc should have run with the old id, and then with the new"
    );
}

#[test]
fn steps_that_nvcc_runs_in_a_row_overlap() {
    let space = nvcc_space().with("FATCC_JOBS", "4").with("FATCC_MEMORY", "100G");
    // A kernel that keeps ptxas busy for a while.
    let long = "__global__ void busy(float *p) {\n#pragma unroll\nfor (int i = 0; i < 60; i++) p[i] = tanf(p[i + 1]); }\n";
    space.append("n.cu", long).fatcc("nvcc -arch=sm_80 -c n.cu").ok();
    space.write("values.h", values(2, 2)).fatcc("nvcc -arch=sm_80 -c n.cu --trace=trace.json").ok();
    let trace: Value = serde_json::from_str(&space.text("trace.json")).unwrap();
    let span = |step: &str| {
        let event =
            trace["traceEvents"].as_array().unwrap().iter().find(|event| event["cat"] == step).unwrap();
        let start = event["ts"].as_u64().unwrap();
        start..start + event["dur"].as_u64().unwrap()
    };
    assert!(span("cicc").start < span("cudafe++").end && span("host compile").start < span("ptxas").end);
}

#[test]
fn another_checkout_on_another_machine() {
    let shared = Space::new();
    let machines = [(); 2].map(|()| nvcc_space().with("FATCC_REMOTE_CACHE", shared.root()));
    assert_eq!(steps(&machines[0], "-arch=sm_80"), [1, 1, 1, 1]);
    // cudafe++ and cicc are told the source's whole path, and make the module id from it.
    assert_eq!(steps(&machines[1], "-arch=sm_80")[..3], [1, 1, 0]);
    machines[0].fatcc("cache clear").ok();
    assert_eq!(machines[0].work("nvcc -arch=sm_80 -c n.cu").0, [""; 0]);
}

#[test]
fn every_step_can_be_verified() {
    let space = nvcc_space().with("FATCC_VERIFY", "100");
    is_transparent(&space, "nvcc -arch=sm_80 -MD -c n.cu");
    assert_eq!([space.counter("verified", "same"), space.counter("verified", "different")], [8, 0]);
}
