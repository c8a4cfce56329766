//! The cache's entry for a step. Its key has the command and the inputs that it names, and it holds a result for each
//! recent state of whatever else the step looked at.

use fatcc_cache::{Digest, Footprint, Validity, entry};
use fatcc_journal::{Micros, Miss};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::inputs::Inputs;
use super::written::Written;
use crate::process::Printed;

const MAX_VARIANTS: usize = 8;

/// What a result may depend on that is in no key, because most results do not.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Occasion<T> {
    /// The name of the output, or for a unique id the whole command.
    pub owner: T,
    /// The terminal and the variables that decide how messages look.
    pub appearance: T,
}

/// The result of a command for one state of the machine.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Variant {
    pub footprint: Footprint,
    pub only_for: Occasion<Option<Digest>>,
    /// With roots hidden.
    pub printed: Printed,
    /// The entry that holds its temporary outputs, and then the contents of `written`.
    pub product: Digest,
    pub written: Vec<Written>,
    /// What its tools took.
    pub took: Micros,
    /// Whatever else its compiler needs to make a hit look like a run.
    #[serde(with = "serde_bytes")]
    pub notes: Vec<u8>,
}

/// The variants under one key that have been seen so far.
pub(crate) struct Variants<'a> {
    cache: &'a Cache<'a>,
    key: Digest,
    known: Vec<Variant>,
    /// Why the most recent one does not hold.
    pub change: Option<Miss>,
}

impl<'a> Variants<'a> {
    pub(crate) fn key_of(inputs: &Inputs) -> Digest {
        inputs.key("step")
    }

    pub(crate) fn of(cache: &'a Cache<'a>, inputs: &Inputs) -> Self {
        Self { cache, key: Self::key_of(inputs), known: Vec::new(), change: None }
    }

    pub(crate) fn latest_silent(cache: &Cache<'_>, key: Digest) -> Option<Variant> {
        entry::decode::<Vec<Variant>>(&cache.get(key)?)?
            .into_iter()
            .find(|variant| variant.printed == Printed::default())
    }

    /// The first variant that still holds and that `restore` can put in place. The shared cache is asked last.
    pub(crate) fn find<T>(
        &mut self,
        occasion: Occasion<Digest>,
        restore: impl Fn(&Variant) -> Option<T>,
    ) -> Option<(Variant, T)> {
        let cache = self.cache;
        for is_shared in [false, true] {
            let body = if is_shared { cache.get_shared(self.key) } else { cache.store.get(self.key) };
            let first = self.known.len();
            self.known.extend(body.and_then(|body| entry::decode::<Vec<Variant>>(&body)).unwrap_or_default());
            for index in first..self.known.len() {
                let Some(validity) = self.validate(index, occasion) else { continue };
                let Some(restored) = restore(&self.known[index]) else { continue };
                if is_shared || validity == Validity::Restamped {
                    cache.store.save(self.key, &&self.known[first..]);
                }
                return Some((self.known.remove(index), restored));
            }
        }
        None
    }

    fn validate(&mut self, index: usize, occasion: Occasion<Digest>) -> Option<Validity> {
        let Variant { footprint, only_for, .. } = &mut self.known[index];
        let change = if only_for.owner.is_some_and(|owner| owner != occasion.owner) {
            Miss::OtherOutput
        } else if only_for.appearance.is_some_and(|appearance| appearance != occasion.appearance) {
            Miss::OtherTerminal
        } else {
            match footprint.validate(&self.cache.files) {
                Ok(validity) => return Some(validity),
                Err(change) => Miss::Stale(change),
            }
        };
        self.change.get_or_insert(change);
        None
    }

    pub(crate) fn add(mut self, variant: Variant) {
        self.known.retain(|known| known.only_for != variant.only_for || known.footprint != variant.footprint);
        self.known.insert(0, variant);
        self.known.truncate(MAX_VARIANTS);
        self.cache.put(self.key, &entry::encode(&self.known));
    }

    /// Makes every variant a miss.
    pub(crate) fn discard(&self) {
        self.cache.discard(self.key);
    }
}
