//! Reading the kernels that the command line asks for.

use std::collections::HashMap;

use fatcc_container::{Result, Unit};

use super::arguments::Arguments;
use super::figures::Figures;
use crate::names::demangle;
use crate::targets::has_target;

/// A kernel's name, mangled, and its figures.
pub(super) type Kernel = (String, Figures);

pub(super) struct Selection<'a> {
    arguments: &'a Arguments,
    /// A name comes once for each target, and demangling it takes longer than reading it.
    matches: HashMap<String, bool>,
}

impl<'a> Selection<'a> {
    pub(super) fn new(arguments: &'a Arguments) -> Self {
        Self { arguments, matches: HashMap::new() }
    }

    /// For each image of a unit, its kernels; `None` if its target is not wanted.
    pub(super) fn kernels(&mut self, unit: &Unit) -> Result<Vec<Option<Vec<Kernel>>>> {
        let (contents, targets) = (unit.open()?, &self.arguments.targets);
        let mut lists = Vec::new();
        for image in &unit.images {
            let is_wanted = targets.is_empty() || targets.iter().any(|target| has_target(image, target));
            let kernels = is_wanted.then(|| contents.measured_kernels(image)).transpose()?;
            lists.push(kernels.map(|kernels| {
                let named =
                    kernels.into_iter().map(|measured| (Figures::of(&measured), measured.kernel.name));
                named
                    .filter(|(_, name)| self.has_wanted_name(name))
                    .map(|(figures, name)| (name, figures))
                    .collect()
            }));
        }
        Ok(lists)
    }

    fn has_wanted_name(&mut self, name: &str) -> bool {
        let wanted = &self.arguments.names;
        let contains = |name: &str| wanted.iter().any(|text| name.contains(text));
        wanted.is_empty()
            || contains(name)
            || *self.matches.entry(name.to_owned()).or_insert_with(|| contains(&demangle(name)))
    }
}
