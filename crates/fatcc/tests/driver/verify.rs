//! `FATCC_VERIFY` finds a reused result that a plain compile does not give.

use std::path::Path;

use crate::preambles::{COMMON, sharing};
use crate::space::{HIP, Ran, Space};

const BUILD: &str = "--cuda-host-only -ftemplate-depth=777 -cuid=unit -c k.cu";

fn verifying(space: &Space, percent: u32) -> Ran {
    space.run(&format!("env FATCC_VERIFY={percent} fatcc {HIP} {BUILD}"))
}

#[track_caller]
fn is_caught(space: &Space) {
    let warning = verifying(space, 100).ok().says("differs from a plain compile's").stderr;
    space.run(&format!("env FATCC_CACHE=off fatcc {HIP} {BUILD} -o plain.o")).ok();
    space.assert_same("k.o", "plain.o");
    let folder = Path::new(warning.rsplit('\'').nth(1).unwrap());
    let difference = space.run(&format!("diff -r {0}/reused {0}/plain", folder.display()));
    assert_eq!((difference.code, space.counter("verified", "different")), (Some(1), 1));

    // The wrong result is gone, with or without the check.
    assert_eq!(verifying(space, 0).ok().stderr, "");
    space.assert_same("k.o", "plain.o");
}

#[test]
fn right_results_pass() {
    let space = sharing(COMMON, "", "int x;");
    (0..2).for_each(|_| assert_eq!(verifying(&space, 100).ok().stderr, ""));
    verifying(&space, 0).ok();
    assert_eq!([space.counter("verified", "same"), space.counter("verified", "different")], [2, 0]);
    verifying(&space, 101).fails("FATCC_VERIFY");
}

#[test]
fn a_stale_hit_and_each_command_that_was_made_from_it() {
    let space = Space::new().with_hidden_flag("-DVALUE=1", "");
    let another = format!("{HIP} {BUILD} -MD -o another.o");
    space.append("k.cu", "int value = VALUE;\n").fatcc(&another).ok();
    verifying(&space, 0).ok();
    let space = space.with("FLAG", "-DVALUE=2");
    is_caught(&space);
    space.fatcc(&another).ok();
    space.assert_same("another.o", "plain.o");
}

#[test]
fn a_preamble_that_changes_the_code() {
    let space = sharing(COMMON, "", "#ifdef WRONG\nint wrong;\n#endif");
    is_caught(&space.with_hidden_flag("-DWRONG", "-include-pch"));
}

#[test]
fn a_compiler_that_does_not_repeat_itself_is_no_alarm() {
    let space = Space::new().with_hidden_flag("-DVALUE=%d", "");
    space.append("k.cu", "int value = VALUE;\n");
    (0..2).for_each(|_| assert_eq!(verifying(&space, 100).ok().stderr, ""));
    assert_eq!(space.counter("verified", "plain compiles differ too"), 1);
}
