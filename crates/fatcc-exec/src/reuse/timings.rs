//! How long the tasks of a source have taken.

use std::collections::BTreeMap;
use std::path::Path;

use fatcc_cache::{Digest, Key, Store, bytes_of};
use fatcc_journal::Micros;
use serde::{Deserialize, Serialize};

use crate::label::{Label, StepName};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timing {
    /// When it last ran with no part of it from the cache.
    pub whole: Micros,
    pub last: Micros,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timings(BTreeMap<StepName, Timing>);

fn key_of(source: &Path) -> Digest {
    Key::new("timings").field("source", bytes_of(&std::path::absolute(source).unwrap_or_default())).finish()
}

impl Timings {
    pub(crate) fn of(store: &Store, source: &Path) -> Self {
        store.load(key_of(source)).unwrap_or_default()
    }

    pub(crate) fn get(&self, task: &Label) -> Option<Timing> {
        self.0.get(&task.name()).copied()
    }

    pub(crate) fn entry(&mut self, task: &Label) -> &mut Timing {
        self.0.entry(task.name()).or_default()
    }

    pub(crate) fn save(&self, store: &Store, source: &Path) {
        store.save(key_of(source), self);
    }
}
