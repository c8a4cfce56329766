//! What happened the last time that a source was built: why each step ran, and how much memory it took.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fatcc_cache::{Digest, Key, Store, bytes_of, path_of};
use fatcc_plan::{Job, Plan, Side, Step};
use serde::{Deserialize, Serialize};

use crate::lock;

/// The part of a device pass that follows its IR, as verdicts and counters name it.
pub(crate) const BACK_END: &str = "back end";
/// The verdict on a step that did not have to run.
pub(crate) const HIT: &str = "hit";

/// The last build of one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Each step of that build, by its name and target, with why it ran. A step that did not is a hit.
    pub verdicts: BTreeMap<String, String>,
    inputs: BTreeMap<String, PassInputs>,
    peaks: BTreeMap<String, u64>,
}

/// What a pass's key is made of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PassInputs {
    pub tool: Digest,
    pub flags: Vec<Vec<u8>>,
    /// The files that the flags name.
    pub files: Vec<Digest>,
    pub source: Digest,
}

impl PassInputs {
    fn difference_from(&self, last: &Self, source: &Path) -> String {
        if last.tool != self.tool {
            "the compiler changed".into()
        } else if last.flags != self.flags {
            format!("its flags changed: {}", changes(&last.flags, &self.flags))
        } else if last.files != self.files {
            "a device library, or another file that a flag names, changed".into()
        } else if last.source != self.source {
            format!("{} changed", source.display())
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
    Key::new("history 1").field("source", bytes_of(&path)).finish()
}

fn last_source_key() -> Digest {
    Key::new("last source 1").finish()
}

/// The source whose build last differed from the one before it.
pub fn last_source(store: &Store) -> Option<PathBuf> {
    store.get(last_source_key()).map(|path| path_of(&path).to_owned())
}

impl History {
    /// The last build of a source, if the cache remembers it.
    pub fn of(store: &Store, source: &Path) -> Option<Self> {
        store.load(key_of(source))
    }
}

/// The histories of a plan's sources: each as it was, and as it is becoming.
pub(crate) struct Histories<'a> {
    plan: &'a Plan,
    store: Option<&'a Store>,
    units: Mutex<HashMap<Option<usize>, (History, History)>>,
}

fn label(name: &str, job: &Job) -> String {
    if let Some(Side::Device(target)) = job.side { format!("{name} ({target})") } else { name.to_owned() }
}

impl<'a> Histories<'a> {
    pub(crate) fn new(plan: &'a Plan, store: Option<&'a Store>) -> Self {
        Self { plan, store, units: Mutex::default() }
    }

    /// The steps of a link go under the name of its output.
    fn path(&self, unit: Option<usize>) -> &Path {
        let linked = || self.plan.outputs.last().and_then(|output| output.path.as_deref());
        unit.map_or_else(linked, |unit| Some(&self.plan.units[unit])).unwrap_or(Path::new("-"))
    }

    fn with<T>(&self, job: &Job, action: impl FnOnce(&History, &mut History) -> T) -> T {
        let mut units = lock(&self.units);
        let (before, now) = units.entry(job.unit).or_insert_with(|| {
            let before =
                self.store.and_then(|store| History::of(store, self.path(job.unit))).unwrap_or_default();
            let now = History { verdicts: BTreeMap::new(), ..before.clone() };
            (before, now)
        });
        action(before, now)
    }

    pub(crate) fn verdict(&self, job: &Job, step: &str, verdict: impl Into<String>) {
        self.with(job, |_, now| now.verdicts.insert(label(step, job), verdict.into()));
    }

    /// Records a pass's inputs, and says how they differ from last time.
    pub(crate) fn compare(&self, job: &Job, inputs: &PassInputs) -> String {
        let name = label("", job);
        self.with(job, |before, now| {
            now.inputs.insert(name.clone(), inputs.clone());
            match before.inputs.get(&name) {
                Some(last) => inputs.difference_from(last, self.path(job.unit)),
                None => "it had not been compiled before".into(),
            }
        })
    }

    /// A job's likely time, relative to the others.
    pub(crate) fn expected_weight(&self, job: &Job) -> u32 {
        // While only host code is being edited, the device passes stop early and the host's is the longest chain.
        let spared_back_ends = |last: History| {
            !last.verdicts.iter().any(|(step, verdict)| step.starts_with(BACK_END) && verdict != HIT)
        };
        let last = || History::of(self.store?, self.path(job.unit));
        let outlasts_devices = job.step == Step::HostPass && last().is_some_and(spared_back_ends);
        job.step.weight() * if outlasts_devices { 2 } else { 1 }
    }

    /// The memory to reserve for a job.
    pub(crate) fn expected_memory(&self, job: &Job) -> u64 {
        let name = job.step.name();
        let known = self.with(job, |before, now| {
            // The passes of one source are much alike.
            let alike =
                || now.peaks.iter().filter(|(step, _)| step.starts_with(name)).map(|(_, peak)| *peak).max();
            before.peaks.get(&label(name, job)).copied().or_else(alike)
        });
        let guess = match job.step {
            Step::DevicePass | Step::HostPass => 1500 << 20,
            Step::Ptxas | Step::DeviceLink | Step::Compile => 750 << 20,
            Step::Link | Step::Lld | Step::Assemble | Step::Fatbinary | Step::Pack => 250 << 20,
        };
        known.map_or(guess, |peak| peak + peak / 8)
    }

    pub(crate) fn note_memory(&self, job: &Job, peak: u64) {
        let name = label(job.step.name(), job);
        self.with(job, |before, now| {
            // A pass with a preamble takes less than the same pass without, so an old peak fades slowly.
            let floor = now.peaks.get(&name).map_or(0, |&kept| {
                if before.peaks.get(&name) == Some(&kept) { kept - kept / 16 } else { kept }
            });
            now.peaks.insert(name, peak.max(floor));
        });
    }

    /// The history of each source as it is in the cache.
    pub(crate) fn stored(&self) -> impl Iterator<Item = Vec<u8>> {
        self.plan
            .units
            .iter()
            .map(|source| self.store.and_then(|store| store.get(key_of(source))).unwrap_or_default())
    }

    pub(crate) fn save(&self) {
        let Some(store) = self.store else { return };
        for (unit, (_, now)) in lock(&self.units).drain().filter(|(_, (before, now))| before != now) {
            store.save(key_of(self.path(unit)), &now);
            if let (Some(_), Ok(path)) = (unit, std::path::absolute(self.path(unit))) {
                store.put(last_source_key(), bytes_of(&path));
            }
        }
    }
}
