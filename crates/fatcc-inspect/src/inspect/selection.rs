//! Reading the kernels that the command line asks for.

use std::collections::HashMap;

use fatcc_container::kernels::{CodeDigest, Kernel};
use fatcc_container::{FormatResult, Image, Unit};

use super::arguments::InspectArgs;
use super::figures::Figures;
use crate::names::{demangle, stable};
use crate::targets::has_target;

pub(super) type NamedFigures = (String, Figures);

/// An image, as a comparison sees it.
pub(super) struct Digested<Name> {
    pub kernels: Vec<(Name, Figures)>,
    pub rest: Vec<CodeDigest>,
}

pub(super) struct Selection<'a> {
    arguments: &'a InspectArgs,
    /// A name comes once for each target, and demangling it takes longer than reading it.
    matches: HashMap<String, bool>,
}

impl<'a> Selection<'a> {
    pub(super) fn new(arguments: &'a InspectArgs) -> Self {
        Self { arguments, matches: HashMap::new() }
    }

    /// For each image of a unit, its kernels; `None` if its target is not wanted.
    pub(super) fn kernels(&mut self, unit: &Unit) -> FormatResult<Vec<Option<Vec<NamedFigures>>>> {
        let contents = unit.open()?;
        self.for_wanted_images(unit, |this, image| Ok(this.wanted(contents.kernels(image)?)))
    }

    /// The same, each with its digest, and with the digests of the rest of the image.
    pub(super) fn digested(&mut self, unit: &Unit) -> FormatResult<Vec<Option<Digested<String>>>> {
        let contents = unit.open()?;
        self.for_wanted_images(unit, |this, image| {
            let (kernels, digests) = contents.digested_kernels(image, &stable)?;
            let mut kernels = this.wanted(kernels);
            for (name, figures) in &mut kernels {
                figures.digest = digests.kernels.get(name).copied();
            }
            Ok(Digested { kernels, rest: digests.rest })
        })
    }

    fn for_wanted_images<T>(
        &mut self,
        unit: &Unit,
        read: impl Fn(&mut Self, &Image) -> FormatResult<T>,
    ) -> FormatResult<Vec<Option<T>>> {
        let targets = &self.arguments.targets;
        let is_wanted = |image| targets.is_empty() || targets.iter().any(|target| has_target(image, target));
        unit.images.iter().map(|image| is_wanted(image).then(|| read(self, image)).transpose()).collect()
    }

    fn wanted(&mut self, kernels: Vec<Kernel>) -> Vec<NamedFigures> {
        let wanted = kernels.into_iter().filter(|kernel| self.has_wanted_name(&kernel.name));
        wanted.map(|kernel| (kernel.name.clone(), Figures::of(&kernel))).collect()
    }

    fn has_wanted_name(&mut self, name: &str) -> bool {
        let wanted = &self.arguments.names;
        let contains = |name: &str| wanted.iter().any(|text| name.contains(text));
        wanted.is_empty()
            || contains(name)
            || *self.matches.entry(name.to_owned()).or_insert_with(|| contains(&demangle(name)))
    }
}
