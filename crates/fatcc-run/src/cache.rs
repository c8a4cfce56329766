//! The cache as jobs see it: the local store, a shared one behind it, and what is counted.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use fatcc_cache::{Counters, Digest, Roots, Sources, Stamps, Store, entry};
use fatcc_plan::Plan;
use fatcc_remote::SharedCache;

use crate::identity::Identities;
use crate::replay::Evidence;
use crate::server::Server;
use crate::{Settings, lock};

/// The most that an entry from a shared cache may expand to.
const MAX_SHARED_ENTRY: u64 = 2 << 30;

pub(crate) struct Cache<'a> {
    pub store: &'a Store,
    pub roots: Roots,
    pub sources: Sources,
    pub stamps: Stamps,
    /// The prefixes of sources that may be compiled next.
    pub siblings: Mutex<HashMap<PathBuf, HashSet<Digest>>>,
    pub identities: Identities<'a>,
    shared: Option<Server<'a, SharedCache>>,
    /// Set if the shared cache has sent an entry that was not what it claimed to be.
    damage: AtomicBool,
    pub counters: Mutex<Counters>,
    pub evidence: Mutex<Evidence>,
}

fn shared_name(key: Digest) -> String {
    format!("v1/{key}")
}

impl<'a> Cache<'a> {
    pub(crate) fn new(store: &'a Store, plan: &Plan, settings: &'a Settings) -> Self {
        let shared = settings
            .remote_cache
            .as_deref()
            .map(|url| Server::new("FATCC_REMOTE_CACHE", url, Some(store), SharedCache::open));
        let (sources, stamps, siblings, damage, counters, evidence) = Default::default();
        Self {
            store,
            roots: Roots::new(&plan.roots),
            sources,
            stamps,
            siblings,
            identities: Identities::new(store),
            shared,
            damage,
            counters,
            evidence,
        }
    }

    /// An entry from this machine, or else from the shared cache.
    pub(crate) fn get(&self, key: Digest) -> Option<Vec<u8>> {
        self.store.get(key).or_else(|| self.get_shared(key).inspect(|body| self.store.put(key, body)))
    }

    pub(crate) fn get_shared(&self, key: Digest) -> Option<Vec<u8>> {
        let compressed = self.shared.as_ref()?.call(|shared| shared.get(&shared_name(key)))??;
        let mut sealed = Vec::new();
        let expanded = zstd::Decoder::new(&compressed[..])
            .and_then(|decoder| decoder.take(MAX_SHARED_ENTRY).read_to_end(&mut sealed));
        let body = expanded.ok().and_then(|_| entry::open(key, sealed));
        match body {
            Some(_) => self.count("shared cache", "downloads"),
            // The server stays in use, so that the result that is now computed replaces the bad one.
            None => self.damage.store(true, Ordering::Relaxed),
        }
        body
    }

    pub(crate) fn put(&self, key: Digest, body: &[u8]) {
        self.store.put(key, body);
        let upload = |shared: &SharedCache| match zstd::encode_all(&entry::seal(key, body)[..], 3) {
            Ok(compressed) if !shared.is_read_only() => {
                shared.put(&shared_name(key), compressed).map(|()| self.count("shared cache", "uploads"))
            }
            _ => Ok(()),
        };
        if let Some(shared) = &self.shared {
            shared.call(upload);
        }
    }

    pub(crate) fn count(&self, group: &str, name: &str) {
        *lock(&self.counters).entry(group.to_owned()).or_default().entry(name.to_owned()).or_default() += 1;
    }

    pub(crate) fn count_lookup(&self, step: &str, hit: bool) {
        self.count(if hit { "hits" } else { "misses" }, step);
    }

    pub(crate) fn waits_for_server(&self) -> bool {
        self.shared.as_ref().is_some_and(Server::is_busy)
    }

    /// Saves the counters, and returns a warning if the shared cache failed.
    pub(crate) fn finish(self) -> Option<String> {
        let _ = self.store.count(&lock(&self.counters));
        let shared = self.shared?;
        if self.damage.into_inner() {
            shared.give_up("an entry did not match its digest".into());
        }
        shared.warning()
    }
}
