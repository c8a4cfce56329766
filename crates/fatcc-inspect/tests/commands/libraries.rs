//! Real libraries from both vendors.

use fatcc_inspect::CommandStatus;
use fatcc_testkit::{cuda12, cuda13, installed};

use crate::harness::Space;
use crate::listing::{assert_agrees_with_bundler, assert_agrees_with_cuobjdump};

/// What a library's function that takes an `int *` stores there.
fn ask(space: &Space, library: &str, function: &str) -> String {
    let source = format!(
        "#include <dlfcn.h>\n#include <stdio.h>\nint main(int count, char **words) {{\n\
         int (*ask)(int *) = dlsym(dlopen(words[1], RTLD_NOW), \"{function}\"), answer;\n\
         return ask(&answer) || !printf(\"%d\", answer); }}"
    );
    space.write("ask.c", source);
    space.tool("cc", "ask.c -o ask -ldl");
    space.tool(space.path("ask"), &format!("./{library}"))
}

#[test]
fn rocrand_trimmed_to_one_gpu_is_small_and_answers() {
    let space = Space::new();
    space.link("whole.so", installed("/usr/lib/x86_64-linux-gnu/librocrand.so.1"));
    assert_agrees_with_bundler(&space, "whole.so");
    space.succeed("trim ./whole.so --gpu gfx1030 -o ./trimmed.so");
    assert_eq!(space.targets("trimmed.so"), ["gfx1030"]);
    assert!(space.size("trimmed.so") * 10 < space.size("whole.so") * 7);
    assert_eq!(
        ask(&space, "trimmed.so", "rocrand_get_version"),
        ask(&space, "whole.so", "rocrand_get_version")
    );
}

#[test]
fn curand_12_agrees_with_cuobjdump_and_answers_once_trimmed() {
    let space = Space::new();
    space.link("whole.so", cuda12().join("targets/x86_64-linux/lib/libcurand.so"));
    assert_agrees_with_cuobjdump(&space, &cuda12(), "whole.so");
    // Its first unit, which nvcc's link added, has no PTX and needs none.
    space
        .fatcc("explain ./whole.so --gpu 11.0")
        .assert(CommandStatus::No, &["10 of 11 units", "no kernels or variables"]);
    space.succeed("trim ./whole.so --gpu H100 -o ./trimmed.so");
    assert_eq!(space.targets("trimmed.so"), ["sm_90"; 11]);
    assert_agrees_with_cuobjdump(&space, &cuda12(), "trimmed.so");
    assert_eq!(ask(&space, "trimmed.so", "curandGetVersion"), ask(&space, "whole.so", "curandGetVersion"));
}

#[test]
#[ignore = "slow"]
fn curand_13_agrees_with_cuobjdump() {
    let space = Space::new();
    space.link("whole.so", cuda13().join("lib/libcurand.so.10"));
    assert_agrees_with_cuobjdump(&space, &cuda13(), "whole.so");
}

#[test]
#[ignore = "slow"]
fn rocsparse_agrees_with_the_bundler_and_loads_once_trimmed() {
    let space = Space::new();
    space.link("whole.so", installed("/usr/lib/x86_64-linux-gnu/librocsparse.so.0"));
    assert_agrees_with_bundler(&space, "whole.so");
    space.succeed("trim ./whole.so --gpu gfx1030 -o ./trimmed.so");
    assert_eq!(space.targets("trimmed.so"), ["gfx1030"; 111]);
    space.write(
        "load.c",
        "#include <dlfcn.h>\nint main(void) { return !dlopen(\"./trimmed.so\", RTLD_NOW); }",
    );
    space.tool("cc", "load.c -o load -ldl");
    space.tool(space.path("load"), "");
}
