//! The shortest way through a unit. If the cache holds the result of each of its steps, what they make is also kept
//! in one entry, with all that those results rely on. The next run checks that, and needs no temporary file.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use fatcc_cache::{Counters, Digest, Effect, Files, Footprint, Key, Roots, Store, Validity};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::history::{History, set_last_source};
use super::product;
use super::written::{Setting, Written, is_executable};
use crate::label::Label;
use crate::process::Printed;

/// What the cached steps of a unit rely on, and what they have left among the user's files.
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
    pub printed: Vec<Printed>,
    hits: Counters,
    /// So that `cache why` stays true.
    history: Option<History>,
    /// The entry that holds what the unit makes, and then the contents of `written`.
    product: Digest,
    written: Vec<Written>,
}

pub(crate) struct Completed<'a> {
    pub evidence: Evidence,
    pub printed: Vec<Printed>,
    pub history: Option<History>,
    pub exports: &'a [PathBuf],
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
    /// One whose evidence still holds, and the `count` files that it makes. It writes those that the tools would write by themselves.
    pub(crate) fn restore(files: &Files<'_>, key: Digest, count: usize) -> Option<(Self, Vec<Vec<u8>>)> {
        let store = files.store?;
        let mut replay =
            store.load::<Self>(key).filter(|replay| replay.generation == store.load(generation_key()))?;
        if replay.footprint.validate(files).ok()? == Validity::Restamped {
            store.save(key, &replay);
        }
        let body = store.get(replay.product)?;
        let mut made = product::unpack(&body, count + replay.written.len())?;
        for (written, contents) in replay.written.iter().zip(made.split_off(count)) {
            written.restore(contents, &as_they_are(&Roots::default()))?;
        }
        Some((replay, made.into_iter().map(<[u8]>::to_vec).collect()))
    }

    /// Leaves the counters and histories as a run of all hits would.
    pub(crate) fn count(&self, store: &Store, source: Option<&Path>) {
        let _ = store.count(&self.hits);
        if let Some((source, history)) = source.zip(self.history.as_ref())
            && History::of(store, source).as_ref() != Some(history)
        {
            history.save(store, source);
            set_last_source(store, source);
        }
    }

    pub(crate) fn keep(cache: &Cache<'_>, key: Digest, unit: Completed<'_>) -> Option<()> {
        let Evidence { steps, mut footprint, effects, is_incomplete: false } = unit.evidence else {
            return None;
        };
        // A replay keeps no modes.
        unit.exports.iter().all(|part| !is_executable(part)).then_some(())?;
        // The key has the place of each root, and the answers of a driver have their paths as they are.
        footprint.tie_to(cache.files.roots.all());
        if footprint.was_merged() {
            footprint.validate(&cache.files).ok()?;
        }
        let mut hits = Counters::new();
        for step in &steps {
            *hits.entry("hits".into()).or_default().entry(step.step.into()).or_default() += 1;
        }
        let history = unit.history.map(|now| now.repeated(steps.into_iter()));
        let written = effects.iter().map(|effect| Written::of(effect, &as_they_are(&Roots::default())));
        let (written, contents): (Vec<_>, Vec<_>) = written.collect::<Option<_>>()?;
        let body = product::pack(&[product::read_all(unit.exports)?, contents].concat());
        let (product, generation) = (product::key_of(&body), cache.store.load(generation_key()));
        cache.store.put(product, &body);
        cache.store.save(
            key,
            &Self { generation, footprint, printed: unit.printed, hits, history, product, written },
        );
        Some(())
    }
}
