//! Which preamble will pay, judged by how much parsing it saves and how many compiles will share it.

use std::collections::HashMap;
use std::sync::Arc;

use fatcc_cache::{Digest, Key, bytes_of, folder_of};
use fatcc_exec::{Worker, lock};
use serde::{Deserialize, Serialize};

use super::prefix::{Prefix, PrefixFinder};
use super::scale::{Scale, named_headers};
use super::siblings::{Sibling, Siblings, likely_users};
use crate::invocation::Invocation;

/// What surveying, building and probing a preamble cost, as a share of parsing its text.
const BUILD_COST: f64 = 2.5;
/// A preamble outlives its build, and a source is seldom compiled only once.
const COMPILES_PER_SOURCE: f64 = 2.0;
/// Below this many bytes of headers there is nothing worth saving.
const MIN_WEIGHT: u64 = 200 << 10;
const MAX_RECENT_SOURCES: usize = 64;
/// A folder is only a guess at what a build compiles, so a prefix counts ahead of time only if one in this many uses it.
const FAVOURED_ONE_IN: usize = 4;

/// A way for a source to begin with a preamble.
pub(super) struct Candidate {
    pub prefix: Prefix,
    /// What other sources begin with, if it is spelled otherwise and seems to come to the same.
    pub model: Option<Prefix>,
    identity: Digest,
}

impl Candidate {
    pub(super) fn text(&self) -> &Prefix {
        self.model.as_ref().unwrap_or(&self.prefix)
    }
}

/// A source that was compiled with the same flags.
#[derive(Serialize, Deserialize)]
struct RecentSource {
    source: Digest,
    /// The identity of each of its candidates, with the digest of the headers that it names.
    prefixes: Vec<(Digest, Digest)>,
}

pub(super) struct Appraisal<'a> {
    pub invocation: &'a Invocation<'a>,
    pub finder: &'a PrefixFinder<'a>,
    pub siblings: &'a Siblings,
    /// All but the prefix that a preamble depends on.
    pub flags: Digest,
}

impl Appraisal<'_> {
    /// The candidates that are better than none, the best first.
    pub(super) fn rank(
        &self,
        worker: &Worker<'_>,
        prefixes: Vec<Prefix>,
        is_built: &dyn Fn(&Prefix) -> bool,
    ) -> Vec<Candidate> {
        let Self { invocation, siblings, flags, .. } = *self;
        let (store, recent_key) =
            (invocation.cache.store, Key::new("recent sources").field("flags", flags).finish());
        let mut recent: Vec<RecentSource> = store.load(recent_key).unwrap_or_default();
        let upcoming = self.upcoming(worker, !recent.is_empty());
        let mut ahead =
            likely_users(&Vec::from_iter(upcoming.iter().map(|other| identities(&other.prefixes))));
        ahead.retain(|_, users| *users * FAVOURED_ONE_IN >= upcoming.len());

        let _one_at_a_time = lock(&siblings.one_at_a_time);
        let mut scale = Scale::new(invocation);
        let candidates = self.candidates(prefixes, &upcoming, &ahead, &mut scale);
        let named = |candidate: &Candidate| (candidate.identity, named_headers(invocation, candidate.text()));
        let own = RecentSource {
            source: Digest::of(bytes_of(&invocation.source)),
            prefixes: candidates.iter().map(named).collect(),
        };
        let last_time =
            recent.iter().position(|other| other.source == own.source).map(|at| recent.remove(at));
        let before = likely_users(&Vec::from_iter(recent.iter().map(|other| identities(&other.prefixes))));

        let mut ranked = Vec::new();
        for (candidate, seen) in candidates.into_iter().zip(&own.prefixes) {
            // A source that is compiled again is being edited, and will be compiled many times more.
            let is_repeat = last_time.as_ref().is_some_and(|last| last.prefixes.contains(seen));
            let others =
                before.get(&candidate.identity).max(ahead.get(&candidate.identity)).copied().unwrap_or(0);
            let users = 1 + others + 2 * usize::from(is_repeat);
            let cost = match is_built(candidate.text()) {
                true => 0.0,
                false if users > 1 => BUILD_COST / (users as f64 * COMPILES_PER_SOURCE),
                false => continue,
            };
            let weight = scale.extent(&candidate.prefix).bytes;
            if weight >= MIN_WEIGHT {
                ranked.push((weight as f64 * (1.0 - cost), candidate));
            }
        }
        recent.truncate(MAX_RECENT_SOURCES - 1);
        recent.insert(0, own);
        store.save(recent_key, &recent);

        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, candidate)| candidate).collect()
    }

    /// Other sources in the folder will probably follow with these flags, unless each gets its own.
    fn upcoming(&self, worker: &Worker<'_>, flags_are_known: bool) -> Vec<Arc<Sibling>> {
        let Self { invocation: Invocation { cache, source, .. }, flags, .. } = *self;
        let folder = std::path::absolute(folder_of(source)).unwrap_or_default();
        let key = Key::new("flags of a folder")
            .field("folder", bytes_of(&folder))
            .fields("pass", worker.label.side.map(|side| side.to_string()))
            .finish();
        let (last_flags, changes): (Digest, u32) = cache.store.load(key).unwrap_or((flags, 0));
        cache.store.save(key, &(flags, if last_flags == flags || flags_are_known { 0 } else { changes + 1 }));
        let is_batch = self.invocation.options.in_build || worker.build.units.len() > 1;
        match flags_are_known || (is_batch && changes == 0) {
            true => self.siblings.of(source, worker.build.units, self.finder),
            false => Vec::new(),
        }
    }

    /// The prefixes, and after any that reaches the same headers as one that its siblings favour, that pair too.
    fn candidates(
        &self,
        prefixes: Vec<Prefix>,
        upcoming: &[Arc<Sibling>],
        favoured: &HashMap<Digest, usize>,
        scale: &mut Scale<'_>,
    ) -> Vec<Candidate> {
        let source = &self.invocation.source;
        let plain = |prefix: Prefix| Candidate { identity: prefix.identity(source), prefix, model: None };
        let mut candidates: Vec<Candidate> = prefixes.into_iter().map(plain).collect();
        let neighbours = upcoming.iter().filter(|other| folder_of(&other.path) == folder_of(source));
        let mut tried: Vec<Digest> = candidates.iter().map(|own| own.identity).collect();
        for (identity, model) in neighbours.flat_map(|other| &other.prefixes) {
            if !favoured.contains_key(identity) || tried.contains(identity) {
                continue;
            }
            tried.push(*identity);
            let wanted = scale.extent(model).digest;
            if let Some(at) = candidates.iter().position(|own| scale.extent(&own.prefix).digest == wanted) {
                let prefix = candidates[at].prefix.clone();
                candidates
                    .insert(at + 1, Candidate { prefix, model: Some(model.clone()), identity: *identity });
            }
        }
        candidates
    }
}

fn identities<T>(prefixes: &[(Digest, T)]) -> Vec<Digest> {
    prefixes.iter().map(|(identity, _)| *identity).collect()
}
