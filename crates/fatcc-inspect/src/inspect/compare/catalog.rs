//! All the kernels of one build, by target.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use fatcc_container::kernels::CodeDigest;
use fatcc_container::{ImageKind, Unit, UnitRole};

use crate::error::{About, InspectError};
use crate::input;
use crate::inspect::arguments::InspectArgs;
use crate::inspect::figures::Figures;
use crate::inspect::selection::{Digested, Selection};

#[derive(Default)]
pub(super) struct Kernels {
    /// Several units may have a kernel of one name.
    pub copies: BTreeMap<Rc<str>, Vec<Figures>>,
    /// The code and data outside them.
    pub rest: BTreeSet<CodeDigest>,
    /// Whether some of the target's code does not reveal its kernels, as bitcode does not.
    pub is_partial: bool,
}

pub(super) type Inventory = BTreeMap<String, Kernels>;

/// For each image of a unit, its kernels, if its target is wanted.
type Read = Vec<Option<Digested<Rc<str>>>>;

pub(super) struct InventoryReader<'a> {
    selection: Selection<'a>,
    /// A name is kept once, for all targets and both builds.
    names: HashSet<Rc<str>>,
    /// By the digest of a unit. Most units of two builds are the same, and decompressing them takes most of the time.
    known: HashMap<blake3::Hash, Rc<Read>>,
}

impl<'a> InventoryReader<'a> {
    pub(super) fn new(arguments: &'a InspectArgs) -> Self {
        Self { selection: Selection::new(arguments), names: HashSet::new(), known: HashMap::new() }
    }

    pub(super) fn read(&mut self, paths: &[PathBuf], errors: &mut Vec<InspectError>) -> Inventory {
        let mut catalog = Inventory::new();
        for path in paths {
            input::walk(path, errors, &mut |binary| {
                for unit in &binary.units {
                    add(&mut catalog, unit, &*self.unit(unit).about(&binary.path)?);
                    binary.release(unit);
                }
                Ok(())
            });
        }
        catalog
    }

    fn unit(&mut self, unit: &Unit) -> fatcc_container::FormatResult<Rc<Read>> {
        let digest = unit.stored().map(blake3::hash);
        if let Some(known) = digest.and_then(|digest| self.known.get(&digest)) {
            return Ok(Rc::clone(known));
        }
        let mut read = Read::new();
        for list in self.selection.digested(unit)? {
            read.push(list.map(|Digested { kernels, rest }| {
                let kernels =
                    kernels.into_iter().map(|(name, figures)| (self.shared(name), figures)).collect();
                Digested { kernels, rest }
            }));
        }
        let read = Rc::new(read);
        self.known.extend(digest.map(|digest| (digest, Rc::clone(&read))));
        Ok(read)
    }

    fn shared(&mut self, name: String) -> Rc<str> {
        let name = self.names.get(name.as_str()).cloned().unwrap_or_else(|| name.into());
        self.names.insert(Rc::clone(&name));
        name
    }
}

fn add(catalog: &mut Inventory, unit: &Unit, read: &Read) {
    for (image, list) in
        unit.images.iter().zip(read).filter_map(|(image, list)| Some((image, list.as_ref()?)))
    {
        let kernels = catalog.entry(image.name.clone()).or_default();
        // The device link that took these in has the same kernels, as they are really run.
        if unit.role == UnitRole::Reserve && image.kind == ImageKind::Cubin {
            continue;
        }
        kernels.is_partial |= !image.is_readable()
            || matches!(
                image.kind,
                ImageKind::Bitcode | ImageKind::LtoIr | ImageKind::Text | ImageKind::Other
            );
        kernels.rest.extend(&list.rest);
        for (name, figures) in &list.kernels {
            kernels.copies.entry(Rc::clone(name)).or_default().push(*figures);
        }
    }
}
