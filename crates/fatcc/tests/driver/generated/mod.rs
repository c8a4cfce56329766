//! Generated programs, each compiled plainly and with a preamble. Nothing may differ.
//!
//! `FATCC_GENERATED_PROGRAMS` and `FATCC_GENERATED_SEED` choose a longer or another run. `FATCC_GENERATED_ASPECT=object`
//! passes over the other kinds of difference, for a build of fatcc that has many.

mod constructs;
mod libraries;
mod program;

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use program::{Composer, Items};

use crate::preambles::ballast;
use crate::space::{Space, setting};

/// Which headers the preambles hold.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// The real ones of the toolkit and the standard library, as by default.
    Toolchain,
    /// The generated one.
    Project,
}

#[derive(Clone)]
struct Program {
    reach: Reach,
    /// The system's headers that it and its sibling begin with.
    top: String,
    clang: u32,
    flags: String,
    /// The folder of the header.
    folder: &'static str,
    /// What the source includes before the header, which includes it too. Its sibling has only the header.
    opening: &'static str,
    header: Items,
    source: Items,
}

struct Seen {
    status: Option<i32>,
    messages: String,
    object: Option<Vec<u8>>,
    depfile: Option<Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Same {
    Object,
    Failure,
    /// The object is that of another plain compile.
    InAnotherOrder,
}

impl Program {
    fn write(&self, space: &Space) {
        let header = format!("{}/shared.h", self.folder);
        let text = format!("{}{}\n{}", constructs::PRELUDE, self.header.join("\n"), ballast());
        if fs::read_to_string(space.path(&header)).ok().as_ref() != Some(&text) {
            space.write(&header, text);
        }
        let Self { top, opening, .. } = self;
        if self.reach == Reach::Toolchain {
            space.write("bare.h", "");
        }
        space.write("k.cu", format!("{top}{opening}#include \"shared.h\"\n{}\n", self.source.join("\n")));
        space.write("sibling.cu", format!("{top}#include \"shared.h\"\n"));
    }

    fn compile(&self, space: &Space, cache: &str) -> Seen {
        let (clang, flags) = (self.clang, self.flags.replace("ROOT", &space.root()));
        let mode = if self.reach == Reach::Project { "project" } else { "on" };
        let variables =
            format!("FATCC_CACHE={cache} FATCC_CLANG=clang++-{clang} FATCC_PREAMBLE={mode} MAKELEVEL=1");
        let ran = space.run(&format!("env {variables} fatcc {flags} -c k.cu"));
        let take = |name: &str| {
            fs::read(space.path(name)).ok().inspect(|_| fs::remove_file(space.path(name)).unwrap())
        };
        Seen { status: ran.code, messages: ran.stderr, object: take("k.o"), depfile: take("k.d") }
    }

    /// The error says what differs with a preamble.
    fn compare(&self, space: &Space) -> Result<Same, &'static str> {
        self.write(space);
        let (plain, ours) = (self.compile(space, "off"), self.compile(space, "on"));
        // Which pass of a faulty source is the first to fail, and so is heard, is a matter of timing.
        let compiles = plain.status == Some(0);
        let is_reordered =
            compiles && plain.object != ours.object && self.sometimes_gives(space, &plain, &ours);
        let differences = [
            ("exit status", plain.status != ours.status),
            ("object", plain.object != ours.object && !is_reordered),
            ("message", compiles && plain.messages != ours.messages),
            ("depfile", plain.depfile != ours.depfile),
        ];
        let aspect = std::env::var("FATCC_GENERATED_ASPECT").unwrap_or_default();
        let same = match compiles {
            true if is_reordered => Same::InAnotherOrder,
            true => Same::Object,
            false => Same::Failure,
        };
        differences
            .into_iter()
            .find(|(what, differs)| *differs && what.contains(&aspect))
            .map_or(Ok(same), |(what, _)| Err(what))
    }

    /// clang orders the device variables that host code uses by their addresses. That excuses an object only if a plain
    /// compile gives the very same.
    fn sometimes_gives(&self, space: &Space, plain: &Seen, ours: &Seen) -> bool {
        let mut varies = false;
        for tries in 0..300 {
            let again = self.compile(space, "off").object;
            varies |= again != plain.object;
            if again == ours.object || (tries == 30 && !varies) {
                return again == ours.object;
            }
        }
        false
    }

    fn report(&self) -> String {
        let Self { clang, flags, top, opening, header, source, .. } = self;
        let space = Space::new();
        self.write(&space);
        let [plain, ours] = ["off", "on"].map(|cache| self.compile(&space, cache).messages);
        let (header, source) = (header.join("\n"), source.join("\n"));
        format!(
            "clang {clang} {flags}\n// header\n{header}\n// source\n{top}{opening}{source}\n// plain\n{plain}// with a preamble\n{ours}"
        )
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

fn settings(random: &mut Rng, reach: Reach) -> (u32, String, &'static str) {
    let (clang, target) = [
        (19, "-x hip -nogpulib --offload-arch=gfx90a"),
        (19, "--offload-arch=sm_80"),
        (22, "--offload-arch=sm_80"),
        (22, "-x hip -nogpulib --offload-arch=gfx90a"),
        // Debian's ROCm has headers for clang 19.
    ][random.usize(..if reach == Reach::Project { 4 } else { 3 })];
    let target = match reach {
        Reach::Project => format!("{target} -nogpuinc"),
        Reach::Toolchain => target.replace(" -nogpulib", ""),
    };
    let (folder, search) =
        [(".", ""), ("include", "-IROOT/include -I."), ("system", "-isystem system -I.")][random.usize(..3)];
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    // Under ROCm's headers these have no preamble on the device, and real headers are too slow to waste on -Werror.
    let is_real_hip = reach == Reach::Toolchain && target.contains("hip");
    let werror = if reach == Reach::Project || pick(&["", "", "", "yes"]) == "yes" {
        "-Wall -Werror"
    } else {
        "-Wall"
    };
    let flags = [
        pick(&[if is_real_hip { "-O1" } else { "-O0" }, "-O2", "-O2"]),
        pick(&["", "", "-g", "-gline-tables-only"]),
        pick(&["", "", if is_real_hip { "" } else { "-fgpu-rdc" }]),
        pick(&["", "", "-Wall", werror]),
        pick(&["-std=c++17", "-std=c++20"]),
        pick(&["-MD", "-MMD"]),
        pick(&["", "-fPIC"]),
    ];
    (clang, format!("{target} {search} {}", flags.join(" ")), folder)
}

#[test]
fn a_preamble_of_the_projects_headers_changes_nothing() {
    run(Reach::Project, setting("FATCC_GENERATED_PROGRAMS", 80), 4);
}

#[test]
fn a_preamble_of_the_toolchains_headers_changes_nothing() {
    run(Reach::Toolchain, setting("FATCC_GENERATED_PROGRAMS", 5), 5);
}

/// Each header is shared by this many `sources`. It goes on past `programs` until enough have compiled with a preamble.
fn run(reach: Reach, programs: u64, sources: u64) {
    let first = setting("FATCC_GENERATED_SEED", 41);
    let (mut same, mut differences) = (BTreeMap::<Same, u64>::new(), 0);
    let mut counts = BTreeMap::<String, u64>::new();
    let (mut tried, mut with_preamble) = (0, 0);
    for seed in first.. {
        if tried >= programs && (differences > 0 || with_preamble > programs / 3) {
            break;
        }
        assert!(
            tried < 5 * programs + 200,
            "only {with_preamble} of {tried} programs have had a preamble: {counts:#?}"
        );
        let (mut random, space) = (Rng::with_seed(seed), Space::new());
        let (clang, flags, folder) = settings(&mut random, reach);
        let libraries = if reach == Reach::Toolchain {
            libraries::choose(&mut random, flags.contains("hip"))
        } else {
            Vec::new()
        };
        let top = String::from_iter(libraries.iter().map(|(header, _)| format!("#include <{header}>\n")));
        let mut declared = Composer::new(&mut random);
        let count = random.usize(1..7);
        let header = declared.items(&mut random, count);
        for _ in 0..sources {
            let (mut composer, count) = (declared.clone(), random.usize(..8));
            let mut source = [composer.items(&mut random, count), composer.ending(&mut random)].concat();
            source.extend(libraries::uses(&mut random, &libraries));
            let opening = if random.usize(..4) == 0 { "#include \"bare.h\"\n" } else { "" };
            let program = Program {
                reach,
                top: top.clone(),
                clang,
                flags: flags.clone(),
                folder,
                opening,
                header: header.clone(),
                source,
            };
            let used_before = space.counter("preambles", "used");
            let result = program.compare(&space);
            tried += 1;
            with_preamble +=
                u64::from(result == Ok(Same::Object) && space.counter("preambles", "used") > used_before);
            match result {
                Ok(kind) => *same.entry(kind).or_default() += 1,
                Err(difference) => {
                    differences += 1;
                    println!("seed {seed}: another {difference}\n{}", program.reduced(difference).report());
                    break;
                }
            }
        }
        let stats: serde_json::Value =
            serde_json::from_str(&space.fatcc("cache stats --json").ok().stdout).unwrap();
        println!("seed {seed}: clang {clang} {flags}: {}", stats["preambles"]);
        for (name, count) in stats["preambles"].as_object().into_iter().flatten() {
            *counts.entry(name.clone()).or_default() += count.as_u64().unwrap();
        }
    }
    println!(
        "{tried} programs, {with_preamble} of them compiled with a preamble: {differences} differ. The same: {same:?}. Preambles, by pass: {counts:#?}"
    );
    assert_eq!(differences, 0);
}
