//! The shortest way through a build. If the cache holds the result of every step, the outputs are also kept
//! in one entry, with all that those results rely on. The next run checks that, and needs no temporary file.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use fatcc_cache::{Counters, Digest, Effect, Files, Footprint, Key, Roots, Store, Validity};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::history::{History, set_last_source};
use super::product;
use super::written::{Setting, Written, is_executable};
use crate::label::Label;
use crate::process::Printed;

/// What the cached steps of a build rely on, and what they have left among the user's files.
#[derive(Default)]
pub(crate) struct Evidence {
    /// Each of those steps, as the cache counts it.
    pub steps: Vec<Label>,
    pub footprint: Footprint,
    pub effects: Vec<Effect>,
    /// Whether a step relies on something that no footprint holds.
    pub is_incomplete: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Replay {
    generation: Option<u64>,
    footprint: Footprint,
    /// By task.
    pub printed: Vec<(usize, Printed)>,
    hits: Counters,
    /// By source, so that `cache why` stays true.
    histories: Vec<History>,
    /// The entry that holds the parts of the outputs, and then the contents of `written`.
    product: Digest,
    written: Vec<Written>,
}

/// A build that has succeeded.
pub(crate) struct Completed<'a> {
    pub evidence: Evidence,
    pub printed: Vec<(usize, Printed)>,
    pub histories: Vec<History>,
    pub parts: &'a [PathBuf],
}

fn generation_key() -> Digest {
    Key::new("generation of replays").finish()
}

/// A step's result has proved wrong, and any replay may have been made from it.
pub(crate) fn discard_all(store: &Store) {
    store.save(generation_key(), &RandomState::new().hash_one(()));
}

/// The key of a replay has every root's place, so none is hidden.
fn as_they_are(roots: &Roots) -> Setting<'_> {
    Setting { roots, named_output: None, layout: None }
}

impl Replay {
    /// A build whose evidence still holds, and the body of its product.
    pub(crate) fn find(files: &Files<'_>, key: Digest) -> Option<(Self, Vec<u8>)> {
        let store = files.store?;
        let mut replay =
            store.load::<Self>(key).filter(|replay| replay.generation == store.load(generation_key()))?;
        if replay.footprint.validate(files).ok()? == Validity::Restamped {
            store.save(key, &replay);
        }
        let body = store.get(replay.product)?;
        Some((replay, body))
    }

    /// Writes the files that the tools would write by themselves, and returns the parts of the outputs.
    pub(crate) fn restore<'a>(&self, body: &'a [u8], parts: usize) -> Option<Vec<&'a [u8]>> {
        let mut files = product::unpack(body, parts + self.written.len())?;
        for (written, contents) in self.written.iter().zip(files.split_off(parts)) {
            written.restore(contents, &as_they_are(&Roots::default()))?;
        }
        Some(files)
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
        let Evidence { steps, mut footprint, effects, is_incomplete: false } = build.evidence else {
            return None;
        };
        // A replay keeps no modes.
        build.parts.iter().all(|part| !is_executable(part)).then_some(())?;
        if footprint.was_merged() {
            footprint.validate(&cache.files).ok()?;
        }
        let mut hits = Counters::new();
        for step in &steps {
            *hits.entry("hits".into()).or_default().entry(step.step.into()).or_default() += 1;
        }
        let of_unit = |unit: usize| steps.iter().copied().filter(move |step| step.unit == Some(unit));
        let histories =
            build.histories.into_iter().enumerate().map(|(unit, now)| now.repeated(of_unit(unit))).collect();

        let written = effects.iter().map(|effect| Written::of(effect, &as_they_are(&Roots::default())));
        let (written, contents): (Vec<_>, Vec<_>) = written.collect::<Option<_>>()?;
        let body = product::pack(&[product::read_all(build.parts)?, contents].concat());
        let (product, generation) = (product::key_of(&body), cache.store.load(generation_key()));
        cache.store.put(product, &body);
        cache.store.save(
            key,
            &Self { generation, footprint, printed: build.printed, hits, histories, product, written },
        );
        Some(())
    }
}
