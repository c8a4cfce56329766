//! Generated programs, each compiled plainly and with a preamble. Nothing may differ.
//!
//! `FATCC_GENERATED_PROGRAMS` and `FATCC_GENERATED_SEED` choose a longer or another run.

mod constructs;
mod program;

use std::fs;

use fastrand::Rng;

use crate::preambles::ballast;
use crate::space::{Space, setting};
use program::{Composer, Items};

/// How many sources share each header.
const SOURCES: u64 = 4;

#[derive(Clone)]
struct Program {
    clang: u32,
    flags: String,
    /// The folder of the header.
    folder: &'static str,
    header: Items,
    source: Items,
}

#[derive(PartialEq)]
struct Seen {
    status: Option<i32>,
    messages: String,
    object: Option<Vec<u8>>,
    depfile: Option<Vec<u8>>,
}

impl Program {
    fn write(&self, space: &Space) {
        let header = format!("{}/shared.h", self.folder);
        let text = format!("{}{}\n{}", constructs::PRELUDE, self.header.join("\n"), ballast());
        if fs::read_to_string(space.path(&header)).ok().as_ref() != Some(&text) {
            space.write(&header, text);
        }
        space.write("k.cu", format!("#include \"shared.h\"\n{}\n", self.source.join("\n")));
        space.write("sibling.cu", "#include \"shared.h\"\n");
    }

    fn compile(&self, space: &Space, cache: &str) -> Seen {
        let (clang, flags) = (self.clang, self.flags.replace("ROOT", &space.root()));
        let variables = format!("FATCC_CACHE={cache} FATCC_CLANG=clang++-{clang} MAKELEVEL=1");
        // One job at a time, so that the same pass is the first to fail.
        let ran = space.run(&format!("env {variables} fatcc --offload-jobs=1 {flags} -c k.cu"));
        let take = |name: &str| {
            fs::read(space.path(name)).ok().inspect(|_| fs::remove_file(space.path(name)).unwrap())
        };
        Seen { status: ran.code, messages: ran.stderr, object: take("k.o"), depfile: take("k.d") }
    }

    /// Whether it compiles, or else what differs with a preamble.
    fn compare(&self, space: &Space) -> Result<bool, &'static str> {
        self.write(space);
        let (plain, ours) = (self.compile(space, "off"), self.compile(space, "on"));
        match () {
            () if plain == ours => Ok(plain.status == Some(0)),
            () if plain.status != ours.status => Err("exit status"),
            () if plain.object != ours.object => Err("object"),
            () if plain.messages != ours.messages => Err("messages"),
            () => Err("depfile"),
        }
    }

    /// The program without each item that the difference can do without.
    fn reduced(mut self, difference: &str) -> Self {
        for in_header in [false, true, false] {
            let items = |program: &mut Self| {
                std::mem::take(if in_header { &mut program.header } else { &mut program.source })
            };
            for index in (0..items(&mut self.clone()).len()).rev() {
                let mut smaller = self.clone();
                if in_header { &mut smaller.header } else { &mut smaller.source }.remove(index);
                if smaller.compare(&Space::new()) == Err(difference) {
                    self = smaller;
                }
            }
        }
        self
    }
}

fn settings(random: &mut Rng) -> (u32, String, &'static str) {
    let (clang, target) = [
        (19, "-x hip -nogpulib --offload-arch=gfx90a"),
        (19, "-nogpulib --offload-arch=sm_80"),
        (22, "-nogpulib --offload-arch=sm_80"),
        (22, "-x hip -nogpulib --offload-arch=gfx90a"),
    ][random.usize(..4)];
    let (folder, search) =
        [(".", ""), ("include", "-IROOT/include -I."), ("system", "-isystem system -I.")][random.usize(..3)];
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let flags = [
        pick(&["-O0", "-O2", "-O2"]),
        pick(&["", "", "-g", "-gline-tables-only"]),
        pick(&["", "", "-fgpu-rdc"]),
        pick(&["", "", "-Wall", "-Wall -Werror"]),
        pick(&["-std=c++17", "-std=c++20"]),
        pick(&["-MD", "-MMD"]),
        pick(&["", "-fPIC"]),
    ];
    (clang, format!("{target} -nogpuinc {search} {}", flags.join(" ")), folder)
}

#[test]
fn a_preamble_changes_nothing() {
    let (programs, first) = (setting("FATCC_GENERATED_PROGRAMS", 80), setting("FATCC_GENERATED_SEED", 1));
    let (mut compiled, mut passes_with_preamble, mut differences) = (0, 0, 0);
    for seed in first..first + programs / SOURCES {
        let (mut random, space) = (Rng::with_seed(seed), Space::new());
        let (clang, flags, folder) = settings(&mut random);
        let mut declared = Composer::default();
        let count = random.usize(2..8);
        let header = declared.items(&mut random, count);
        for _ in 0..SOURCES {
            let (mut composer, count) = (declared.clone(), random.usize(..8));
            let source = [composer.items(&mut random, count), composer.ending(&mut random)].concat();
            let program = Program { clang, flags: flags.clone(), folder, header: header.clone(), source };
            match program.compare(&space) {
                Ok(compiles) => compiled += u64::from(compiles),
                Err(difference) => {
                    differences += 1;
                    let Program { header, source, .. } = program.reduced(difference);
                    let (header, source) = (header.join("\n"), source.join("\n"));
                    println!(
                        "seed {seed}: another {difference}, clang {clang} {flags}\n// header\n{header}\n// source\n{source}\n"
                    );
                    break;
                }
            }
        }
        passes_with_preamble += space.counter("preambles", "used");
    }
    println!(
        "{programs} programs: {compiled} compile, {passes_with_preamble} passes used a preamble, {differences} differ"
    );
    assert_eq!(differences, 0);
    assert!(
        compiled > programs / 2 && passes_with_preamble > programs / 2,
        "the run should try preambles in earnest"
    );
}
