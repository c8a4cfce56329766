//! The cache's entry for a compile that reads headers. Its key has the command and the source, and it
//! holds a result for each recent state of the headers.

use fatcc_cache::{Digest, Footprint, Key, Validity, entry};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::history::Inputs;
use crate::process::Printed;

/// How many states of its headers are kept for one command and one source text.
const MAX_VARIANTS: usize = 4;

/// The result of a command for one state of its headers.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Variant {
    pub footprint: Footprint,
    /// The roots whose paths are in the output.
    pub ties: Vec<(Vec<u8>, Vec<u8>)>,
    /// With roots hidden.
    pub printed: Printed,
    /// The entry that holds the output.
    pub product: Digest,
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
    pub change: Option<String>,
}

impl<'a> Variants<'a> {
    pub(crate) fn of(cache: &'a Cache<'a>, inputs: &Inputs) -> Self {
        let Inputs { tool, flags, files, source } = inputs;
        let key = Key::new("pass 2")
            .field("tool", tool)
            .fields("flag", flags)
            .fields("file", files)
            .field("source", source);
        Self { cache, key: key.finish(), known: Vec::new(), change: None }
    }

    /// The first variant that still holds and that `restore` can put in place. The shared cache is asked last.
    pub(crate) fn find(&mut self, restore: impl Fn(&Variant) -> Option<()>) -> Option<Variant> {
        let cache = self.cache;
        for is_shared in [false, true] {
            let body = if is_shared { cache.get_shared(self.key) } else { cache.store.get(self.key) };
            let first = self.known.len();
            self.known.extend(body.and_then(|body| entry::decode::<Vec<Variant>>(&body)).unwrap_or_default());
            for index in first..self.known.len() {
                let Some(validity) = self.validate(index) else { continue };
                if restore(&self.known[index]).is_none() {
                    continue;
                }
                if is_shared || validity == Validity::Restamped {
                    cache.store.save(self.key, &&self.known[first..]);
                }
                return Some(self.known.remove(index));
            }
        }
        None
    }

    fn validate(&mut self, index: usize) -> Option<Validity> {
        let (roots, variant) = (&self.cache.roots, &mut self.known[index]);
        let change = match variant.footprint.validate(roots, &self.cache.stamps) {
            Ok(validity) if roots.agree_with(&variant.ties) => return Some(validity),
            Ok(_) => "its output names a folder that is elsewhere here".to_owned(),
            Err(change) => change.to_string(),
        };
        self.change.get_or_insert(change);
        None
    }

    pub(crate) fn add(mut self, variant: Variant) {
        self.known.retain(|known| known.footprint != variant.footprint);
        self.known.insert(0, variant);
        self.known.truncate(MAX_VARIANTS);
        self.cache.put(self.key, &entry::encode(&self.known));
    }

    /// Makes every variant a miss, and the entry that holds this one's output.
    pub(crate) fn discard(self, wrong: &Variant) {
        self.cache.discard(self.key);
        self.cache.discard(wrong.product);
    }
}
