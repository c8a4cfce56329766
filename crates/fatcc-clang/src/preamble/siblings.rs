//! The other sources of a command or a folder, and how far they agree with each other.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use fatcc_cache::{Digest, folder_of};
use fatcc_exec::lock;

use super::prefix::{Prefix, PrefixFinder};

const MAX_SIBLINGS: usize = 96;
/// A larger one is generated, and would cost more to read than it could tell.
const LARGEST_SIBLING: u64 = 512 << 10;

/// A source that may be compiled next.
pub(super) struct Sibling {
    pub path: PathBuf,
    /// Each with its identity, the shortest first.
    pub prefixes: Vec<(Digest, Prefix)>,
}

/// Found once for all the passes of a command.
#[derive(Default)]
pub(crate) struct Siblings {
    known: Mutex<HashMap<PathBuf, Arc<Sibling>>>,
    /// The passes of a source ask the same at the same time, and all but the first can have its answers.
    pub(super) one_at_a_time: Mutex<()>,
}

impl Siblings {
    /// The other sources of this command, or else of this folder.
    pub(super) fn of(
        &self,
        source: &Path,
        units: &[PathBuf],
        finder: &PrefixFinder<'_>,
    ) -> Vec<Arc<Sibling>> {
        let mut paths = units.to_vec();
        if paths.len() < 2 {
            let entries = fs::read_dir(folder_of(source)).into_iter().flatten().flatten();
            paths = entries.map(|entry| source.with_file_name(entry.file_name())).collect();
        }
        paths.retain(|path| path.extension() == source.extension() && path != source);
        paths.sort();
        paths.truncate(MAX_SIBLINGS);
        paths.retain(|path| path.metadata().is_ok_and(|found| found.len() <= LARGEST_SIBLING));
        let read = |path: &PathBuf| {
            let prefixes = finder.prefixes(path).into_iter().map(|prefix| (prefix.identity(path), prefix));
            Arc::new(Sibling { path: path.clone(), prefixes: prefixes.collect() })
        };
        let mut known = lock(&self.known);
        paths.into_iter().map(|path| Arc::clone(known.entry(path).or_insert_with_key(read))).collect()
    }
}

/// How many of the sources would use each prefix, given the identities of each one's prefixes in order.
/// A source has no use for a prefix if most of those that share it share a longer one with it too.
pub(super) fn likely_users(sources: &[Vec<Digest>]) -> HashMap<Digest, usize> {
    let (mut sharers, mut users) = (HashMap::<Digest, usize>::new(), HashMap::new());
    for identity in sources.iter().flatten() {
        *sharers.entry(*identity).or_default() += 1;
    }
    for identities in sources {
        let mut most_of_longer = 0;
        for identity in identities.iter().rev() {
            if most_of_longer < 2 || 2 * most_of_longer <= sharers[identity] {
                *users.entry(*identity).or_default() += 1;
            }
            most_of_longer = most_of_longer.max(sharers[identity]);
        }
    }
    users
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_that_go_further_together_do_not_count_for_the_shorter_prefix() {
        let [empty, common, a, b, odd] =
            ["", "common", "a", "b", "odd"].map(|name| Digest::of(name.as_bytes()));
        let users = likely_users(&[vec![empty, common, a], vec![empty, common, b], vec![empty, odd]]);
        assert_eq!([empty, common, a].map(|prefix| users[&prefix]), [1, 2, 1]);
    }
}
