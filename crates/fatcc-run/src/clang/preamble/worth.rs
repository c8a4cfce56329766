//! Which preamble will pay, judged by how much parsing it saves and how many compiles will share it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fatcc_cache::{Digest, Key, bytes_of, folder_of};
use serde::{Deserialize, Serialize};

use super::prefix::{Finder, Prefix};
use crate::clang::invocation::Invocation;
use crate::sync::lock;
use crate::worker::Worker;

/// What surveying, building and probing a preamble cost, as a share of parsing its text.
const BUILD_COST: f64 = 2.5;
/// A preamble outlives its build, and a source is seldom compiled only once.
const COMPILES_PER_SOURCE: f64 = 2.0;
/// Below this many bytes of headers there is nothing worth saving.
const MIN_WEIGHT: u64 = 200 << 10;
const MAX_RECENT_SOURCES: usize = 64;
const MAX_SIBLINGS: usize = 96;

/// The prefixes of sources that may be compiled next, found once for all the passes of a build.
#[derive(Default)]
pub(in crate::clang) struct Siblings(Mutex<HashMap<PathBuf, HashSet<Digest>>>);

/// A source that was compiled with the same flags.
#[derive(Serialize, Deserialize)]
struct RecentSource {
    source: Digest,
    /// Its prefixes, each with the digest of the headers that it names.
    prefixes: Vec<(Digest, Digest)>,
}

/// The prefixes that are better than none, the best first.
pub(super) fn rank(
    invocation: &Invocation<'_>,
    worker: &Worker<'_>,
    finder: &Finder<'_>,
    siblings: &Siblings,
    flags: Digest,
    prefixes: Vec<Prefix>,
    is_built: &dyn Fn(&Prefix) -> bool,
) -> Vec<Prefix> {
    let users = expected_users(invocation, worker, finder, siblings, flags, &prefixes);
    let (mut scale, mut ranked) = (Scale::new(invocation), Vec::new());
    for (prefix, users) in prefixes.into_iter().zip(users) {
        let cost = match is_built(&prefix) {
            true => 0.0,
            false if users > 1 => BUILD_COST / (users as f64 * COMPILES_PER_SOURCE),
            false => continue,
        };
        // The passes of a source ask at the same time, and all but the first can have its answer.
        let _one_at_a_time = lock(&siblings.0);
        let weight = scale.weigh(&prefix);
        if weight >= MIN_WEIGHT {
            ranked.push((weight as f64 * (1.0 - cost), prefix));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, prefix)| prefix).collect()
}

fn headers_of(invocation: &Invocation<'_>, prefix: &Prefix) -> Digest {
    let named = prefix.headers().filter_map(|header| invocation.cache.sources.get(header));
    Key::new("headers").fields("header", named.map(|header| header.digest)).finish()
}

/// How many compiles, this one included, are likely to begin with each prefix.
fn expected_users(
    invocation: &Invocation<'_>,
    worker: &Worker<'_>,
    finder: &Finder<'_>,
    siblings: &Siblings,
    flags: Digest,
    prefixes: &[Prefix],
) -> Vec<usize> {
    let (store, source) = (invocation.cache.store, &invocation.source);
    let own = RecentSource {
        source: Digest::of(bytes_of(source)),
        prefixes: prefixes
            .iter()
            .map(|prefix| (prefix.identity(source), headers_of(invocation, prefix)))
            .collect(),
    };
    let key = Key::new("recent sources 1").field("flags", flags).finish();
    let mut recent: Vec<RecentSource> = store.load(key).unwrap_or_default();

    // Other sources in the folder will probably follow with these flags, unless each gets its own.
    let folder = std::path::absolute(folder_of(source)).unwrap_or_default();
    let folder_key = Key::new("flags of a folder 2")
        .field("folder", bytes_of(&folder))
        .fields("pass", worker.label.side.map(|side| side.to_string()))
        .finish();
    let (last_flags, changes): (Digest, u32) = store.load(folder_key).unwrap_or((flags, 0));
    store.save(folder_key, &(flags, if last_flags == flags || !recent.is_empty() { 0 } else { changes + 1 }));
    let is_batch = worker.build.settings.in_build || worker.build.units.len() > 1;
    let expects_siblings = !recent.is_empty() || (is_batch && changes == 0);
    let upcoming =
        if expects_siblings { siblings.of(source, worker.build.units, finder) } else { Vec::new() };

    let mut users = Vec::new();
    for seen @ (identity, _) in &own.prefixes {
        let shares = |other: &&RecentSource| {
            other.source != own.source && other.prefixes.iter().any(|(theirs, _)| theirs == identity)
        };
        let before = recent.iter().filter(shares).count();
        let after = upcoming.iter().filter(|theirs| theirs.contains(identity)).count();
        // A source that is compiled again is being edited, and will be compiled many times more.
        let is_repeat =
            recent.iter().any(|other| other.source == own.source && other.prefixes.contains(seen));
        users.push(1 + before.max(after) + 2 * usize::from(is_repeat));
    }
    recent.retain(|other| other.source != own.source);
    recent.truncate(MAX_RECENT_SOURCES - 1);
    recent.insert(0, own);
    store.save(key, &recent);
    users
}

impl Siblings {
    /// The prefixes of the other sources of this command, or else of this folder.
    fn of(&self, source: &Path, units: &[PathBuf], finder: &Finder<'_>) -> Vec<HashSet<Digest>> {
        let mut paths = units.to_vec();
        if paths.len() < 2 {
            let entries = fs::read_dir(folder_of(source)).into_iter().flatten().flatten();
            paths = entries.map(|entry| source.with_file_name(entry.file_name())).collect();
        }
        paths.retain(|path| path.extension() == source.extension() && path != source);
        paths.sort();
        paths.truncate(MAX_SIBLINGS);
        let mut known = lock(&self.0);
        let identities =
            |path: &PathBuf| finder.prefixes(path).iter().map(|prefix| prefix.identity(path)).collect();
        paths.into_iter().map(|path| known.entry(path).or_insert_with_key(identities).clone()).collect()
    }
}

/// Estimates the text that a prefix brings in. Conditions are ignored, which overstates all alike.
pub(super) struct Scale<'a> {
    invocation: &'a Invocation<'a>,
    includes: HashMap<PathBuf, Vec<PathBuf>>,
}

impl<'a> Scale<'a> {
    pub(super) fn new(invocation: &'a Invocation<'a>) -> Self {
        Self { invocation, includes: HashMap::new() }
    }

    /// An estimate need not be fresh, so it is kept for as long as the headers that the prefix names.
    fn weigh(&mut self, prefix: &Prefix) -> u64 {
        let Invocation { cache, search, language, .. } = self.invocation;
        let key = Key::new("weight 1")
            .fields("folder", search.folders(false).map(|(folder, _)| bytes_of(folder)))
            .field("language", language)
            .field("headers", headers_of(self.invocation, prefix))
            .finish();
        cache.store.load(key).unwrap_or_else(|| {
            let weight: u64 = self.reach(prefix).values().sum();
            cache.store.save(key, &weight);
            weight
        })
    }

    pub(super) fn reaches_any(&mut self, prefix: &Prefix, headers: &[PathBuf]) -> bool {
        let reached = self.reach(prefix);
        let sources = &self.invocation.cache.sources;
        headers
            .iter()
            .filter_map(|header| sources.get(header))
            .any(|header| reached.contains_key(&header.digest))
    }

    /// The digest and size of each header that a prefix may lead to.
    fn reach(&mut self, prefix: &Prefix) -> HashMap<Digest, u64> {
        let Invocation { cache, search, .. } = self.invocation;
        let forced = self.invocation.forced_headers().into_iter().map(|found| found.path);
        let mut waiting: Vec<PathBuf> = forced.chain(prefix.headers().cloned()).collect();
        let mut reached = HashMap::new();
        while let Some(path) = waiting.pop() {
            // a/../b/x.h and b/x.h are one file, and a cycle of such names would never end.
            let Some(file) =
                cache.sources.get(&path).filter(|file| reached.insert(file.digest, file.size).is_none())
            else {
                continue;
            };
            let includes = self.includes.entry(path).or_insert_with_key(|path| {
                file.scan
                    .includes
                    .iter()
                    .filter_map(|include| search.find(include, path))
                    .map(|found| found.path)
                    .collect()
            });
            waiting.extend(includes.iter().cloned());
        }
        reached
    }
}
