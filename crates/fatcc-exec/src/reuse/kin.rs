//! Work that differs from earlier work only in ways that seldom matter, such as its folders. Whether they do is for its driver to show.

use std::path::PathBuf;

use fatcc_cache::{Digest, Footprint, entry};
use fatcc_journal::Micros;
use serde_bytes::ByteBuf;

use super::cache::Cache;
use super::inputs::Inputs;
use super::product;
use super::variants::Variants;

/// One of those ways, in a form that the driver chooses.
pub type Trait = Vec<u8>;

pub struct Kinship {
    /// All but its traits.
    pub inputs: Inputs,
    pub traits: Vec<Trait>,
}

/// The latest such work that printed nothing. Its footprint has not been checked.
pub struct Relative {
    pub traits: Vec<Trait>,
    pub footprint: Footprint,
    /// Its temporary outputs, and then whatever else it wrote.
    pub files: Vec<Vec<u8>>,
    pub is_owned: bool,
}

impl Relative {
    /// Writes its temporary outputs as these.
    pub fn put_in_place(&self, products: &[PathBuf]) -> Option<()> {
        product::write_all(products, &self.files)
    }
}

impl Kinship {
    fn key(&self) -> Digest {
        self.inputs.key("kin")
    }

    /// With the time that it took.
    pub(crate) fn find(&self, cache: &Cache<'_>, inputs: &Inputs) -> Option<(Relative, Micros)> {
        let (traits, key): (Vec<Trait>, Digest) = entry::decode(&cache.get(self.key())?)?;
        let variant = Variants::latest_silent(cache, key).filter(|_| key != Variants::key_of(inputs))?;
        let files = entry::decode::<Vec<ByteBuf>>(&cache.get(variant.product)?)?
            .into_iter()
            .map(ByteBuf::into_vec)
            .collect();
        let is_owned = variant.only_for.owner.is_some();
        Some((Relative { traits, footprint: variant.footprint, files, is_owned }, variant.took))
    }

    /// `inputs` are the exact ones, under which its result has been stored.
    pub(crate) fn remember(&self, cache: &Cache<'_>, inputs: &Inputs) {
        cache.put(self.key(), &entry::encode(&(&self.traits, Variants::key_of(inputs))));
    }
}
