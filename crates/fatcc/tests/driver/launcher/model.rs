//! Random edits to a small project, each followed by a build with the compiler alone and behind fatcc.
//!
//! `FATCC_MODEL_STEPS` and `FATCC_MODEL_SEED` choose a longer or another run.

use std::fs;

use fastrand::Rng;

use super::{is_transparent, nvcc_space, passed_through, values};
use crate::space::{Space, setting};

const HEADER: &str = "#include <deep/inner.h>
#if __has_include(<optional.h>)
#define OPTIONAL 10
#else
#define OPTIONAL 0
#endif
#include <linked.h>
#include <once.h>
#include <alias.h>
";

/// Its second reading, if the preprocessor takes it for another file, changes a value.
const ONCE: &str = "#pragma once\n#ifdef READINGS\n#undef READINGS\n#define READINGS 200\n#else\n#define READINGS 100\n#endif\n";

fn source(first: u32, kernel: u32) -> String {
    format!(
        "#include \"header.h\"\n#define SUM (OPTIONAL + LINKED + READINGS + LEVEL)\n\
         int first{first}() {{ return SUM + ON_HOST; }}\n\
         #ifdef __CUDACC__\nstatic __device__ int own;\n__global__ void kernel(int *p) {{ *p = own + SUM + ON_DEVICE + {kernel}; }}\n#endif\n"
    )
}

fn toggle(space: &Space, name: &str, text: String) {
    if fs::remove_file(space.path(name)).is_err() {
        space.write(name, text);
    }
}

/// Few values, so that old states come back and hit.
fn edit(space: &Space, edit: usize, random: &mut Rng) {
    let [one, other, comment] = [(); 3].map(|()| random.u32(..2));
    match edit {
        0 => _ = space.write("m.cpp", format!("{}// {comment}\n", source(one, other))),
        1 => _ = space.write("last/deep/inner.h", values(one, other)),
        2 => toggle(space, "first/deep/inner.h", values(5 + one, 5)),
        3 => toggle(space, "first/optional.h", String::new()),
        4 => _ = space.write("flags", format!("-DLEVEL={one}")),
        5 => _ = space.run(&format!("ln -sfn linked{one} current")).ok(),
        6 if one == 0 => _ = space.run("ln -sf once.h last/alias.h").ok(),
        6 => _ = space.run("cp -p --remove-destination last/once.h last/alias.h").ok(),
        7 => _ = space.run(&format!("touch -d @{} last/once.h m.cpp", 1_000_000_000 + one)).ok(),
        8 => crate::hazards::damage(space, 5, random.usize(..100)),
        _ => {}
    }
}

/// `commands` are compilers with their flags. `flags` names a file of more, in their own way.
fn run(default_steps: u64, commands: &[&str], flags: &str, step_name: &str) {
    let (steps, seed) = (setting("FATCC_MODEL_STEPS", default_steps), setting("FATCC_MODEL_SEED", 1));
    let (mut random, space) = (Rng::with_seed(seed), nvcc_space());
    space.write("header.h", HEADER).write("first/.keep", "").write("last/once.h", ONCE);
    for number in 0..2 {
        space.write(&format!("linked{number}/linked.h"), format!("#define LINKED {number}000\n"));
    }
    [0, 1, 4, 5, 6].into_iter().for_each(|first| edit(&space, first, &mut random));
    let mut command = commands[0];
    for step in 0..steps {
        let number = random.usize(..11);
        edit(&space, number, &mut random);
        if number > 8 {
            command = commands[random.usize(..commands.len())];
        }
        println!("seed {seed}, step {step}: edit {number}, {command}");
        let result = is_transparent(&space, &format!("{command} {flags} -Ifirst -Ilast -Icurrent -c m.cpp"));
        assert_eq!(result.status, Some(0), "{}", result.stderr);
    }
    assert!(space.counter("hits", step_name) > space.counter("misses", step_name));
    assert_eq!(passed_through(&space), [""; 0]);
}

#[test]
fn a_cached_build_is_always_nvccs() {
    let commands = [
        "nvcc -x cu -arch=sm_80 -MD",
        "nvcc -x cu -arch=sm_80 -rdc=true -lineinfo",
        "nvcc -x cu -arch=sm_80 -G",
        "nvcc -x cu -arch=sm_80 -O2 -MMD -ccbin clang++-19",
        "nvcc -x cu -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90",
    ];
    run(8, &commands, "-optf flags", "cicc");
}

#[test]
fn a_cached_build_is_always_gccs() {
    let commands = ["g++ -O2 -MD", "g++ -g -MMD -MP", "gcc -x c", "clang++-19 -O2 -MMD", "clang++-22 -g"];
    run(80, &commands, "@flags", "C or C++");
}
