//! fatcc's decisions against stock clang's, over generated command lines. Each difference must be one
//! that the manual lists.

use std::collections::BTreeSet;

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

fn generate(random: &mut fastrand::Rng, hip: bool) -> String {
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let targets: &[&str] = match hip {
        true => &[
            "gfx90a",
            "gfx90a:xnack+",
            "gfx90a:xnack-",
            "gfx90a:xnack+:sramecc+",
            "gfx906:sramecc-",
            "gfx1030",
            "gfx1030",
            "fiji",
            "gfx1030:xnack+",
            "gfx99",
        ],
        false => {
            &["sm_70", "sm_80", "sm_80", "sm_86", "sm_90", "sm_90a", "sm_100", "sm_35", "sm_81", "gfx90a"]
        }
    };
    let words = [
        if hip { "-x hip" } else { "-x cuda" },
        &format!("--offload-arch={} --offload-arch={}", pick(targets), pick(targets)),
        pick(&[
            "",
            "",
            "",
            if hip {
                "--offload-arch=gfx908 --no-offload-arch=gfx908"
            } else {
                "--offload-arch=sm_75 --no-offload-arch=sm_75"
            },
        ]),
        pick(&["", "-O0", "-O1", "-O2", "-O3", "-Os", "-Oz", "-Og", "-O", "-O3 -O1"]),
        pick(&["", "", "-g", "-g -g0", "-gline-tables-only", "-gline-directives-only", "-ggdb", "-gdwarf-4"]),
        pick(&["", "", "", "--cuda-noopt-device-debug"]),
        pick(&["", "", "", "-Xcuda-ptxas -O2", "-Xcuda-ptxas --maxrregcount=32", "-Xarch_device -g0"]),
        pick(&["-c", "-c", "-c", "-S", "-E", "-S -emit-llvm", "-c -emit-llvm"]),
        pick(&["", "", "--cuda-device-only", "--cuda-device-only", "--cuda-host-only"]),
        pick(&["", "", "", "--gpu-bundle-output", "--no-gpu-bundle-output"]),
        pick(&["", "", "-fgpu-rdc"]),
        pick(&["", "", "-o out"]),
    ];
    words.join(" ") + " k.cu"
}

/// The entry of the manual's list that allows a difference.
fn excuse(line: &str, refusal: &str, ours: &Decisions, clangs: &Decisions) -> Option<&'static str> {
    let has = |flag: &str| line.contains(flag);
    let (cuda, early) = (has("-x cuda"), has("-S") || has("-E") || has("-emit-llvm"));
    let whole = !(has("--cuda-device-only") || has("--cuda-host-only"));
    let same_ptxas = ours.ptxas == clangs.ptxas;
    Some(match () {
        () if refusal.contains("ptxas cannot do both") => "Full debugging with an optimising ptxas",
        () if refusal.contains("cannot be built together") => "Ambiguous target IDs",
        () if refusal.contains("is an AMD target") => "The other vendor's targets",
        () if has("--cuda-host-only") && refusal.contains("needs CUDA") => "Targets of a host-only compile",
        () if cuda && whole && early => "CUDA before an object",
        () if cuda && has("--gpu-bundle-output") && (early || same_ptxas) => "`--gpu-bundle-output` in CUDA",
        () if whole && has("--no-gpu-bundle-output") && (early || has("-fgpu-rdc")) && same_ptxas => {
            "`--no-gpu-bundle-output` with the host"
        }
        () => return None,
    })
}

#[test]
fn every_difference_from_clang_is_in_the_manual() {
    let manual = include_str!("../../../../docs/differences.md");
    let spaces = [(22, Space::new().with_clang(22)), (19, Space::new().with_clang(19))];
    let mut random = fastrand::Rng::with_seed(1);
    let (mut unexplained, mut alike) = (Vec::new(), 0);
    for number in 0..LINES {
        let (major, space) = &spaces[number % 2];
        let line = generate(&mut random, *major == 19);
        let (ours, clangs) =
            (space.fatcc(&format!("-### {line}")), space.clang(*major, &format!("-### {line}")));
        let (refusal, clang_accepts) =
            (if ours.code == Some(0) { "" } else { &ours.stderr }, !clangs.stderr.contains("error:"));
        let (ours, clangs) =
            (decisions(&ours.stderr, ours.code == Some(0)), decisions(&clangs.stderr, clang_accepts));
        match excuse(&line, refusal, &ours, &clangs) {
            _ if ours == clangs => alike += usize::from(ours.accepted),
            Some(entry) => assert!(manual.contains(&format!("| {entry} |")), "the manual lacks '{entry}'"),
            None => unexplained.push(format!("{line}\n  {refusal}\n  fatcc: {ours:?}\n  clang: {clangs:?}")),
        }
    }
    assert!(unexplained.is_empty(), "{}", unexplained.join("\n"));
    assert!(alike > LINES / 4, "only {alike} lines were accepted and alike");
}
