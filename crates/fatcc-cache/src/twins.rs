//! gcc takes two `#pragma once` headers for one if they have the same contents and the same date.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Digest, Roots, Stamp, path_of};

/// Headers with the same contents.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Twins {
    /// With roots hidden.
    pub paths: Vec<Vec<u8>>,
    /// For each, the first that has its date.
    dates: Vec<usize>,
}

fn by_date(stamps: impl Iterator<Item = Stamp>) -> Vec<usize> {
    let mut first = HashMap::new();
    stamps.enumerate().map(|(index, stamp)| *first.entry(stamp.modified_second()).or_insert(index)).collect()
}

impl Twins {
    /// `headers` are those that may be read only once, with roots hidden.
    pub(crate) fn among(headers: Vec<(Vec<u8>, Digest, Stamp)>) -> Vec<Self> {
        let mut alike: BTreeMap<_, Vec<(Vec<u8>, Stamp)>> = BTreeMap::new();
        for (path, digest, stamp) in headers {
            alike.entry(digest.0).or_default().push((path, stamp));
        }
        alike.retain(|_, group| group.iter().any(|(_, stamp)| !stamp.same_file(group[0].1)));
        let twins = |group: Vec<(Vec<u8>, Stamp)>| Self {
            dates: by_date(group.iter().map(|&(_, stamp)| stamp)),
            paths: group.into_iter().map(|(path, _)| path).collect(),
        };
        alike.into_values().map(twins).collect()
    }

    /// One of them, if they no longer share dates as they did.
    pub(crate) fn changed(&self, roots: &Roots) -> Option<PathBuf> {
        let mut paths = self.paths.iter().map(|path| path_of(&roots.reveal(path)).to_owned());
        let dates = by_date(paths.clone().filter_map(|path| Stamp::of(&path)));
        paths.next().filter(|_| dates != self.dates)
    }
}
