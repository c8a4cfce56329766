//! fatcc's decisions against stock clang's, over generated command lines. Where the manual lists a
//! difference, the test works out what fatcc must do instead, and holds it to that.

use std::collections::{BTreeMap, BTreeSet};

use crate::space::Space;

const LINES: usize = 300;

#[derive(Debug, Default, PartialEq)]
struct Decisions {
    accepted: bool,
    ptxas: BTreeSet<Vec<String>>,
    outputs: BTreeSet<String>,
    entries: Vec<String>,
}

fn decisions(script: &str, accepted: bool) -> Decisions {
    let mut found = Decisions { accepted, ..Decisions::default() };
    let is_temporary = |word: &str| word.contains("/.tmp/");
    for words in script.lines().filter(|line| accepted && line.starts_with(' ')).filter_map(shlex::split) {
        let program = words[0].rsplit('/').next().unwrap();
        let after = |flag: &str| words.iter().position(|word| word == flag).map(|at| words[at + 1].clone());
        let joined = |prefix: &'static str| words.iter().filter_map(move |word| word.strip_prefix(prefix));
        if program == "ptxas" {
            let output = after("--output-file");
            found.ptxas.insert(
                words[1..]
                    .iter()
                    .filter(|word| !is_temporary(word) && Some(*word) != output.as_ref())
                    .cloned()
                    .collect(),
            );
        }
        let lists = joined("-targets=").map(str::to_owned).chain(
            joined("{\"bundle\":{\"ids\":[").map(|ids| ids.split(']').next().unwrap().replace('"', "")),
        );
        let ids: Vec<String> =
            lists.flat_map(|list| list.split(',').map(str::to_owned).collect::<Vec<_>>()).collect();
        // clang 19 leaves the empty environment out of some of its arguments, and its bundler puts it back.
        found.entries.extend(
            ids.iter().filter(|id| !id.starts_with("host")).map(|id| id.replace("amdhsa--", "amdhsa-")),
        );
        let written = [
            after("-o"),
            after("--output-file"),
            after("--create"),
            joined("-output=").next().map(Into::into),
            (program == "cp").then(|| words[3].clone()),
        ];
        found.outputs.extend(written.into_iter().flatten().filter(|name| !is_temporary(name) && name != "-"));
    }
    found
}

const DEVICE: &str = "--cuda-device-only";
const HOST: &str = "--cuda-host-only";
const BUNDLED: &str = "--gpu-bundle-output";
const APART: &str = "--no-gpu-bundle-output";

#[derive(Clone, Copy)]
struct Line<'a> {
    is_hip: bool,
    targets: [&'a str; 2],
    flags: &'a str,
    stage: &'a str,
    sides: &'a str,
    bundle: &'a str,
    output: Option<&'a str>,
}

impl<'a> Line<'a> {
    fn generate(random: &mut fastrand::Rng, is_hip: bool, flags: &'a mut String) -> Self {
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        #[rustfmt::skip]
        let (targets, dropped) = match is_hip {
            true => (["gfx90a", "gfx90a:xnack+", "gfx90a:xnack-", "gfx90a:xnack+:sramecc+", "gfx906:sramecc-",
                      "gfx1030", "gfx1030", "fiji", "gfx1030:xnack+", "gfx99"], "--offload-arch=gfx908 --no-offload-arch=gfx908"),
            false => (["sm_70", "sm_80", "sm_80", "sm_86", "sm_90", "sm_90a", "sm_100", "sm_35", "sm_81", "gfx90a"],
                      "--offload-arch=sm_75 --no-offload-arch=sm_75"),
        };
        *flags = [
            pick(&["", "", "", dropped]),
            pick(&["", "-O0", "-O1", "-O2", "-O3", "-Os", "-Oz", "-Og", "-O", "-O3 -O1"]),
            pick(&[
                "",
                "",
                "-g",
                "-g -g0",
                "-gline-tables-only",
                "-gline-directives-only",
                "-ggdb",
                "-gdwarf-4",
            ]),
            pick(&["", "", "", "--cuda-noopt-device-debug"]),
            pick(&["", "", "", "-Xcuda-ptxas -O2", "-Xcuda-ptxas --maxrregcount=32", "-Xarch_device -g0"]),
            pick(&["", "", "-fgpu-rdc"]),
        ]
        .join(" ");
        Self {
            is_hip,
            targets: [pick(&targets), pick(&targets)],
            flags,
            stage: pick(&["-c", "-c", "-c", "-S", "-E", "-S -emit-llvm", "-c -emit-llvm"]),
            sides: pick(&["", "", DEVICE, DEVICE, HOST]),
            bundle: pick(&["", "", "", BUNDLED, APART]),
            output: Some(pick(&["", "", "out"])).filter(|name| !name.is_empty()),
        }
    }

    fn text(self) -> String {
        let Self { targets: [first, second], flags, stage, sides, bundle, .. } = self;
        let language = if self.is_hip { "hip" } else { "cuda" };
        let output = self.output.map(|name| format!("-o {name}")).unwrap_or_default();
        format!(
            "-### -x {language} --offload-arch={first} --offload-arch={second} {flags} {stage} {sides} {bundle} {output} k.cu"
        )
    }

    /// Whether its targets are one processor, with a feature that only one of them names.
    fn is_ambiguous(self) -> bool {
        let [first, second] = self.targets.map(|id| id.replace(['+', '-'], ""));
        first.split(':').next() == second.split(':').next() && first != second
    }
}

enum Expected {
    Decisions(Decisions),
    /// With these words in the message.
    Refusal(&'static str),
}

/// What fatcc must do, from what `clang` does with this line and with related ones. Where that is a
/// deliberate difference, the row of the manual comes with it.
fn expected(line: Line<'_>, clang: &dyn Fn(Line<'_>) -> Decisions) -> (Option<&'static str>, Expected) {
    let refusal = |row, words| (Some(row), Expected::Refusal(words));
    let is_known = |target: &&str| !["sm_81", "gfx99", "gfx1030:xnack+"].contains(target);
    if !line.targets.iter().all(is_known) {
        return (None, Expected::Decisions(clang(line)));
    } else if !line.is_hip && line.targets.contains(&"gfx90a") {
        return refusal("The other vendor's targets", "gfx90a is an AMD target");
    } else if line.is_ambiguous() {
        return refusal("Ambiguous target IDs", "cannot be built together");
    } else if line.targets.contains(&"sm_35") {
        return match line.sides {
            HOST => refusal("Targets of a host-only compile", "sm_35 needs CUDA 11.8"),
            _ => (None, Expected::Decisions(clang(line))),
        };
    }

    let (row, decisions) = match other_files(line, clang) {
        Some((row, decisions)) => (Some(row), decisions),
        None => (None, clang(line)),
    };
    let debugs_and_optimises =
        |words: &Vec<String>| ["-g", "-O2"].iter().all(|flag| words.iter().any(|word| word == flag));
    match row {
        _ if decisions.ptxas.iter().any(debugs_and_optimises) => {
            refusal("Full debugging with an optimising ptxas", "ptxas cannot do both")
        }
        Some(row) if !decisions.accepted => refusal(row, "-o can name only one"),
        _ => (row, Expected::Decisions(decisions)),
    }
}

/// The decisions for a line from which fatcc writes other files than clang.
fn other_files(line: Line<'_>, clang: &dyn Fn(Line<'_>) -> Decisions) -> Option<(&'static str, Decisions)> {
    let is_early = line.stage != "-c";
    let alone = |sides| clang(Line { sides, bundle: APART, output: None, ..line });
    let named = |default: BTreeSet<String>| line.output.map_or(default, |name| [name.to_owned()].into());
    let ptxas = || clang(Line { stage: "-c", bundle: APART, output: None, ..line }).ptxas;
    let entries =
        || BTreeSet::from(line.targets).iter().map(|sm| format!("cuda-nvptx64-nvidia-cuda--{sm}")).collect();
    let accepted = Decisions { accepted: true, ..Decisions::default() };

    Some(match (line.sides, line.bundle) {
        ("", APART) if is_early || (line.is_hip && line.flags.contains("-fgpu-rdc")) => {
            let outputs = &alone(HOST).outputs | &alone(DEVICE).outputs;
            let decisions = Decisions { accepted: line.output.is_none(), outputs, ..accepted };
            ("`--no-gpu-bundle-output` with the host", decisions)
        }
        _ if line.is_hip => return None,
        ("", "") if line.stage == "-E" => {
            ("CUDA before an object", Decisions { outputs: named([].into()), entries: entries(), ..accepted })
        }
        ("", "") if is_early => (
            "CUDA before an object",
            Decisions { outputs: named(alone(HOST).outputs), ptxas: ptxas(), ..accepted },
        ),
        ("", BUNDLED) if is_early => {
            let decisions = Decisions { outputs: named(alone(HOST).outputs), entries: entries(), ..accepted };
            ("`--gpu-bundle-output` in CUDA", decisions)
        }
        (DEVICE, BUNDLED) if is_early => {
            let bundle = alone(HOST)
                .outputs
                .iter()
                .map(|name| name.replace("k.", "k-cuda-nvptx64-nvidia-cuda."))
                .collect();
            (
                "`--gpu-bundle-output` in CUDA",
                Decisions { outputs: named(bundle), entries: entries(), ..accepted },
            )
        }
        (DEVICE, BUNDLED) => {
            let outputs = named(["k.cu-cuda-nvptx64-nvidia-cuda.fatbin".to_owned()].into());
            ("`--gpu-bundle-output` in CUDA", Decisions { outputs, ptxas: ptxas(), ..accepted })
        }
        _ => return None,
    })
}

#[test]
fn every_difference_from_clang_is_in_the_manual() {
    let manual = include_str!("../../../../docs/differences.md");
    let spaces = [(22, Space::new().with_clang(22)), (19, Space::new().with_clang(19))];
    let (mut random, mut flags) = (fastrand::Rng::with_seed(1), String::new());
    let (mut wrong, mut alike, mut rows) = (Vec::new(), 0, BTreeMap::<&str, usize>::new());
    for number in 0..LINES {
        let (major, space) = &spaces[number % 2];
        let clang = |line: Line<'_>| {
            let ran = space.clang(*major, &line.text());
            decisions(&ran.stderr, ran.code == Some(0) && !ran.stderr.contains("error:"))
        };
        let line = Line::generate(&mut random, *major == 19, &mut flags);
        let (ran, (row, expected)) = (space.fatcc(&line.text()), expected(line, &clang));
        let ours = decisions(&ran.stderr, ran.code == Some(0));
        match expected {
            Expected::Decisions(expected) if ours == expected => {}
            Expected::Refusal(words) if !ours.accepted && ran.stderr.contains(words) => {}
            Expected::Decisions(expected) => {
                wrong.push(format!("{}\n  fatcc:    {ours:?}\n  expected: {expected:?}", line.text()))
            }
            Expected::Refusal(words) => {
                wrong.push(format!("{}\n  is not refused with '{words}':\n{}", line.text(), ran.stderr))
            }
        }
        match row {
            Some(row) => *rows.entry(row).or_default() += 1,
            None => alike += usize::from(ours.accepted),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(alike > LINES / 4, "only {alike} lines were accepted and alike");
    assert_eq!(rows.len(), 7, "a difference was never tried: {rows:?}");
    for row in rows.keys() {
        assert!(manual.contains(&format!("| {row} |")), "the manual lacks '{row}'");
    }
}
