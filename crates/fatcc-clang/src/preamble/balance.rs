//! What a preamble has saved, and what it has cost in compiles that were done again without it.

use std::collections::BTreeSet;
use std::path::Path;

use fatcc_cache::{Digest, Key, Store, bytes_of};
use fatcc_journal::Micros;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Balance {
    saved: Micros,
    wasted: Micros,
    /// The sources for which it was set aside, and that compiled without it.
    unserved: BTreeSet<Vec<u8>>,
}

fn key_of(preamble: Digest) -> Digest {
    Key::new("balance").field("preamble", preamble).finish()
}

impl Balance {
    pub(super) fn of(store: &Store, preamble: Digest) -> Self {
        store.load(key_of(preamble)).unwrap_or_default()
    }

    /// Of two compiles that do this at one moment, one may go uncounted.
    fn update(store: &Store, preamble: Digest, change: impl FnOnce(&mut Self)) {
        let mut balance = Self::of(store, preamble);
        change(&mut balance);
        store.save(key_of(preamble), &balance);
    }

    pub(crate) fn credit(store: &Store, preamble: Digest, saved: Micros) {
        Self::update(store, preamble, |balance| balance.saved += saved);
    }

    pub(crate) fn debit(store: &Store, preamble: Digest, source: &Path, wasted: Micros) {
        Self::update(store, preamble, |balance| {
            balance.wasted += wasted;
            balance.unserved.insert(bytes_of(source).to_vec());
        });
    }

    /// One source may be odd, but after two it must have paid for them.
    pub(super) fn is_given_up_for(&self, source: &Path) -> bool {
        self.unserved.contains(bytes_of(source)) || (self.unserved.len() > 1 && self.wasted > self.saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_given_up_for_all_once_two_sources_have_cost_more_than_it_saved() {
        let is_given_up = |(saved, unserved): (Micros, &str)| {
            let unserved = unserved.bytes().map(|name| vec![name]).collect();
            Balance { saved, wasted: 10, unserved }.is_given_up_for(Path::new("a"))
        };
        assert_eq!([(0, "b"), (99, "a"), (99, "bc"), (5, "bc")].map(is_given_up), [false, true, false, true]);
    }
}
