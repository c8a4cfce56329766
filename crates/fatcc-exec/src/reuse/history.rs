//! What happened the last time that a source was built: why each step ran, and how much memory it took.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fatcc_cache::{Digest, Key, Roots, Store, bytes_of, path_of};
use fatcc_journal::Miss;
use serde::{Deserialize, Serialize};

use crate::label::{Label, StepName};
use crate::reuse::Inputs;
use crate::sync::lock;

/// Why a step ran, or that it did not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    Hit,
    Miss(Miss),
}

impl Verdict {
    pub(crate) fn not_cached(reason: &str) -> Self {
        Self::Miss(Miss::NotCached(reason.to_owned()))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hit => f.write_str("hit"),
            Self::Miss(miss @ Miss::NotCached(_)) => miss.fmt(f),
            Self::Miss(miss) => write!(f, "miss: {miss}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Each step of that build, with why it ran.
    pub verdicts: BTreeMap<StepName, Verdict>,
    inputs: BTreeMap<StepName, Inputs>,
    peaks: BTreeMap<StepName, u64>,
}

fn key_of(source: &Path) -> Digest {
    let path = source.canonicalize().or_else(|_| std::path::absolute(source)).unwrap_or_default();
    Key::new("history").field("source", bytes_of(&path)).finish()
}

fn last_source_key() -> Digest {
    Key::new("last source").finish()
}

/// The source whose build last differed from the one before it.
pub fn last_source(store: &Store) -> Option<PathBuf> {
    store.get(last_source_key()).map(|path| path_of(&path).to_owned())
}

pub(crate) fn set_last_source(store: &Store, source: &Path) {
    if let Ok(path) = std::path::absolute(source) {
        store.put(last_source_key(), bytes_of(&path));
    }
}

impl History {
    /// The last build of a source, if the cache remembers it.
    pub fn of(store: &Store, source: &Path) -> Option<Self> {
        store.load(key_of(source))
    }

    pub fn ran(&self, step: &Label) -> bool {
        self.verdicts.get(&step.name()).is_some_and(|verdict| *verdict != Verdict::Hit)
    }

    /// The history that a repeat of this build would leave, which looks up only these steps.
    pub(crate) fn repeated(mut self, steps: impl Iterator<Item = Label>) -> Self {
        self.verdicts = steps.map(|step| (step.name(), Verdict::Hit)).collect();
        self
    }

    pub(crate) fn save(&self, store: &Store, source: &Path) {
        store.save(key_of(source), self);
    }
}

/// The histories of a build's sources: each as it was, and as it is becoming.
pub(crate) struct Histories<'a> {
    store: Option<&'a Store>,
    sources: &'a [PathBuf],
    /// The steps that belong to no source go under the name of what they link.
    linked: &'a Path,
    units: Mutex<HashMap<Option<usize>, (History, History)>>,
}

impl<'a> Histories<'a> {
    pub(crate) fn new(store: Option<&'a Store>, sources: &'a [PathBuf], linked: &'a Path) -> Self {
        Self { store, sources, linked, units: Mutex::default() }
    }

    fn path(&self, unit: Option<usize>) -> &Path {
        unit.map_or(self.linked, |unit| &self.sources[unit])
    }

    fn with<T>(&self, unit: Option<usize>, action: impl FnOnce(&History, &mut History) -> T) -> T {
        let mut units = lock(&self.units);
        let (before, now) = units.entry(unit).or_insert_with(|| {
            let before = self.store.and_then(|store| History::of(store, self.path(unit))).unwrap_or_default();
            let now = History { verdicts: BTreeMap::new(), ..before.clone() };
            (before, now)
        });
        action(before, now)
    }

    pub(crate) fn current(&self, unit: usize) -> History {
        self.with(Some(unit), |_, now| now.clone())
    }

    pub(crate) fn record(&self, step: &Label, verdict: &Verdict) {
        self.with(step.unit, |_, now| now.verdicts.insert(step.name(), verdict.clone()));
    }

    /// Records the inputs of a compile, and says how they differ from last time.
    pub(crate) fn compare(&self, step: &Label, inputs: &Inputs, roots: &Roots) -> Miss {
        let name = step.name();
        self.with(step.unit, |before, now| {
            now.inputs.insert(name.clone(), inputs.clone());
            match before.inputs.get(&name) {
                Some(last) => inputs.difference_from(last, self.path(step.unit), roots),
                None => Miss::FirstCompile,
            }
        })
    }

    /// The memory that a step took last time, or that the same step has just taken for another target.
    pub(crate) fn peak(&self, step: &Label) -> Option<u64> {
        self.with(step.unit, |before, now| {
            let alike = now.peaks.iter().filter(|(name, _)| name.step == step.step);
            before.peaks.get(&step.name()).or(alike.map(|(_, peak)| peak).max()).copied()
        })
    }

    pub(crate) fn note_peak(&self, step: &Label, peak: u64) {
        let name = step.name();
        self.with(step.unit, |before, now| {
            // A step takes less with a shortcut than without, so an old peak fades slowly.
            let floor = now.peaks.get(&name).map_or(0, |&kept| {
                if before.peaks.get(&name) == Some(&kept) { kept - kept / 16 } else { kept }
            });
            now.peaks.insert(name, peak.max(floor));
        });
    }

    pub(crate) fn save(&self) {
        let Some(store) = self.store else { return };
        for (unit, (_, now)) in lock(&self.units).drain().filter(|(_, (before, now))| before != now) {
            now.save(store, self.path(unit));
            if unit.is_some() {
                set_last_source(store, self.path(unit));
            }
        }
    }
}
