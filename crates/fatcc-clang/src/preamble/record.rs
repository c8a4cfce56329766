//! What the cache keeps of a prefix: its preamble, or why it has none.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use fatcc_cache::{Digest, Footprint, Moment, Validity};
use fatcc_exec::{Cache, Worker};
use fatcc_journal::{Micros, PreambleFate};
use serde::{Deserialize, Serialize};

use super::doubt::{Obstacle, Rejection};
use super::survey::SurveyFindings;

/// How long a rejection stands whose cause cannot be watched.
const REST: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
pub(super) enum PreambleRecord {
    Usable(Box<Built>),
    /// For as long as the footprint holds.
    Rejected(Rejection, Box<Footprint>),
    RejectedAt(Rejection, Moment),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Built {
    pub footprint: Footprint,
    /// Its headers, in the order of a depfile.
    pub files: Vec<OsString>,
    /// For each of those, the line of the prefix that first led to it; 0 for the flags.
    pub first_lines: Vec<usize>,
    pub precompiled: Digest,
    /// The warnings of its headers.
    pub stderr: Vec<u8>,
    pub facts: SurveyFindings,
    pub pushed_macros: BTreeSet<Vec<u8>>,
    /// For each compile.
    pub saves: Micros,
}

impl Built {
    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.files.iter().map(PathBuf::from).collect()
    }
}

impl PreambleRecord {
    /// The record under a key, if it still holds.
    pub(super) fn load(cache: &Cache<'_>, key: Digest) -> Option<Self> {
        let mut record: Self = cache.store.load(key)?;
        let footprint = match &mut record {
            Self::Usable(built) => &mut built.footprint,
            Self::Rejected(_, footprint) => footprint.as_mut(),
            Self::RejectedAt(_, when) => return (when.elapsed() < REST).then_some(record),
        };
        if footprint.validate(&cache.files).ok()? == Validity::Restamped {
            cache.store.save(key, &record);
        }
        Some(record)
    }
}

/// Ends the use of a preamble that has given a wrong result.
pub(crate) fn withdraw(cache: &Cache<'_>, key: Digest) {
    if let Some(PreambleRecord::Usable(built)) = cache.store.load(key) {
        let rejection = Rejection { obstacle: Obstacle::FailedVerification, culprit: None };
        cache.store.save(key, &PreambleRecord::Rejected(rejection, built.footprint.into()));
    }
}

/// Tells `cache stats`, `cache why` and the journal what became of a pass's preamble.
pub(crate) fn record_fate(worker: &mut Worker<'_>, fate: PreambleFate) {
    worker.count("preambles", &fate.to_string());
    worker.record.preamble.push(fate);
}
