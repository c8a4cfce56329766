//! gcc takes two `#pragma once` headers for one if they have the same contents and the same date.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::{Moment, Roots, Sources, Stamp, bytes_of, path_of};

/// Headers with the same contents.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Twins {
    /// With roots hidden.
    paths: Vec<Vec<u8>>,
    /// For each, the first that has its date.
    dates: Vec<usize>,
}

fn by_date(stamps: impl Iterator<Item = Stamp>) -> Vec<usize> {
    let mut first = HashMap::new();
    stamps.enumerate().map(|(index, stamp)| *first.entry(stamp.modified_second()).or_insert(index)).collect()
}

fn may_be_read_once(path: &Path) -> bool {
    fs::read(path).ok().is_none_or(|text| text.contains_str("once") || text.contains_str("import"))
}

impl Twins {
    /// `None` if one of the files has changed since that moment.
    pub(crate) fn among(
        files: &[PathBuf],
        since: Moment,
        sources: &Sources,
        roots: &Roots,
    ) -> Option<Vec<Self>> {
        let mut alike: BTreeMap<_, Vec<(&Path, Stamp)>> = BTreeMap::new();
        for file in files {
            let source = sources.get(file).filter(|source| !source.stamp.changed_since(since))?;
            alike.entry(source.digest.0).or_default().push((file, source.stamp));
        }
        let groups = alike.into_values().filter(|group| group.len() > 1 && may_be_read_once(group[0].0));
        let twins = groups.map(|group| Self {
            paths: group.iter().map(|(path, _)| roots.hide(bytes_of(path))).collect(),
            dates: by_date(group.iter().map(|&(_, stamp)| stamp)),
        });
        Some(twins.collect())
    }

    /// One of them, if they no longer share dates as they did.
    pub(crate) fn changed(&self, roots: &Roots) -> Option<PathBuf> {
        let mut paths = self.paths.iter().map(|path| path_of(&roots.reveal(path)).to_owned());
        let dates = by_date(paths.clone().filter_map(|path| Stamp::of(&path)));
        paths.next().filter(|_| dates != self.dates)
    }
}
