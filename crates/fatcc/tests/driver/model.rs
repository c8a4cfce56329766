//! Random edits to a small project, each followed by a cached build and a plain clang build.
//!
//! `FATCC_MODEL_STEPS` and `FATCC_MODEL_SEED` choose a longer or another run.

use std::fs;
use std::os::unix::fs::symlink;

use fastrand::Rng;

use crate::preambles::ballast;
use crate::space::{Space, setting};

const COMMON: &str = "#pragma once
#include <deep/inner.h>
#if __has_include(<optional.h>)
#define OPTIONAL 1
#else
#define OPTIONAL 0
#endif
#if __has_include(<release>)
#include <release>
#else
#define RELEASE 0
#endif
#ifdef EARLY
#define LEVEL 7
#elif !defined LEVEL
#define LEVEL 0
#endif
#include <generated.h>
#include <linked.h>
#include <once.h>
#include <alias.h>
";

/// Its second reading, if the preprocessor takes it for another file, changes a value.
const ONCE: &str =
    "#pragma once\n#ifdef READINGS\n#undef READINGS\n#define READINGS 2\n#else\n#define READINGS 1\n#endif\n";

const TARGETS: [&str; 4] = [
    "--offload-arch=sm_90",
    "-x hip -nogpulib --offload-arch=gfx90a",
    "--offload-arch=sm_80,sm_90",
    "-x hip -nogpulib --offload-arch=gfx90a,gfx1030",
];

/// Swaps a folder and retargets a link, as a generator might.
const SWAP: &str = "mv gen gen.old; mv gen.new gen; mv gen.old gen.new
[ $(readlink current) = one ] && ln -sfn two current || ln -sfn one current";

fn header(name: &str, value: u32, guard: usize) -> String {
    let body = format!("inline __host__ __device__ int {name}() {{ return {value}; }}\n");
    [format!("#pragma once\n{body}"), format!("#ifndef {name}_H\n#define {name}_H\n{body}#endif\n")][guard]
        .clone()
}

fn own_header(unit: usize, value: u32) -> String {
    format!("#pragma once\n#include <common.h>\n{}", header(&format!("own{unit}"), value, 1))
}

fn source(unit: usize, [top, device, host]: [u32; 3]) -> String {
    let top = ["", "#define EARLY 1\n", "#include <deep/inner.h>\n"][top as usize % 3];
    format!(
        "#include \"bare.h\"\n{top}#include \"u{unit}.h\"\n\
         int host{unit}() {{ return {host} + shared() + own{unit}() + 3 * RELEASE + 100 * GENERATED + 1000 * LINKED + 10000 * READINGS; }}\n\
         __global__ void kernel{unit}(float *p) {{ *p = p[1] * p[2] + {device} + shared() + own{unit}() + OPTIONAL + LEVEL; asm volatile(\"\"); }}\n"
    )
}

struct Project {
    space: Space,
    sources: [[u32; 3]; 2],
    major: u32,
    flags: &'static str,
    targets: &'static str,
    preambles: &'static str,
}

impl Project {
    fn new() -> Self {
        let space = Space::new().with("MAKELEVEL", "1");
        space
            .write("last/common.h", format!("{COMMON}{}", ballast()))
            .write("last/deep/inner.h", header("shared", 0, 0))
            .write("last/once.h", ONCE)
            .write("last/alias.h", ONCE)
            .write("first/.keep", "")
            .write("gcc/.keep", "")
            .write("flags.cfg", "@more.cfg\n")
            .write("more.cfg", "-DLEVEL=0")
            .write("macros.rsp", "-DLEVEL=0");
        for (value, folder, link) in [(1, "gen", "one"), (2, "gen.new", "two")] {
            space.write(&format!("{folder}/generated.h"), format!("#define GENERATED {value}\n"));
            space.write(&format!("{link}/linked.h"), format!("#define LINKED {value}\n"));
        }
        symlink("one", space.path("current")).unwrap();
        for unit in 0..2 {
            space
                .write(&format!("u{unit}.h"), own_header(unit, 0))
                .write(&format!("u{unit}.cu"), source(unit, [0; 3]));
        }
        space.script("swap", SWAP);
        space.script(
            "clang-wrapper",
            "[ -e broken ] && exit 1\nclang++-$(cat major) \"$@\" || exit\n\
             case $* in *-emit-obj*x86_64*|*x86_64*-emit-obj*) if mv armed fired 2> /dev/null; then ./swap; fi;; esac",
        );
        space.script("gcc-wrapper", "echo $PWD/$(cat chosen)/libgcc.a");
        for release in [8, 9] {
            space.write(&format!("host/lib/gcc/x86_64-linux-gnu/{release}/crtbegin.o"), "");
            space.write(
                &format!("host/include/c++/{release}/release"),
                format!("#define RELEASE {release}\n"),
            );
        }
        space.write("chosen", "host/lib/gcc/x86_64-linux-gnu/8");
        Self {
            space,
            sources: [[0; 3]; 2],
            major: 19,
            flags: "-O2",
            targets: TARGETS[0],
            preambles: "project",
        }
    }

    fn toggle(&self, name: &str, text: String) {
        if fs::remove_file(self.space.path(name)).is_err() {
            self.space.write(name, text);
        }
    }

    /// Few values, so that old states come back and hit.
    fn edit(&mut self, edit: usize, random: &mut Rng) {
        let (space, unit, value) = (&self.space, random.usize(..2), random.u32(..3));
        match edit {
            0..3 => {
                self.sources[unit][edit] = value;
                space.write(&format!("u{unit}.cu"), source(unit, self.sources[unit]));
            }
            3 => _ = space.write(&format!("u{unit}.h"), own_header(unit, value)),
            4 => _ = space.write("last/deep/inner.h", header("shared", value, unit)),
            5 => self.toggle("first/deep/inner.h", header("shared", 10 + value, unit)),
            6 => self.toggle("first/optional.h", String::new()),
            7 => {
                let choices = [
                    "-O2",
                    "-O0",
                    "-O2 -DLEVEL=3",
                    "-O3 -ffast-math",
                    "-O2 -Wp,@macros.rsp",
                    "-O2 --config=./flags.cfg",
                    "-O2 --gcc-toolchain=gcc",
                    "-O2 --sysroot=gcc",
                    "-O2 -ccbin ./gcc-wrapper",
                ];
                self.flags = choices[random.usize(..choices.len())];
            }
            // The list's last two take longer.
            8 => self.targets = TARGETS[if value == 0 { 2 + unit } else { unit }],
            9 => self.major = [19, 22][unit],
            10 => crate::hazards::damage(space, 5, random.usize(..100)),
            11 => {
                _ = space
                    .write("macros.rsp", format!("-DLEVEL={value}"))
                    .write("more.cfg", format!("-DLEVEL={value}"))
            }
            12 => {
                let release = 12 + unit;
                let installed = space.path(format!("gcc/lib/gcc/x86_64-linux-gnu/{release}"));
                if fs::remove_dir_all(&installed).is_err() {
                    space.write(&format!("gcc/lib/gcc/x86_64-linux-gnu/{release}/crtbegin.o"), "");
                    space.write(
                        &format!("gcc/include/c++/{release}/release"),
                        format!("#define RELEASE {release}\n"),
                    );
                }
                space.write("chosen", format!("host/lib/gcc/x86_64-linux-gnu/{}", 8 + unit));
            }
            13 => _ = space.run("./swap").ok(),
            14 => {
                let was_link = space.path("last/alias.h").is_symlink();
                fs::remove_file(space.path("last/alias.h")).unwrap();
                if was_link {
                    space.write("last/alias.h", ONCE);
                } else {
                    symlink("once.h", space.path("last/alias.h")).unwrap();
                }
            }
            // Building them takes most of the time.
            15 => self.preambles = if random.usize(..4) == 0 { "project" } else { "off" },
            _ => {}
        }
    }
}

#[test]
fn a_cached_build_is_always_clangs() {
    let (steps, seed) = (setting("FATCC_MODEL_STEPS", 40), setting("FATCC_MODEL_SEED", 1));
    let (mut random, mut project) = (Rng::with_seed(seed), Project::new());
    for step in 0..steps {
        let edit = random.usize(..18);
        project.edit(edit, &mut random);
        let Project { space, flags, targets, preambles, .. } = &project;
        // In CUDA, a flag of nvcc's brings the rest of its dialect, which needs the toolkit's headers.
        let targets = if flags.contains("-ccbin") { TARGETS[1] } else { targets };
        // This ROCm suits only clang 19.
        let major = if targets.contains("hip") { 19 } else { project.major };
        let unit = random.usize(..2);
        let args =
            format!("{targets} -nogpuinc {flags} -Ifirst -Ilast -Igen -Icurrent u{unit}.cu -cuid=unit -c");
        println!("seed {seed}, step {step}: edit {edit}, clang {major} {args}");

        // Two moves need a wrapper: the swap in the middle of a compile, and the compiler that fails for a while.
        let clang = if edit >= 16 { "./clang-wrapper".to_owned() } else { format!("clang++-{major}") };
        let build = || {
            space.run(&format!("env FATCC_CLANG={clang} FATCC_PREAMBLE={preambles} fatcc {args} -o ours.o"))
        };
        if edit >= 16 {
            let trouble = ["armed", "broken"][edit - 16];
            space.write("major", major.to_string()).write(trouble, "");
            build();
            let _ = fs::remove_file(space.path(trouble));
        }
        let chosen = format!("--gcc-install-dir={}/{}", space.root(), space.text("chosen"));
        space.clang(major, &format!("{} -o clang.o", args.replace("-ccbin ./gcc-wrapper", &chosen))).ok();
        // A repeat may be replayed.
        for _ in 0..random.usize(1..3) {
            build().ok();
            space.assert_same("ours.o", "clang.o");
        }
    }
    let counts = [("preambles", "used"), ("hits", "back end"), ("hits", "host pass")]
        .map(|(group, name)| project.space.counter(group, name));
    println!("preambles used, back-end hits and host hits: {counts:?}");
    assert!(!counts.contains(&0), "the run should reach every short cut");
}
