//! The cache's entry for a pass. Its key has the command and the source, and it holds a result for each
//! recent state of the headers.

use fatcc_cache::{Digest, Footprint, Key, entry};
use serde::{Deserialize, Serialize};

use super::Context;
use super::compile::Compiled;
use crate::history::PassInputs;
use crate::lock;
use crate::process::Said;
use crate::tool::Product;
use crate::worker::Worker;

/// How many states of its headers are kept for one command and one source text.
const MAX_VARIANTS: usize = 4;

/// The result of a command for one state of its headers.
#[derive(Serialize, Deserialize)]
pub(super) struct Variant {
    footprint: Footprint,
    /// Which of the footprint's files `-MMD` lists.
    users: Vec<bool>,
    /// The roots whose paths are in the output.
    ties: Vec<(Vec<u8>, Vec<u8>)>,
    /// With roots hidden.
    said: Said,
    /// The entry that holds the output.
    product: Digest,
}

impl Context<'_> {
    fn key(&self) -> Digest {
        let PassInputs { tool, flags, files, source } = &self.inputs;
        Key::new("pass 1")
            .field("tool", tool)
            .fields("flag", flags)
            .fields("file", files)
            .field("source", source)
            .finish()
    }

    /// Restores the result. On a miss, returns the variants that are known and what has changed since the last.
    pub(super) fn look_up(&self, worker: &Worker<'_>) -> Result<Said, (Vec<Variant>, Option<String>)> {
        let (cache, key) = (self.cache, self.key());
        let (mut known, mut change) = (Vec::new(), None);
        for is_shared in [false, true] {
            let body = if is_shared { cache.get_shared(key) } else { cache.store.get(key) };
            let mut variants: Vec<Variant> = body.and_then(|body| entry::decode(&body)).unwrap_or_default();
            for index in 0..variants.len() {
                let variant = &mut variants[index];
                let checked =
                    variant.footprint.check(&cache.roots, &cache.stamps).map_err(|change| change.to_string());
                let tied = || "its output names a folder that is elsewhere here".to_owned();
                match checked.and_then(|learnt| {
                    cache.roots.agree_with(&variant.ties).then_some(learnt).ok_or_else(tied)
                }) {
                    Err(why) => change = change.or(Some(why)),
                    Ok(learnt) => {
                        let Some(said) = self.restore(worker, variant) else { continue };
                        if learnt || is_shared {
                            cache.store.save(key, &variants);
                        }
                        let mut evidence = lock(&cache.evidence);
                        evidence.hits += 1;
                        evidence.footprint.merge(variants.swap_remove(index).footprint);
                        evidence.watched.extend(self.cc1.watched.iter().cloned());
                        return Ok(said);
                    }
                }
            }
            known.extend(variants);
        }
        Err((known, change))
    }

    fn restore(&self, worker: &Worker<'_>, variant: &Variant) -> Option<Said> {
        let roots = &self.cache.roots;
        Product::restore(&self.cache.get(variant.product)?, &self.outputs)?;
        self.write_depfile(worker, variant.footprint.files(roots), &variant.users).ok()?;
        Some(Said { stdout: roots.reveal(&variant.said.stdout), stderr: roots.reveal(&variant.said.stderr) })
    }

    pub(super) fn record(
        &self,
        compiled: &Compiled,
        footprint: Footprint,
        users: Vec<bool>,
        mut variants: Vec<Variant>,
    ) {
        let (cache, said) = (self.cache, &compiled.said);
        let store_product = || {
            let body = Product::of(&Said::default(), &self.outputs)?;
            let key = Key::new("product 1").field("body", &body).finish();
            cache.put(key, &body);
            Some(key)
        };
        let Some(product) = compiled.product.or_else(store_product) else { return };
        let said = Said { stdout: cache.roots.hide(&said.stdout), stderr: cache.roots.hide(&said.stderr) };
        variants.retain(|variant| variant.footprint != footprint);
        variants.insert(0, Variant { footprint, users, ties: compiled.ties.clone(), said, product });
        variants.truncate(MAX_VARIANTS);
        cache.put(self.key(), &entry::encode(&variants));
    }
}
