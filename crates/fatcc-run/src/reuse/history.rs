//! What happened the last time that a source was built: why each step ran, and how much memory it took.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fatcc_cache::{Digest, Key, Store, bytes_of, path_of};
use serde::{Deserialize, Serialize};

use crate::label::Label;
use crate::sync::lock;

/// Why a step ran, or that it did not.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Hit,
    Miss(String),
    NotCached(String),
}

const HIT: &str = "hit";

/// The last build of one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Each step of that build, by its name and target, with why it ran. A step that did not is a hit.
    pub verdicts: BTreeMap<String, String>,
    inputs: BTreeMap<String, Inputs>,
    peaks: BTreeMap<String, u64>,
}

/// What the key of a compile is made of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inputs {
    pub tool: Digest,
    pub flags: Vec<Vec<u8>>,
    /// Each with its value.
    pub variables: Vec<Vec<u8>>,
    /// Its other inputs.
    pub files: Vec<Digest>,
    /// `None` if all its inputs come from other steps.
    pub source: Option<Digest>,
}

impl Inputs {
    fn difference_from(&self, last: &Self, source: &Path) -> String {
        if last.tool != self.tool {
            "the compiler changed".into()
        } else if last.flags != self.flags {
            format!("its flags changed: {}", changes(&last.flags, &self.flags))
        } else if last.variables != self.variables {
            format!("its variables changed: {}", changes(&last.variables, &self.variables))
        } else if last.source != self.source {
            format!("{} changed", source.display())
        } else if last.files != self.files {
            "an input changed".into()
        } else {
            "its result had not been stored, or has been evicted".into()
        }
    }
}

/// The first few flags that were added and removed.
fn changes(before: &[Vec<u8>], now: &[Vec<u8>]) -> String {
    // The unit id follows the other flags, so it is worth a mention only by itself.
    let is_no_id = |flag: &&Vec<u8>| !flag.starts_with(b"-cuid=");
    let is_id_alone = before.iter().filter(is_no_id).eq(now.iter().filter(is_no_id));
    let only_in = |one: &[Vec<u8>], other: &[Vec<u8>], verb: &str| -> Vec<String> {
        let changed = one.iter().filter(|flag| !other.contains(flag) && (is_id_alone || is_no_id(flag)));
        let shown = |flag: &Vec<u8>| String::from_utf8_lossy(flag).replace('\0', "%").replace('\n', " ");
        changed.take(6).map(|flag| format!("{verb} {}", shown(flag))).collect()
    };
    let changes = [only_in(now, before, "added"), only_in(before, now, "removed")].concat();
    if changes.is_empty() { "their order".into() } else { changes.join(", ") }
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

    /// Whether this step had to run.
    pub(crate) fn ran(&self, step: &Label) -> bool {
        self.verdicts.get(&step.with_target()).is_some_and(|verdict| verdict != HIT)
    }

    /// The history that a repeat of this build would leave, which looks up only these steps.
    pub(crate) fn repeated(mut self, steps: impl Iterator<Item = Label>) -> Self {
        self.verdicts = steps.map(|step| (step.with_target(), HIT.to_owned())).collect();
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
        let text = match verdict {
            Verdict::Hit => HIT.to_owned(),
            Verdict::Miss(reason) => format!("miss: {reason}"),
            Verdict::NotCached(reason) => format!("not cached: {reason}"),
        };
        self.with(step.unit, |_, now| now.verdicts.insert(step.with_target(), text));
    }

    /// Records the inputs of a compile, and says how they differ from last time.
    pub(crate) fn compare(&self, step: &Label, inputs: &Inputs) -> String {
        let name = step.with_target();
        self.with(step.unit, |before, now| {
            now.inputs.insert(name.clone(), inputs.clone());
            match before.inputs.get(&name) {
                Some(last) => inputs.difference_from(last, self.path(step.unit)),
                None => "it had not been compiled before".into(),
            }
        })
    }

    /// The memory that a step took last time, or that the same step has just taken for another target.
    pub(crate) fn peak(&self, step: &Label) -> Option<u64> {
        self.with(step.unit, |before, now| {
            let alike = now.peaks.iter().filter(|(name, _)| name.starts_with(step.step));
            before.peaks.get(&step.with_target()).or(alike.map(|(_, peak)| peak).max()).copied()
        })
    }

    pub(crate) fn note_peak(&self, step: &Label, peak: u64) {
        let name = step.with_target();
        self.with(step.unit, |before, now| {
            // A pass with a preamble takes less than the same pass without, so an old peak fades slowly.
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
