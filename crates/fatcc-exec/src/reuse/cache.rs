//! The cache as tasks see it: the local store, a shared one behind it, and what is counted.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use fatcc_cache::{Counters, Digest, Files, Roots, Store, entry};
use fatcc_remote::SharedCache;

use crate::options::RunOptions;
use crate::process::Cutoff;
use crate::question::Asker;
use crate::remote::Server;
use crate::sync::lock;

/// The most that an entry from a shared cache may expand to.
const MAX_SHARED_ENTRY: u64 = 2 << 30;

pub struct Cache<'a> {
    pub store: &'a Store,
    pub files: Files<'a>,
    pub options: &'a RunOptions,
    pub asker: Asker<'a>,
    shared: Option<Server<'a, SharedCache>>,
    /// Set if the shared cache has sent an entry that was not what it claimed to be.
    damage: AtomicBool,
    cutoff: Cutoff,
    counters: Mutex<Counters>,
}

fn shared_name(key: Digest) -> String {
    format!("v1/{key}")
}

impl<'a> Cache<'a> {
    pub(crate) fn new(
        store: &'a Store,
        options: &'a RunOptions,
        roots: &[(String, PathBuf)],
        cutoff: Cutoff,
    ) -> Self {
        let open = |address| Server::new("FATCC_REMOTE_CACHE", address, options, SharedCache::open);
        Self {
            store,
            files: options.files(Roots::new(roots)),
            options,
            asker: Asker::new(options),
            shared: options.remote_cache.as_ref().map(open),
            damage: AtomicBool::new(false),
            cutoff,
            counters: Mutex::default(),
        }
    }

    /// An entry from this machine, or else from the shared cache.
    pub(crate) fn get(&self, key: Digest) -> Option<Vec<u8>> {
        self.store.get(key).or_else(|| self.get_shared(key).inspect(|body| self.store.put(key, body)))
    }

    pub(crate) fn get_shared(&self, key: Digest) -> Option<Vec<u8>> {
        let key = self.store.name_of(key);
        let compressed = self
            .shared
            .as_ref()?
            .call(|| self.cutoff.stops_all(), move |shared| shared.get(&shared_name(key)))??;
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
        self.share(key, body);
    }

    /// Puts an entry in the shared cache alone.
    pub(crate) fn share(&self, key: Digest, body: &[u8]) {
        let Some(shared) = &self.shared else { return };
        let key = self.store.name_of(key);
        let sealed = entry::seal(key, body);
        let upload = move |shared: &SharedCache| {
            let compressed =
                (!shared.is_read_only()).then(|| zstd::encode_all(&sealed[..], 3).ok()).flatten();
            compressed.map(|compressed| shared.put(&shared_name(key), compressed)).transpose()
        };
        if let Some(Some(())) = shared.call(|| self.cutoff.stops_all(), upload) {
            self.count("shared cache", "uploads");
        }
    }

    /// Makes an entry a miss. Not every shared cache can delete, so it is emptied.
    pub(crate) fn discard(&self, key: Digest) {
        self.put(key, &[]);
    }

    pub fn count(&self, group: &str, name: &str) {
        *lock(&self.counters).entry(group.to_owned()).or_default().entry(name.to_owned()).or_default() += 1;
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
