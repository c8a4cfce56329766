//! Random edits to a small project, each followed by a cached build and a plain clang build.
//!
//! `FATCC_MODEL_STEPS` and `FATCC_MODEL_SEED` choose a longer or another run.

use std::fs;

use crate::preambles::ballast;
use crate::space::Space;

fn header(name: &str, value: u32, guard: usize) -> String {
    let body = format!("inline __host__ __device__ int {name}() {{ return {value}; }}\n");
    [format!("#pragma once\n{body}"), format!("#ifndef {name}_H\n#define {name}_H\n{body}#endif\n")][guard]
        .clone()
}

fn source(unit: usize, [top, device, host]: [u32; 3]) -> String {
    let top = ["", "#define EARLY 1\n", "#include <deep/inner.h>\n"][top as usize % 3];
    format!(
        "#include \"bare.h\"\n{top}#include \"u{unit}.h\"\nint host{unit}() {{ return {host} + shared() + own{unit}(); }}\n\
         __global__ void kernel{unit}(float *p) {{ *p = p[1] * p[2] + {device} + shared() + own{unit}() + OPTIONAL + LEVEL; asm volatile(\"\"); }}\n"
    )
}

#[test]
fn a_cached_build_is_always_clangs() {
    let setting =
        |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (steps, seed) = (setting("FATCC_MODEL_STEPS", 30), setting("FATCC_MODEL_SEED", 1));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut space = Space::new().with("MAKELEVEL", "1");
    let common = "#pragma once\n#include <deep/inner.h>\n#if __has_include(<optional.h>)\n#define OPTIONAL 1\n#else\n#define OPTIONAL 0\n#endif\n\
                  #ifdef EARLY\n#define LEVEL 7\n#elif !defined LEVEL\n#define LEVEL 0\n#endif\n";
    space
        .write("last/common.h", format!("{common}{}", ballast()))
        .write("last/deep/inner.h", header("shared", 0, 0))
        .write("first/.keep", "");
    let own = |unit: usize, value: u32| {
        format!("#pragma once\n#include <common.h>\n{}", header(&format!("own{unit}"), value, 1))
    };
    let mut sources = [[0; 3]; 2];
    (0..2).for_each(|unit| {
        _ = space
            .write(&format!("u{unit}.h"), own(unit, 0))
            .write(&format!("u{unit}.cu"), source(unit, sources[unit]))
    });

    let (mut major, mut flags, mut targets) = (19, "-O2", "--offload-arch=sm_90");
    for step in 0..steps {
        // Few values, so that old states come back and hit.
        let (unit, value, edit) = (random.usize(..2), random.u32(..3), random.usize(..12));
        let toggle = |name: &str, text: String| {
            _ = fs::remove_file(space.path(name)).map_err(|_| space.write(name, text))
        };
        match edit {
            0..3 => {
                sources[unit][edit] = value;
                space.write(&format!("u{unit}.cu"), source(unit, sources[unit]));
            }
            3 => _ = space.write(&format!("u{unit}.h"), own(unit, value)),
            4 => _ = space.write("last/deep/inner.h", header("shared", value, unit)),
            5 => toggle("first/deep/inner.h", header("shared", 10 + value, unit)),
            6 => toggle("first/optional.h", String::new()),
            7 => flags = ["-O2", "-O0", "-O2 -DLEVEL=3", "-O3 -ffast-math"][random.usize(..4)],
            8 => {
                targets = [
                    "--offload-arch=sm_90",
                    "--offload-arch=sm_80,sm_90",
                    "-x hip -nogpulib --offload-arch=gfx90a",
                    "-x hip -nogpulib --offload-arch=gfx90a,gfx1030",
                ][random.usize(..4)]
            }
            9 => major = [19, 22][unit],
            10 => crate::hazards::damage(&space, 5, random.usize(..100)),
            _ => {}
        }
        // This ROCm suits only clang 19.
        let major = if targets.contains("hip") { 19 } else { major };
        space = space.with_clang(major);
        println!("seed {seed}, step {step}: edit {edit}, unit {unit}, value {value}");
        let args = format!(
            "{targets} -nogpuinc {flags} -Ifirst -Ilast u{} -cuid=unit -c",
            ["0.cu", "1.cu"][random.usize(..2)]
        );
        space.clang(major, &format!("{args} -o clang.o")).ok();
        // A repeat is all hits, which the next may replay.
        for _ in 0..random.usize(1..3) {
            space.fatcc(&format!("{args} -o ours.o")).ok();
            space.assert_same("ours.o", "clang.o");
        }
    }
    let counts = [("preambles", "used"), ("hits", "back end"), ("hits", "host pass")]
        .map(|(group, name)| space.counter(group, name));
    println!("preambles used, back-end hits and host hits: {counts:?}");
    assert!(!counts.contains(&0), "the run should reach every short cut");
}
