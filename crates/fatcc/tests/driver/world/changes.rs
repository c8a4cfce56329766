//! The changes. Each has few values, so that old states come back and hit.

use std::fs;
use std::time::Duration;

use fastrand::Rng;
use fatcc_testkit::llvm;

use super::state::{CHECKOUTS, Family, Front, Old, World};

type Change = fn(&mut World, &mut Rng);

/// The first changes nothing.
pub const CHANGES: &[(&str, Change)] = &[
    ("nothing", |_, _| {}),
    ("the source", source),
    ("a header", |world, random| {
        world.write("last/deep/inner.h", &format!("#define INNER {}\n", random.u32(..2)))
    }),
    ("a header that shadows another", |world, random| {
        let (name, text) =
            pick(random, &[("inner", "#define INNER 5\n"), ("computed", "#define COMPUTED 5\n")]);
        toggle(world, &format!("first/deep/{name}.h"), text);
    }),
    ("a header that is asked about", |world, _| toggle(world, "first/optional.h", "")),
    ("a folder", |world, random| {
        world
            .run(pick(
                random,
                &[
                    "rm -rf first",
                    "mkdir -p first/deep",
                    "sh -c 'mv linked0 x; mv linked1 linked0; mv x linked1'",
                ],
            ))
            .ok();
    }),
    ("a link", |world, random| _ = world.run(&format!("ln -sfn linked{} current", random.u32(..2))).ok()),
    ("a link to a copy", |world, random| {
        let copy = "cp -p --remove-destination last/once.h last/alias.h";
        world.run(pick(random, &["ln -sf once.h last/alias.h", "ln -f last/once.h last/alias.h", copy]));
    }),
    ("a date", |world, random| {
        _ = world.run(&format!("touch -d @{} last/once.h m.cpp", 1_000_000_000 + random.u32(..2))).ok()
    }),
    ("a file that assembly reads", |world, random| {
        world.write("blob", &format!(".byte {}\n", random.u32(..2)))
    }),
    ("a response file", |world, random| {
        let folder = pick(random, &["", "module0", "module1"]);
        let folder =
            if folder.is_empty() { String::new() } else { format!("'-I{}'", world.path(folder).display()) };
        world.write("flags", &format!("-DLEVEL={} -DUNUSED={} {folder}", random.u32(..2), random.u32(..2)))
    }),
    ("a variable for headers", |world, random| {
        let name = pick(random, &["CPATH", "CPLUS_INCLUDE_PATH"]);
        set(world, random, name, &["ROOT/module0", "ROOT/module1", "module1"]);
    }),
    ("another variable", variable),
    ("a specs or configuration file", specs),
    ("a precompiled header", precompiled),
    ("the wrapper", |world, random| {
        world.front = pick(
            random,
            &[Front::Nothing, Front::Nothing, Front::Nothing, Front::Script, Front::Program, Front::Link],
        );
    }),
    ("a wrapper's flags", |world, random| match random.bool() {
        true => set(world, random, "SITE_FLAGS", &["-DADDED=1", "-DADDED=22"]),
        false => _ = world.space.write("script/flags", pick(random, &["", "-DADDED_BY_FILE"])),
    }),
    ("the assembler", |world, random| match random.u32(..3) {
        0 => set(world, random, "MARK", &["1", "2"]),
        1 => set(world, random, "PATH", &["other-as"]),
        _ => _ = world.variables.remove("PATH"),
    }),
    ("the working folder", |world, random| world.checkout = pick(random, &CHECKOUTS)),
    ("the output's name", |world, random| world.output = pick(random, &["m.o", "other-name.o"])),
    ("what is in the output's place", |world, random| {
        world.old = pick(
            random,
            &[Old::Nothing, Old::Nothing, Old::Private, Old::EmptyAndPrivate, Old::HardLink, Old::Link],
        );
    }),
    ("the flags", flags),
    ("the flags", flags),
    ("the cache", |world, random| match random.u32(..20) {
        // Long enough for stamps to be trusted.
        0 => std::thread::sleep(Duration::from_millis(2100)),
        1..4 => crate::hazards::damage(&world.space, 7, random.usize(..100)),
        _ => {}
    }),
];

impl World {
    /// Nothing is cached in some states, so those do not last.
    pub fn tend_to_normal(&mut self, random: &mut Rng) {
        if random.bool() {
            if self.has_failed {
                self.write_source(0, "");
            }
            self.variables.retain(|name, _| !["TMPDIR", "PATH"].contains(name));
            self.old = if matches!(self.old, Old::Link) { Old::Nothing } else { self.old };
        }
    }
}

fn pick<T: Copy>(random: &mut Rng, values: &[T]) -> T {
    values[random.usize(..values.len())]
}

fn toggle(world: &World, name: &str, text: &str) {
    if fs::remove_file(world.path(name)).is_err() {
        world.write(name, text);
    }
}

/// Sets a variable to one of these, or unsets it.
fn set(world: &mut World, random: &mut Rng, name: &'static str, values: &[&'static str]) {
    match values.get(random.usize(..=values.len())) {
        Some(value) => world.variables.insert(name, value),
        None => world.variables.remove(name),
    };
}

fn source(world: &mut World, random: &mut Rng) {
    let more = [
        "",
        "",
        "",
        "bool compare(int a, unsigned b) { return a < b; } // One comment.",
        "bool compare(int a, unsigned b) { return a < b; } // Another.",
        "asm(\".section .rodata\\n.INC\" \"BIN \\\"blob\\\"\\n.text\");",
        "#define ASM(...) asm(#__VA_ARGS__)\nASM(.include \"blob\");",
        "#line 1 \"last/first.h\"\n#include <deep/inner.h>",
        "#ifdef DATED\nconst char *date = __DATE__;\n#endif",
        "int broken = undeclared;",
    ];
    world.write_source(random.u32(..2), pick(random, &more));
}

fn variable(world: &mut World, random: &mut Rng) {
    match (random.u32(..7), world.family) {
        (0, _) => set(world, random, "SOURCE_DATE_EPOCH", &["1", "100000000"]),
        (1, _) => set(world, random, "LC_ALL", &["C", "C.UTF-8"]),
        (2, _) => set(world, random, "GCC_COLORS", &["warning=01;32"]),
        (3, _) => _ = world.variables.insert("TMPDIR", "ROOT/absent"),
        (5, Family::Clang) => set(world, random, "CCC_OVERRIDE_OPTIONS", &["# +-DADDED=333"]),
        (5, Family::Nvcc) => set(world, random, "NVCC_APPEND_FLAGS", &["-DADDED=333", "--use_fast_math"]),
        _ => set(world, random, "UNRELATED", &["1"]),
    }
}

fn specs(world: &mut World, random: &mut Rng) {
    let added = pick(random, &["", "-DADDED_BY_FILE=4444", "-DADDED_BY_FILE=55555"]);
    world.write("lib/clang.cfg", added);
    let built_in = world.run("gcc -dumpspecs").ok().stdout;
    match added {
        "" => _ = fs::remove_file(world.path("lib/specs")),
        _ => world.write("lib/specs", &built_in.replace("*cpp:\n", &format!("*cpp:\n{added} "))),
    }
    // gcc looks for its specs there too.
    set(world, random, "LIBRARY_PATH", &["ROOT/lib", "ROOT/lib"]);
}

fn precompiled(world: &mut World, random: &mut Rng) {
    world.run("rm -rf last/first.h.gch").ok();
    world.write("other.h", &format!("#define PRECOMPILED {}\n", 7 + random.u32(..2)));
    match (world.family, random.u32(..3)) {
        (Family::Clang, _) => {
            _ = world
                .run(&format!("{} -x c++-header other.h -o lib/other.pch", world.compiler.display()))
                .ok()
        }
        (_, 0) => {}
        (_, 1) => _ = world.run("g++ -x c++-header other.h -o last/first.h.gch").ok(),
        _ => {
            _ = world
                .run("sh -c 'mkdir last/first.h.gch; g++ -x c++-header other.h -o last/first.h.gch/c++'")
                .ok()
        }
    }
}

fn flags(world: &mut World, random: &mut Rng) {
    const COMMON: &[&str] = &[
        "-O1",
        "-O2 -MD",
        "-O2 -MMD -w",
        "-O1 -Wall -MD",
        "-Wall -MMD -MP -MF out/deps -MT target",
        "-g -Wall",
        "-g -MD -ffile-prefix-map=ROOT=.",
        "-g -fdebug-prefix-map=ROOT/..=.",
        "-Wall -Werror -pipe",
        "-Wall -fdiagnostics-color=always",
        "-Winvalid-pch -MD",
        "-DDATED -march=native",
        "--coverage -frandom-seed=1",
        "-fprofile-generate -frandom-seed=1",
        "-flto -frandom-seed=1",
        "-g -gsplit-dwarf",
        "-fstack-usage",
        "-S",
        "-Wp,-MD,out/deps",
    ];
    let own: &[&str] = match world.family {
        Family::Gcc => {
            &["-save-temps=obj", "-Wa,-al=out/listing -pipe", "-frecord-gcc-switches", "-fdump-tree-original"]
        }
        Family::Clang => &[
            "-g -grecord-command-line",
            "--config=./lib/clang.cfg",
            "-include-pch lib/other.pch -w",
            "-fprofile-instr-generate -fcoverage-mapping",
            "-x hip -nogpuinc -nogpulib --offload-arch=gfx90a -cuid=unit -Wall",
            "-x hip -nogpuinc -nogpulib --offload-arch=gfx90a,gfx1030 -cuid=unit -O2 -Wall -MD",
        ],
        Family::Nvcc => &[
            "-x cu -arch=sm_80 -MD",
            "-x cu -arch=sm_80 -MMD -Xcompiler -Wall",
            "-x cu -arch=sm_80 -rdc=true -lineinfo",
            "-x cu -arch=sm_80 -Xcompiler -Wall,-Werror,-pipe",
            "-x cu -arch=sm_80 -Xcompiler -fstack-usage",
            "-x cu -arch=sm_80 -g -Xcompiler -Wall -ccbin clang++-19",
            "-x cu -arch=sm_80 -Xptxas -O1,-warn-spills",
            "-arch=sm_80 -MMD -Xcompiler -Wall",
            "-arch=sm_80 -Xcompiler --coverage,-frandom-seed=1",
        ],
    };
    let shared = if world.family == Family::Nvcc { &[] } else { COMMON };
    world.flags = pick(random, &[shared, own].concat());
    if world.family == Family::Clang {
        world.compiler =
            llvm(if world.flags.contains("hip") { 19 } else { pick(random, &[19, 22]) }, "clang++");
    }
}
