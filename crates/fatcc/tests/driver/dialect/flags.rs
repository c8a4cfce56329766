//! Flags for nvcc and for its host compiler.

use super::pair::Pair;

#[test]
fn each_switch_of_gccs_optimiser_is_taken_or_refused_by_name() {
    let Pair { space, ours, .. } = Pair::with_clang(22);
    let help = space.run("gcc --help=optimizers").ok().stdout;
    let names = help.lines().filter_map(|line| line.strip_prefix("  -f")?.split_whitespace().next());
    let names: Vec<&str> =
        names.filter(|name| !name.contains(['=', '[', '<']) && !name.starts_with("no-")).collect();
    assert!(names.len() > 200);
    space
        .write("c.cpp", "")
        .write("host.rsp", names.iter().map(|name| format!("-f{name}\n")).collect::<String>());
    let said = space
        .run(&format!("{ours} -Xcompiler=-fno-gnu-unique,@host.rsp -c c.cpp"))
        .fails("unknown argument")
        .stderr;
    let refused: Vec<&str> = said
        .lines()
        .filter(|line| line.contains("unknown argument"))
        .filter_map(|line| line.split('\'').nth(1))
        .collect();
    // These change what a program means, or the checks in it.
    let expected = "-ffp-int-builtin-inexact -fhandle-exceptions -fharden-compares -fharden-conditional-branches \
        -fkeep-gc-roots-live -flive-patching -fstack-protector-explicit -fstrict-volatile-bitfields";
    assert_eq!(refused.join(" "), expected);
    println!("GCC's optimiser: {} switches, {} refused", names.len(), refused.len());
}

#[test]
fn a_header_is_compiled_when_x_says_so() {
    let Pair { space, ours, .. } = Pair::with_clang(22);
    space.write("h.cuh", "__global__ void k() {}\n");
    space.run(&format!("{ours} -c h.cuh")).fails("add '-x cu'");
    space.run(&format!("{ours} -arch=sm_80 -x cu -c h.cuh")).ok();
    assert_eq!(space.targets("h.o"), ["sm_80", "compute_80"]);
}

#[test]
fn a_target_with_a_suffix_brings_portable_ptx() {
    let pair = Pair::with_clang(22);
    pair.space.write("s.cu", "__global__ void k() {}\n");
    for flags in ["-arch=sm_90a -fatbin", "-arch=sm_90a -cubin"] {
        let [theirs, ours] = pair.both(|compiler| {
            pair.space.run(&format!("{compiler} {flags} s.cu -o out")).ok();
            pair.space.targets("out").into_iter().collect::<std::collections::BTreeSet<_>>()
        });
        assert_eq!(ours, theirs, "{flags}");
    }
}

#[test]
fn the_targets_that_are_new_in_cuda_13_build() {
    let Pair { space, ours, .. } = Pair::cuda13();
    space.write("s.cu", "__global__ void k() {}\n");
    space
        .run(&format!(
            "{ours} -gencode arch=compute_88,code=sm_88 -gencode arch=compute_110a,code=sm_110a -fatbin s.cu"
        ))
        .ok();
    assert_eq!(space.targets("s.fatbin"), ["sm_110a", "sm_88"]);
}

#[test]
fn the_oldest_standard_builds() {
    let Pair { space, ours, .. } = Pair::with_clang(22);
    space.write("s.cu", "__global__ void k(int *p) { p[0] = __ldcs(p + 1); }\n");
    assert!(
        space
            .run(&format!("{ours} -arch=sm_90 -std=c++03 -ptx s.cu -o -"))
            .ok()
            .stdout
            .contains("ld.global.cs")
    );
}
