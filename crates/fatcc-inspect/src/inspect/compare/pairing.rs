//! Pairing the kernels of two builds. The fields are those of the JSON.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use serde::Serialize;

use super::catalog::{Inventory, Kernels};
use crate::inspect::arguments::InspectArgs;
use crate::inspect::figures::{Figure, Figures};
use crate::names::{comparable, demangle, template_of};

#[derive(Default, Serialize)]
pub(super) struct Comparison {
    /// Whether nothing is lost, and no limit is exceeded.
    pub passes: bool,
    pub lost_targets: Vec<String>,
    pub gained_targets: Vec<String>,
    /// Those that both have.
    pub targets: Vec<TargetTotals>,
    /// Each list has the worst first.
    pub lost: Vec<KernelDiff>,
    pub gained: Vec<KernelDiff>,
    pub changed: Vec<KernelDiff>,
}

#[derive(Serialize)]
pub(super) struct TargetTotals {
    pub target: String,
    /// False if some of its code does not reveal its kernels, so that none can be said to be lost or gained.
    pub complete: bool,
    /// Whether its functions or data outside the kernels differ.
    pub rest_differs: bool,
    pub old: CodeTotals,
    pub new: CodeTotals,
}

#[derive(Serialize)]
pub(super) struct CodeTotals {
    pub kernels: usize,
    pub code_size: u64,
}

#[derive(Serialize)]
pub(super) struct KernelDiff {
    pub target: String,
    /// Mangled. Of a changed kernel, the new one.
    pub name: String,
    demangled: String,
    pub old: Option<Figures>,
    pub new: Option<Figures>,
    /// Whether both builds have it, with other instructions.
    pub code_differs: bool,
    /// The limits of `--fail-on` that it exceeds.
    pub exceeds: Vec<String>,
}

impl KernelDiff {
    pub(super) fn both(&self, figure: Figure) -> Option<(u64, u64)> {
        self.old?.get(figure).zip(self.new?.get(figure))
    }

    fn growth(&self, figure: Figure) -> i128 {
        self.both(figure).map_or(0, |(old, new)| i128::from(new) - i128::from(old))
    }
}

type Copies = Vec<(Figures, Rc<str>)>;

impl Comparison {
    pub(super) fn of(old: Inventory, mut new: Inventory, arguments: &InspectArgs) -> Self {
        let (mut comparison, mut keys) = (Self::default(), HashMap::new());
        for (target, old) in old {
            match new.remove(&target) {
                Some(new) => comparison.add_target(target, [old, new], &mut keys),
                None => comparison.lost_targets.push(target),
            }
        }
        comparison.gained_targets = new.into_keys().collect();

        let Self { lost, gained, changed, .. } = &mut comparison;
        for change in changed.iter_mut() {
            let exceeded = arguments.fail_on.iter().filter(|limit| {
                change.both(limit.figure).is_some_and(|(old, new)| limit.is_exceeded(old, new))
            });
            change.exceeds = exceeded.map(|limit| limit.text.clone()).collect();
        }
        changed.sort_by_key(|change| {
            let chosen = arguments.sort.map(|figure| change.growth(figure));
            Reverse((
                !change.exceeds.is_empty(),
                chosen,
                Figure::BY_HARM.map(|figure| change.growth(figure).max(0)),
                change.growth(Figure::Size),
            ))
        });
        lost.sort_by_key(|change| Reverse(change.old));
        gained.sort_by_key(|change| Reverse(change.new));
        for change in [lost, gained, changed].into_iter().flatten().filter(|_| arguments.json) {
            change.demangled = demangle(&change.name);
        }
        comparison.passes = comparison.lost_targets.is_empty()
            && comparison.lost.is_empty()
            && comparison.changed.iter().all(|change| change.exceeds.is_empty());
        comparison
    }

    /// `keys` remembers the comparable form of each name.
    fn add_target(&mut self, target: String, sides: [Kernels; 2], keys: &mut HashMap<Rc<str>, String>) {
        let [old, new] = sides.each_ref().map(|side| CodeTotals {
            kernels: side.copies.values().map(Vec::len).sum(),
            code_size: side
                .copies
                .values()
                .flatten()
                .filter_map(|figures| figures.code_size)
                .fold(0, u64::saturating_add),
        });
        let complete = !sides.iter().any(|side| side.is_partial);

        // Kernels pair by name if they can, and otherwise by what their names have in common.
        let mut groups: BTreeMap<(bool, String), [Copies; 2]> = BTreeMap::new();
        for (index, side) in sides.iter().enumerate() {
            for (name, copies) in &side.copies {
                let key = match sides[1 - index].copies.get(name) {
                    Some(others) if others == copies => continue,
                    Some(_) => (true, name.to_string()),
                    None => (false, keys.entry(Rc::clone(name)).or_insert_with(|| comparable(name)).clone()),
                };
                groups.entry(key).or_default()[index]
                    .extend(copies.iter().map(|figures| (*figures, Rc::clone(name))));
            }
        }
        for [old, new] in groups.into_values() {
            self.add_copies(&target, old, new, complete);
        }
        let rest_differs = sides[0].rest != sides[1].rest;
        self.targets.push(TargetTotals { target, complete, rest_differs, old, new });
    }

    /// Pairs kernels that go by one name: first those that have not changed, and then the rest by size.
    fn add_copies(&mut self, target: &str, mut old: Copies, mut new: Copies, is_complete: bool) {
        let distinct = |copies: &Copies| copies.iter().map(|(_, name)| name).collect::<HashSet<_>>().len();
        // Every unit that uses an instance of a template has a copy, and their number says nothing.
        let is_template = old.first().is_some_and(|(_, name)| template_of(name).1);
        let counts_copies = is_complete && (!is_template || distinct(&old) != distinct(&new));
        old.retain(|(figures, _)| {
            new.iter().position(|(other, _)| other == figures).map(|at| new.swap_remove(at)).is_none()
        });
        for copies in [&mut old, &mut new] {
            copies.sort();
        }
        while let (old, new) = (old.pop(), new.pop())
            && let Some((_, name)) = new.as_ref().or(old.as_ref())
        {
            let list = match (&old, &new) {
                (Some(_), Some(_)) => &mut self.changed,
                _ if !counts_copies => return,
                (Some(_), None) => &mut self.lost,
                (None, _) => &mut self.gained,
            };
            let [old, new] = [&old, &new].map(|copy| copy.as_ref().map(|(figures, _)| *figures));
            list.push(KernelDiff {
                target: target.to_owned(),
                name: name.to_string(),
                demangled: String::new(),
                old,
                new,
                code_differs: old.zip(new).is_some_and(|(old, new)| old.digest != new.digest),
                exceeds: Vec::new(),
            });
        }
    }
}
