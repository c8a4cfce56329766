//! What a kernel's PTX says of rounding, flushing, approximation and memory order, whatever its schedule.

use std::collections::{BTreeMap, BTreeSet};

use super::pair::Pair;

pub type Traits = BTreeSet<String>;

/// The kernels `k0`, `k1` and so on of `file` that have other traits than under nvcc, with the difference.
pub fn differences(pair: &Pair, file: &str, flags: &str) -> BTreeMap<usize, String> {
    let [theirs, ours] = pair.both(|compiler| {
        pair.space.run(&format!("{compiler} {flags} -w -ptx {file} -o out.ptx")).ok();
        kernels(&pair.space.text("out.ptx"))
    });
    assert!(!theirs.is_empty() && theirs.keys().eq(ours.keys()));
    let differing = theirs.iter().filter(|(number, traits)| ours[number] != **traits);
    differing
        .map(|(number, traits)| {
            let (lost, gained) = (traits - &ours[number], &ours[number] - traits);
            (*number, format!("lacks {lost:?}, has {gained:?}"))
        })
        .collect()
}

fn kernels(ptx: &str) -> BTreeMap<usize, Traits> {
    let mut bodies: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut current = None;
    for line in ptx.lines().map(|line| line.split("//").next().unwrap()) {
        if line.contains(".entry ") || line.contains(".func ") {
            let name = line.trim_end().trim_end_matches(['(', ')']).rsplit(' ').next();
            current = name.filter(|_| !line.contains(".extern"));
        } else if let Some(name) = current {
            bodies.entry(name).or_default().push(line);
        }
    }
    let bodies = bodies.into_iter().map(|(name, lines)| (name, lines.join("\n"))).collect::<BTreeMap<_, _>>();
    let numbered = bodies.keys().filter_map(|name| Some((name.strip_prefix('k')?.parse().ok()?, *name)));
    numbered.map(|(number, name)| (number, traits(&bodies, name))).collect()
}

/// Those of a function and of all that it calls.
fn traits(bodies: &BTreeMap<&str, String>, name: &str) -> Traits {
    let Some(body) = bodies.get(name) else { return [format!("calls {name}")].into() };
    let mut found = Traits::new();
    for statement in body.split([';', '{', '}']) {
        let words = statement.split(|character: char| character.is_whitespace() || ",()".contains(character));
        let mut words =
            words.filter(|word| !word.is_empty() && !word.starts_with('@') && !word.ends_with(':'));
        match words.next() {
            Some("call" | "call.uni") => {
                found.extend(traits(bodies, words.find(|word| !word.starts_with("retval")).unwrap()))
            }
            Some(opcode) => found.extend(of_opcode(opcode)),
            None => {}
        }
        found.extend(words.filter(|word| word.starts_with("%clock")).map(String::from));
    }
    found
}

fn of_opcode(opcode: &str) -> Option<String> {
    let parts: Vec<&str> = opcode.split('.').collect();
    let has = |names: &[&str]| parts.iter().any(|part| names.contains(part));
    let is_type = |part: &str| part.starts_with(['b', 's', 'u', 'f', 'v']) && part[1..].parse::<u8>().is_ok();
    let without = |dropped: &dyn Fn(&str) -> bool| {
        let mut kept: Vec<&str> = parts.iter().copied().filter(|part| !dropped(part)).collect();
        kept[1..].sort_unstable();
        kept.join(".")
    };
    let is_float = has(&["f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64"]);
    match parts[0] {
        // A denormal rounds to zero, flushed or not.
        "cvt" if has(&["rni", "rzi"]) => Some(opcode.replace(".ftz", "")),
        "sqrt" | "rsqrt" | "div" | "rcp" | "ex2" | "lg2" | "sin" | "cos" | "tanh" | "cvt" if is_float => {
            Some(opcode.to_owned())
        }
        "add" | "sub" | "mul" | "fma" if is_float => {
            // Compilers trade these for one another where that is exact, so only their modes count.
            let modes = parts[1..].iter().filter(|part| **part != "rn");
            Some(modes.fold("arithmetic".to_owned(), |text, part| format!("{text}.{part}")))
        }
        // Only a comparison cares for the sign.
        "atom" | "redux" if has(&["min", "max"]) || is_float => {
            Some(without(&|part| ["global", "relaxed", "gpu"].contains(&part)))
        }
        "atom" | "redux" => {
            Some(without(&|part| ["global", "relaxed", "gpu"].contains(&part) || is_type(part)))
        }
        "ld" | "st" if has(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"]) => Some(without(&is_type)),
        "fence" | "membar" | "barrier" | "shfl" | "vote" | "match" | "nanosleep" | "mapa" | "dp2a"
        | "dp4a" => Some(without(&is_type)),
        _ => None,
    }
}
