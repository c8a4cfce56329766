//! The cache as jobs see it: the local store, a shared one behind it, and what is counted.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use fatcc_cache::{Counters, Digest, Key, Moment, Roots, Sources, Stamps, Store, entry};
use fatcc_plan::Plan;
use fatcc_remote::SharedCache;

use crate::identity::Identities;
use crate::replay::Evidence;
use crate::{Settings, lock};

/// The most that an entry from a shared cache may expand to.
const MAX_SHARED_ENTRY: u64 = 2 << 30;
/// How long a server that has failed is left alone, so that the other files of a build do not wait for it too.
const REST: Duration = Duration::from_secs(30);

/// A server that is given up at its first failure.
pub(crate) struct Server<'a, T> {
    variable: &'static str,
    url: &'a str,
    store: Option<&'a Store>,
    open: fn(&str) -> fatcc_remote::Result<T>,
    client: OnceLock<Option<T>>,
    failure: OnceLock<String>,
    calls: AtomicUsize,
}

impl<'a, T> Server<'a, T> {
    pub(crate) fn new(
        variable: &'static str,
        url: &'a str,
        store: Option<&'a Store>,
        open: fn(&str) -> fatcc_remote::Result<T>,
    ) -> Self {
        Self {
            variable,
            url,
            store,
            open,
            client: OnceLock::new(),
            failure: OnceLock::new(),
            calls: AtomicUsize::new(0),
        }
    }

    /// The URL may hold a password, so it is no part of the key.
    fn failure_key(&self) -> Digest {
        let (scheme, rest) = self.url.split_once(':').unwrap_or_default();
        let place = rest.split('?').next().and_then(|rest| rest.rsplit('@').next()).unwrap_or_default();
        Key::new("server failure 1").field("scheme", scheme).field("place", place).finish()
    }

    pub(crate) fn is_up(&self) -> bool {
        self.client().is_some()
    }

    fn client(&self) -> Option<&T> {
        let open = || {
            let recent = self
                .store
                .and_then(|store| store.load::<(Moment, String)>(self.failure_key()))
                .filter(|(when, _)| when.elapsed() < REST);
            let opened = recent.map_or_else(
                || (self.open)(self.url).map_err(|error| error.to_string()),
                |(_, problem)| Err(problem),
            );
            opened.map_err(|problem| self.failure.set(problem)).ok()
        };
        self.client.get_or_init(open).as_ref().filter(|_| self.failure.get().is_none())
    }

    pub(crate) fn call<R>(&self, call: impl FnOnce(&T) -> fatcc_remote::Result<R>) -> Option<R> {
        let client = self.client()?;
        let started = Moment::now();
        self.calls.fetch_add(1, Ordering::Relaxed);
        let result = call(client);
        self.calls.fetch_sub(1, Ordering::Relaxed);
        // A refusal that comes at once costs the next process nothing, so only a wait is remembered.
        if let (Err(error), Some(store), true) =
            (&result, self.store, started.elapsed() > Duration::from_secs(1))
        {
            store.save(self.failure_key(), &(Moment::now(), error.to_string()));
        }
        result.map_err(|error| self.give_up(error.to_string())).ok()
    }

    pub(crate) fn give_up(&self, problem: String) {
        let _ = self.failure.set(problem);
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.calls.load(Ordering::Relaxed) > 0
    }

    pub(crate) fn warning(&self) -> Option<String> {
        self.failure
            .get()
            .map(|problem| format!("{}: {problem}; the work was done on this machine", self.variable))
    }
}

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
    damage: OnceLock<()>,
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
        use std::io::Read;
        let compressed = self.shared.as_ref()?.call(|shared| shared.get(&shared_name(key)))??;
        let mut sealed = Vec::new();
        let expanded = zstd::Decoder::new(&compressed[..])
            .and_then(|decoder| decoder.take(MAX_SHARED_ENTRY).read_to_end(&mut sealed));
        let body = expanded.ok().and_then(|_| entry::open(key, sealed));
        match body {
            Some(_) => self.count("shared cache", "downloads"),
            // The server stays in use, so that the result that is now computed replaces the bad one.
            None => _ = self.damage.set(()),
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
        self.shared.iter().for_each(|shared| _ = shared.call(upload));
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
        self.damage.get().iter().for_each(|()| shared.give_up("an entry did not match its digest".into()));
        shared.warning()
    }
}
