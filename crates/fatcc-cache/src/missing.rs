//! The paths that a step looked for in vain. There can be millions, so each is kept as a name that a folder lacks.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::text::split;
use crate::{Roots, Stamp, bytes_of, path_of};

/// A folder that lacks more names is listed, and not asked for each.
const MOST_PROBES: usize = 24;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MissingPaths {
    names: Vec<ByteBuf>,
    folders: Vec<SearchedFolder>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct SearchedFolder {
    #[serde(with = "serde_bytes")]
    path: Vec<u8>,
    /// Places in `names`, in order.
    lacks: Vec<u32>,
    /// A short cut: while the stamp is the same, so are the names in it.
    stamp: Option<Stamp>,
}

impl SearchedFolder {
    /// The places in `names` of those that it has after all.
    fn has(&self, folder: &Path, names: &[ByteBuf]) -> Vec<u32> {
        // Some file systems ignore case, so a listing only says which names are worth asking for.
        let list = || -> Option<HashSet<Vec<u8>>> {
            fs::read_dir(folder)
                .ok()?
                .map(|entry| Some(bytes_of(&entry.ok()?.file_name()).to_ascii_lowercase()))
                .collect()
        };
        let (listed, mut lower) = ((self.lacks.len() > MOST_PROBES).then(list).flatten(), Vec::new());
        let is_there = |&index: &u32| {
            let name = names.get(index as usize).map_or(&[][..], |name| name);
            lower.clear();
            lower.extend(name.iter().map(u8::to_ascii_lowercase));
            listed.as_ref().is_none_or(|listed| listed.contains(&lower) || !name.is_ascii())
                && folder.join(path_of(name)).symlink_metadata().is_ok()
        };
        self.lacks.iter().copied().filter(is_there).collect()
    }
}

impl MissingPaths {
    /// Returns whether stamps were learnt, or else a path that is there now.
    pub(crate) fn check(&mut self, roots: &Roots) -> Result<bool, PathBuf> {
        let mut has_learnt = false;
        for folder in &mut self.folders {
            let path = roots.reveal(&folder.path);
            let path = path_of(&path);
            let Some(stamp) = Stamp::of(path).filter(|&stamp| Some(stamp) != folder.stamp) else { continue };
            let trusted = stamp.trusted(path);
            if let Some(&index) = folder.has(path, &self.names).first() {
                return Err(
                    path.join(self.names.get(index as usize).map_or(Path::new(""), |name| path_of(name)))
                );
            }
            // The folder that objects are written to has a new stamp every time.
            has_learnt |= trusted.is_some() && folder.stamp.is_none();
            folder.stamp = trusted;
        }
        Ok(has_learnt)
    }

    pub(crate) fn folders_mut(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        self.folders.iter_mut().map(|folder| &mut folder.path)
    }

    pub(crate) fn forget_stamps(&mut self) {
        self.folders.iter_mut().for_each(|folder| folder.stamp = None);
    }

    pub(crate) fn merge(&mut self, other: Self) {
        let mut all = Collector::default();
        for Self { names, folders } in [std::mem::take(self), other] {
            let places: Vec<u32> = names.iter().map(|name| all.name(name)).collect();
            for SearchedFolder { path, lacks, stamp } in folders {
                let known = all.folders.get(&path).copied().flatten();
                let place = known.unwrap_or_else(|| all.add_folder(&path));
                let folder = &mut all.missing.folders[place];
                folder.stamp = stamp.filter(|_| known.is_none() || folder.stamp == stamp);
                folder.lacks.extend(lacks.iter().filter_map(|&index| places.get(index as usize)));
            }
        }
        *self = all.sorted();
    }
}

/// Missing paths, as they are told of.
#[derive(Default)]
pub(crate) struct Collector {
    missing: MissingPaths,
    names: HashMap<Vec<u8>, u32>,
    /// `None` for a folder that is missing itself.
    folders: HashMap<Vec<u8>, Option<usize>>,
}

impl Collector {
    fn name(&mut self, name: &[u8]) -> u32 {
        self.names.get(name).copied().unwrap_or_else(|| {
            let place = self.missing.names.len() as u32;
            self.missing.names.push(name.to_vec().into());
            *self.names.entry(name.to_vec()).or_insert(place)
        })
    }

    fn add_folder(&mut self, path: &[u8]) -> usize {
        self.folders.insert(path.to_vec(), Some(self.missing.folders.len()));
        self.missing.folders.push(SearchedFolder { path: path.to_vec(), lacks: Vec::new(), stamp: None });
        self.missing.folders.len() - 1
    }

    fn sorted(mut self) -> MissingPaths {
        for folder in &mut self.missing.folders {
            folder.lacks.sort_unstable();
            folder.lacks.dedup();
        }
        self.missing
    }

    /// Adds the first part of the path that is no folder.
    pub(crate) fn add(&mut self, mut path: &[u8]) {
        loop {
            let (folder, name) = split(path);
            let place = match self.folders.get(folder) {
                Some(None) => return,
                Some(&Some(place)) => place,
                None if path_of(folder).is_dir() => self.add_folder(folder),
                None => {
                    self.folders.insert(folder.to_vec(), None);
                    path = folder;
                    continue;
                }
            };
            let name = self.name(name);
            return self.missing.folders[place].lacks.push(name);
        }
    }

    /// The folders that lack something, as they are spelled.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &[u8]> {
        self.missing.folders.iter().map(|folder| &folder.path[..])
    }

    /// Each name that any folder lacks.
    pub(crate) fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.missing.names.iter().map(|name| &name[..])
    }

    /// Whether a look-up went through this path as if it were a folder.
    pub(crate) fn passed_through(&self, path: &[u8]) -> bool {
        self.folders.get(path) == Some(&None)
    }

    /// What is still missing, and the paths that are there after all.
    pub(crate) fn finish(&mut self, roots: &Roots) -> (MissingPaths, Vec<Vec<u8>>) {
        let mut missing = Self { missing: std::mem::take(&mut self.missing), ..Self::default() }.sorted();
        let mut present = Vec::new();
        for folder in &mut missing.folders {
            let path = path_of(&folder.path);
            let stamp = Stamp::of(path).and_then(|stamp| stamp.trusted(path));
            let there = folder.has(path, &missing.names);
            let before: &[u8] = if folder.path == b"/" { b"" } else { &folder.path };
            present
                .extend(there.iter().map(|&index| [before, b"/", &missing.names[index as usize]].concat()));
            folder.lacks.retain(|index| !there.contains(index));
            (folder.path, folder.stamp) = (roots.hide_path(&folder.path), stamp);
        }
        (missing, present)
    }
}
