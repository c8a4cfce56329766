//! A step whose own key has missed may still have a known result, under a key that costs less than the step.
//! That can be the digest of what its first part makes of its input.

use std::path::PathBuf;

use fatcc_cache::Digest;
use fatcc_journal::Miss;

use super::failure::Failure;
use super::tools::Worker;
use crate::reuse::{Cache, Inputs, Verdict, product};

pub struct CheaperKey<'a> {
    cache: &'a Cache<'a>,
    /// What statistics call the work that it saves.
    step: &'static str,
    key: Digest,
    /// The temporary files that the step writes.
    products: &'a [PathBuf],
    known: Option<Vec<u8>>,
}

impl<'a> CheaperKey<'a> {
    /// The products must follow from these inputs alone.
    pub fn new(cache: &'a Cache<'a>, step: &'static str, inputs: &Inputs, products: &'a [PathBuf]) -> Self {
        Self { cache, step, key: inputs.key(step), products, known: None }
    }

    /// Whether the cache has the products, so that the step can end here.
    pub fn look_up(&mut self) -> bool {
        self.known =
            self.cache.get(self.key).filter(|body| product::unpack(body, self.products.len()).is_some());
        self.known.is_some()
    }

    /// Puts the known products in place, or else keeps those that the step has made if they `may_be_kept`.
    /// Returns the entry that holds them, for [`Compiled::product`](crate::Compiled::product).
    pub fn settle(self, worker: &mut Worker<'_>, may_be_kept: bool) -> Result<Option<Digest>, Failure> {
        let Self { cache, step, key, products, known } = self;
        worker.record(step, &if known.is_some() { Verdict::Hit } else { Verdict::Miss(Miss::NewCode) });
        if let Some(body) = known {
            let folder = worker.build.scratch.path.display();
            let written =
                product::unpack(&body, products.len()).and_then(|files| product::write_all(products, &files));
            return written
                .map(|()| Some(key))
                .ok_or_else(|| Failure::ours(format!("cannot write in '{folder}'; is the disk full?")));
        }
        worker.release_slot();
        let is_whole = |path: &PathBuf| cache.options.check_whole(path, &Default::default()).is_ok();
        let files = product::read_all(products).filter(|_| may_be_kept && products.iter().all(is_whole));
        Ok(files.inspect(|files| cache.put(key, &product::pack(files))).map(|_| key))
    }
}
