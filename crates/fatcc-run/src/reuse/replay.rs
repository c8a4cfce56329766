//! The shortest way through a build. If the cache holds the result of every step, the outputs are also kept
//! in one entry, with all that those results rely on. The next run checks that, and needs no temporary file.

use std::path::PathBuf;

use fatcc_cache::{Counters, Digest, Footprint, Moment, Stamp, Stamps, Store, Validity};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::history::{History, set_last_source};
use super::product;
use crate::label::Label;
use crate::memo::Watched;
use crate::process::Printed;

/// What the cached steps of a build rely on.
#[derive(Default)]
pub(crate) struct Evidence {
    /// Each of those steps, as the cache counts it.
    pub steps: Vec<Label>,
    pub footprint: Footprint,
    /// The places that the compiler's driver looked at.
    pub watched: Vec<PathBuf>,
    /// Whether a step relies on something that cannot be watched.
    pub is_incomplete: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Replay {
    footprint: Footprint,
    /// Tools, and the other files that are in keys.
    watched: Watched,
    /// By task.
    pub printed: Vec<(usize, Printed)>,
    hits: Counters,
    /// By source, so that `cache why` stays true.
    histories: Vec<History>,
    /// The entry that holds the parts of the outputs.
    product: Digest,
}

/// A build that has succeeded.
pub(crate) struct Completed<'a> {
    pub started: Moment,
    pub evidence: Evidence,
    pub printed: Vec<(usize, Printed)>,
    pub histories: Vec<History>,
    pub parts: &'a [PathBuf],
}

impl Replay {
    /// A build whose evidence still holds, and the body of its product.
    pub(crate) fn find(store: &Store, key: Digest, roots: &fatcc_cache::Roots) -> Option<(Self, Vec<u8>)> {
        let mut replay: Self = store.load(key)?;
        if !replay.watched.is_unchanged() {
            return None;
        }
        if replay.footprint.validate(roots, &Stamps::default()).ok()? == Validity::Restamped {
            store.save(key, &replay);
        }
        let body = store.get(replay.product)?;
        Some((replay, body))
    }

    /// Leaves the counters and histories as a run of all hits would.
    pub(crate) fn count(&self, store: &Store, sources: &[PathBuf]) {
        let _ = store.count(&self.hits);
        for (source, history) in sources.iter().zip(&self.histories) {
            if History::of(store, source).as_ref() != Some(history) {
                history.save(store, source);
                set_last_source(store, source);
            }
        }
    }

    pub(crate) fn keep(cache: &Cache<'_>, key: Digest, build: Completed<'_>) -> Option<()> {
        let Evidence { steps, mut footprint, watched, is_incomplete: false } = build.evidence else {
            return None;
        };
        let mut paths = [cache.identities.consulted()?, watched].concat();
        paths.sort();
        paths.dedup();
        let watched = Watched::of(&paths);
        let is_steady = |stamp: Stamp| stamp.settled().is_some() && !stamp.changed_since(build.started);
        if !watched.stamps().all(is_steady) {
            return None;
        }
        footprint.validate(&cache.roots, &cache.stamps).ok()?;

        let mut hits = Counters::new();
        for step in &steps {
            *hits.entry("hits".into()).or_default().entry(step.step.into()).or_default() += 1;
        }
        let of_unit = |unit: usize| steps.iter().copied().filter(move |step| step.unit == Some(unit));
        let histories =
            build.histories.into_iter().enumerate().map(|(unit, now)| now.repeated(of_unit(unit))).collect();
        let body = product::pack(&Printed::default(), build.parts)?;
        let product = product::key_of(&body);
        cache.store.put(product, &body);
        cache.store.save(key, &Self { footprint, watched, printed: build.printed, hits, histories, product });
        Some(())
    }
}
