//! How much text a prefix brings in, estimated without running the compiler.

use std::collections::HashMap;
use std::path::PathBuf;

use fatcc_cache::{Digest, Key, bytes_of};
use serde::{Deserialize, Serialize};

use super::prefix::Prefix;
use crate::invocation::Invocation;

/// The headers that a prefix may lead to.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Extent {
    pub bytes: u64,
    /// Of them all, in no order.
    pub digest: Digest,
}

pub(super) fn named_headers(invocation: &Invocation<'_>, prefix: &Prefix) -> Digest {
    let named = prefix.headers().filter_map(|header| invocation.sources.get(header));
    Key::new("headers").fields("header", named.map(|header| header.digest)).finish()
}

/// Conditions are ignored, which overstates all alike.
pub(super) struct Scale<'a> {
    invocation: &'a Invocation<'a>,
    includes: HashMap<PathBuf, Vec<PathBuf>>,
}

impl<'a> Scale<'a> {
    pub(super) fn new(invocation: &'a Invocation<'a>) -> Self {
        Self { invocation, includes: HashMap::new() }
    }

    /// An estimate need not be fresh, so it is kept for as long as the headers that the prefix names.
    pub(super) fn extent(&mut self, prefix: &Prefix) -> Extent {
        let Invocation { cache, search, language, .. } = self.invocation;
        let key = Key::new("extent")
            .fields("folder", search.folders(false).map(|(folder, _)| bytes_of(folder)))
            .field("language", language.name())
            .field("headers", named_headers(self.invocation, prefix))
            .finish();
        cache.store.load(key).unwrap_or_else(|| {
            let reached = self.reach(prefix);
            let mut digests: Vec<&Digest> = reached.keys().collect();
            digests.sort_by_key(|digest| digest.0);
            let extent = Extent {
                bytes: reached.values().sum(),
                digest: Key::new("extent").fields("header", digests).finish(),
            };
            cache.store.save(key, &extent);
            extent
        })
    }

    pub(super) fn reaches_any(&mut self, prefix: &Prefix, headers: &[PathBuf]) -> bool {
        let reached = self.reach(prefix);
        let sources = &self.invocation.sources;
        headers
            .iter()
            .filter_map(|header| sources.get(header))
            .any(|header| reached.contains_key(&header.digest))
    }

    /// The digest and size of each header that a prefix may lead to.
    fn reach(&mut self, prefix: &Prefix) -> HashMap<Digest, u64> {
        let Invocation { sources, search, .. } = self.invocation;
        let forced = self.invocation.forced_headers().into_iter().map(|found| found.path);
        let mut waiting: Vec<PathBuf> = forced.chain(prefix.headers().cloned()).collect();
        let mut reached = HashMap::new();
        while let Some(path) = waiting.pop() {
            // a/../b/x.h and b/x.h are one file, and a cycle of such names would never end.
            let Some(file) =
                sources.get(&path).filter(|file| reached.insert(file.digest, file.size).is_none())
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
