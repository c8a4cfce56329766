//! Which preamble will pay, judged by how much parsing it saves and how many compiles will share it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use fatcc_cache::{Digest, Key, bytes_of, folder_of};
use serde::{Deserialize, Serialize};

use super::prefix::{Finder, Prefix};
use crate::lock;
use crate::pass::Context;
use crate::worker::Worker;

/// What building a preamble and loading it once cost, as a share of parsing its text.
const BUILD_COST: f64 = 1.25;
/// Below this many bytes of headers there is nothing worth saving.
const MIN_WEIGHT: u64 = 200 << 10;
const MAX_SIGHTINGS: usize = 64;
const MAX_SIBLINGS: usize = 96;

/// A source that was compiled with the same flags.
#[derive(Serialize, Deserialize)]
struct Sighting {
    source: Digest,
    /// Its prefixes, each with the digest of the headers that it names.
    prefixes: Vec<(Digest, Digest)>,
}

impl Context<'_> {
    /// The prefixes that are better than none, the best first. `exists` says whether one is built.
    pub(super) fn rank(
        &self,
        worker: &Worker<'_>,
        finder: &Finder<'_>,
        flags: Digest,
        prefixes: Vec<Prefix>,
        exists: &dyn Fn(&Prefix) -> bool,
    ) -> Vec<Prefix> {
        let users = self.expected_users(worker, finder, flags, &prefixes);
        let built: Vec<bool> = prefixes.iter().map(exists).collect();
        if users.iter().all(|&count| count < 2) && !built.contains(&true) {
            return Vec::new();
        }
        let mut scale = Scale { context: self, includes: HashMap::new() };
        let saving = |((prefix, users), built): ((Prefix, usize), bool)| {
            let weight = Some(prefix.clone())
                .filter(|_| built || users > 1)
                .map(|prefix| scale.weigh(&prefix))
                .filter(|&weight| weight >= MIN_WEIGHT)? as f64;
            Some((if built { weight } else { weight - weight * BUILD_COST / users as f64 }, prefix))
        };
        let mut ranked: Vec<(f64, Prefix)> =
            prefixes.into_iter().zip(users).zip(built).filter_map(saving).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, prefix)| prefix).collect()
    }

    fn headers_of(&self, prefix: &Prefix) -> Digest {
        let named = prefix.lines.iter().filter_map(|line| self.cache.sources.get(line.header.as_ref()?));
        Key::new("headers").fields("header", named.map(|header| header.digest)).finish()
    }

    /// How many compiles, this one included, are likely to begin with each prefix.
    fn expected_users(
        &self,
        worker: &Worker<'_>,
        finder: &Finder<'_>,
        flags: Digest,
        prefixes: &[Prefix],
    ) -> Vec<usize> {
        let store = self.cache.store;

        let own = Sighting {
            source: Digest::of(bytes_of(&self.source)),
            prefixes: prefixes
                .iter()
                .map(|prefix| (prefix.identity(&self.source), self.headers_of(prefix)))
                .collect(),
        };
        let key = Key::new("sightings 1").field("flags", flags).finish();
        let mut sightings: Vec<Sighting> = store.load(key).unwrap_or_default();

        // Other sources in the folder will probably follow with these flags, unless each gets its own.
        let folder = std::path::absolute(folder_of(&self.source)).unwrap_or_default();
        let folder_key = Key::new("flags of a folder 1")
            .field("folder", bytes_of(&folder))
            .fields("pass", worker.job.side.map(|side| side.to_string()))
            .finish();
        let (last_flags, changes): (Digest, u32) = store.load(folder_key).unwrap_or((flags, 0));
        store.save(
            folder_key,
            &(flags, if last_flags == flags || !sightings.is_empty() { 0 } else { changes + 1 }),
        );
        let is_batch = worker.build.settings.in_build || worker.build.plan.units.len() > 1;
        let siblings = if !sightings.is_empty() || (is_batch && changes == 0) {
            self.siblings(worker, finder)
        } else {
            Vec::new()
        };

        let count = |seen @ (identity, _): &(Digest, Digest)| {
            let others = sightings
                .iter()
                .filter(|other| {
                    other.source != own.source && other.prefixes.iter().any(|(theirs, _)| theirs == identity)
                })
                .count();
            // A source that is compiled again is being edited, and will be compiled many times more.
            let is_repeat =
                sightings.iter().any(|other| other.source == own.source && other.prefixes.contains(seen));
            1 + others.max(siblings.iter().filter(|theirs| theirs.contains(identity)).count())
                + 2 * usize::from(is_repeat)
        };
        let users = own.prefixes.iter().map(count).collect();
        sightings.retain(|other| other.source != own.source);
        sightings.truncate(MAX_SIGHTINGS - 1);
        sightings.insert(0, own);
        store.save(key, &sightings);
        users
    }

    /// The prefixes of the other sources of this command, or else of this folder.
    fn siblings(&self, worker: &Worker<'_>, finder: &Finder<'_>) -> Vec<HashSet<Digest>> {
        let mut paths = worker.build.plan.units.clone();
        if paths.len() < 2 {
            let folder = self.source.with_file_name("");
            paths = fs::read_dir(folder_of(&self.source))
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| folder.join(entry.file_name()))
                .collect();
        }
        paths.retain(|path| path.extension() == self.source.extension() && *path != self.source);
        paths.sort();
        let mut known = lock(&self.cache.siblings);
        let identities =
            |path: &PathBuf| finder.prefixes(path).iter().map(|prefix| prefix.identity(path)).collect();
        paths
            .into_iter()
            .take(MAX_SIBLINGS)
            .map(|path| known.entry(path).or_insert_with_key(identities).clone())
            .collect()
    }
}

/// Estimates the text that a prefix brings in. Conditions are ignored, which overstates all alike.
struct Scale<'a> {
    context: &'a Context<'a>,
    includes: HashMap<PathBuf, (u64, Vec<PathBuf>)>,
}

impl Scale<'_> {
    /// An estimate need not be fresh, so it is kept for as long as the headers that the prefix names.
    fn weigh(&mut self, prefix: &Prefix) -> u64 {
        let context = self.context;
        let key = Key::new("weight 1")
            .fields("folder", context.search.folders(false).map(|(folder, _)| bytes_of(folder)));
        let key = key
            .field("language", &context.pass.language)
            .field("headers", context.headers_of(prefix))
            .finish();
        // The passes of a source ask at the same time, and all but the first can have its answer.
        let _one_at_a_time = lock(&context.cache.siblings);
        context.cache.store.load(key).unwrap_or_else(|| {
            let weight = self.measure(prefix);
            context.cache.store.save(key, &weight);
            weight
        })
    }

    fn measure(&mut self, prefix: &Prefix) -> u64 {
        let Context { cache, cc1, search, .. } = self.context;
        let forced = fatcc_headers::scan(&cc1.as_source()).includes;
        let forced = forced
            .iter()
            .filter_map(|include| search.find(include, Path::new("command line")))
            .map(|found| found.path);
        let mut waiting: Vec<PathBuf> =
            forced.chain(prefix.lines.iter().filter_map(|line| line.header.clone())).collect();
        let (mut seen, mut weight) = (HashSet::new(), 0);
        while let Some(path) = waiting.pop() {
            // a/../b/x.h and b/x.h are one file, and a cycle of such names would never end.
            let Some(file) = cache.sources.get(&path).filter(|file| seen.insert(file.digest)) else {
                continue;
            };
            let (size, includes) = self.includes.entry(path).or_insert_with_key(|path| {
                (
                    file.size,
                    file.scan
                        .includes
                        .iter()
                        .filter_map(|include| search.find(include, path))
                        .map(|found| found.path)
                        .collect(),
                )
            });
            weight += *size;
            waiting.extend(includes.iter().cloned());
        }
        weight
    }
}
