//! Everything on disk that a compile depended on: the files that it read, and those that it did not find.
//!
//! Failed look-ups are far too many to list. A footprint keeps the names that could have been looked
//! up, and the folders that they could have been looked up in. Each folder is summed up by which of
//! those names it holds, so a header that appears in it changes the sum, and a new object file does not.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fmt, fs};

use bstr::ByteSlice;
use fatcc_headers::{Hazard, Include};
use serde::{Deserialize, Serialize};

use crate::twins::Twins;
use crate::{Digest, Key, Moment, Roots, Routes, SearchPath, Sources, Stamp, bytes_of, folder_of, path_of};

/// The state of a compile's inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    files: Vec<Seen>,
    /// The compile's own look-ups, and those of its preamble.
    watches: Vec<Watch>,
    /// Which of its paths lead to one file or folder, which `#pragma once` and `#include_next` can tell.
    /// After a merge it is learnt by the next check.
    aliases: Option<Digest>,
    twins: Vec<Twins>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Watch {
    /// Sorted hashes of each part of each header name.
    names: Vec<u32>,
    folders: Vec<Seen>,
}

/// What a compile read, and how it looked for it.
pub struct Reading<'a> {
    /// Every file.
    pub files: &'a [PathBuf],
    /// The headers that its flags name.
    pub forced: &'a [Include],
    /// Where it looked.
    pub search: &'a SearchPath,
    /// A moment before it began.
    pub since: Moment,
    /// A hazard that its flags remove.
    pub tolerated: Option<Hazard>,
    /// The footprint of the preamble that it began with, whose files need no second look.
    pub preamble: Option<&'a Footprint>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Seen {
    /// With roots hidden.
    #[serde(with = "serde_bytes")]
    path: Vec<u8>,
    digest: Digest,
    /// A short cut: while the stamp is the same, so is the digest.
    stamp: Option<Stamp>,
}

/// Why a compile has no footprint that can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsafe {
    /// An input changed while it ran.
    Edited,
    /// Its result depends on more than its inputs.
    Hazard(Hazard),
}

/// A footprint that still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validity {
    /// Just as it was.
    Unchanged,
    /// It has learnt stamps that make the next check quicker, so it is worth saving again.
    Restamped,
}

/// Why a footprint no longer holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// This file is different, or gone.
    File(PathBuf),
    /// This folder has gained or lost a header that is looked for.
    Folder(PathBuf),
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "{} changed", path.display()),
            Self::Folder(path) => {
                write!(f, "a header that is looked for appeared in or left {}", path.display())
            }
        }
    }
}

/// Stamps taken so far. The passes of a source have nearly the same footprint, and share them.
#[derive(Debug, Default)]
pub struct Stamps(Mutex<HashMap<OsString, Look>>);

/// One look at a path.
#[derive(Clone, Copy, Debug)]
struct Look {
    inode: Option<(u64, u64)>,
    /// Only if it is old enough to stand for the contents.
    stamp: Option<Stamp>,
}

impl Look {
    fn at(path: &Path) -> Self {
        let stamp = Stamp::of(path);
        Self { inode: stamp.map(Stamp::inode), stamp: stamp.and_then(Stamp::settled) }
    }
}

/// Sums up which entries of a list are the same inode.
fn aliases_among(inodes: &[Option<(u64, u64)>]) -> Digest {
    let mut first = HashMap::new();
    let mut key = Key::new("aliases");
    for (index, inode) in inodes.iter().enumerate() {
        let original = inode.map_or(index, |inode| *first.entry(inode).or_insert(index));
        if original != index {
            key = key.field("alias", index.to_le_bytes()).field("of", original.to_le_bytes());
        }
    }
    key.finish()
}

fn name_hash(name: &[u8]) -> u32 {
    // FNV-1a, without regard to case, since some file systems have none.
    name.iter().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0193)
    })
}

/// The entries of a folder whose names are among `names`, in order.
fn relevant_entries(folder: &Path, names: &[u32]) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let relevant =
        entries.filter(|entry| names.binary_search(&name_hash(bytes_of(&entry.file_name()))).is_ok());
    let mut paths: Vec<PathBuf> = relevant.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A dangling link can come alive without its folder changing, so such a folder's stamp proves nothing.
fn all_exist(entries: &[PathBuf]) -> bool {
    entries.iter().all(|entry| entry.exists())
}

fn sum_up(entries: &[PathBuf]) -> Digest {
    let describe = |key: Key, entry: &PathBuf| match entry.metadata() {
        Ok(found) => key.field(
            if found.is_dir() { "folder" } else { "file" },
            bytes_of(entry.file_name().unwrap_or_default()),
        ),
        Err(_) => key,
    };
    entries.iter().fold(Key::new("folder"), describe).finish()
}

/// The look-ups that a compile may have made.
#[derive(Default)]
struct Lookups {
    names: BTreeSet<u32>,
    /// The folder part of each name that the search path is asked for.
    searched: HashSet<Vec<u8>>,
    /// A folder, and the folder part of a name that is looked for in it.
    beside: HashSet<(PathBuf, Vec<u8>)>,
}

impl Lookups {
    fn add(&mut self, name: &[u8], beside: Option<&Path>) {
        self.names.extend(name.split_str("/").map(name_hash));
        let prefix = name.rsplit_once_str("/").map_or(&b""[..], |(prefix, _)| prefix);
        if name.starts_with(b"/") {
            self.beside.insert(("/".into(), prefix.to_vec()));
        } else {
            self.searched.insert(prefix.to_vec());
            self.beside.extend(beside.map(|folder| (folder.to_owned(), prefix.to_vec())));
        }
    }

    /// Each folder that a look-up starts in or passes through. Where one is missing, its parent shows that.
    fn folders(&self, search: &SearchPath) -> BTreeSet<OsString> {
        let searched = search
            .folders(false)
            .flat_map(|(folder, _)| self.searched.iter().map(move |prefix| (folder, prefix)));
        let (mut folders, mut missing) = (BTreeSet::new(), HashSet::new());
        for (start, prefix) in
            searched.chain(self.beside.iter().map(|(folder, prefix)| (folder.as_path(), prefix)))
        {
            let mut folder = start.to_owned();
            folders.insert(folder.clone().into_os_string());
            for part in prefix.split_str("/").filter(|part| !part.is_empty()) {
                folder.push(path_of(part));
                if !folders.contains(folder.as_os_str())
                    && (missing.contains(folder.as_os_str()) || !folder.is_dir())
                {
                    missing.insert(folder.into_os_string());
                    break;
                }
                folders.insert(folder.clone().into_os_string());
            }
        }
        folders
    }
}

impl Footprint {
    /// The footprint of a compile.
    pub fn take(reading: &Reading<'_>, sources: &Sources, roots: &Roots) -> Result<Self, Unsafe> {
        let searched = reading.search.folders(false).map(|(folder, _)| folder);
        let routes = Routes::to(searched.chain(reading.files.iter().map(|file| folder_of(file))));
        Self::take_along(&routes, reading, sources, roots)
    }

    /// The same, with routes from before the compile, so that a folder that was swapped is noticed for certain.
    pub fn take_along(
        routes: &Routes,
        reading: &Reading<'_>,
        sources: &Sources,
        roots: &Roots,
    ) -> Result<Self, Unsafe> {
        let &Reading { files, forced, search, since, tolerated, preamble } = reading;
        let known: HashMap<&[u8], &Seen> =
            preamble.iter().flat_map(|preamble| &preamble.files).map(|seen| (&seen.path[..], seen)).collect();
        let mut footprint = Self {
            files: Vec::new(),
            watches: preamble.map(|preamble| preamble.watches.clone()).unwrap_or_default(),
            aliases: None,
            twins: Vec::new(),
        };
        let (mut lookups, mut hazard, mut computing) = (Lookups::default(), None, HashSet::new());
        for path in files {
            if let Some(&seen) = known.get(&roots.hide(bytes_of(path))[..]) {
                footprint.files.push(seen.clone());
                continue;
            }

            let source = sources
                .get(path)
                .filter(|source| !source.stamp.changed_since(since))
                .ok_or(Unsafe::Edited)?;
            hazard = hazard.max(source.scan.hazard.filter(|&found| Some(found) != tolerated));
            for include in source.scan.includes.iter().chain(&source.scan.mentions) {
                lookups.add(&include.name, (!include.angled).then(|| folder_of(path)));
            }
            computing.extend(source.scan.computes_include.then(|| folder_of(path)));
            footprint.files.push(Seen {
                path: roots.hide(bytes_of(path)),
                digest: source.digest,
                stamp: source.settled.then_some(source.stamp),
            });
        }
        if let Some(hazard) = hazard {
            return Err(Unsafe::Hazard(hazard));
        }
        forced.iter().for_each(|include| lookups.add(&include.name, Some(Path::new("."))));
        // A macro can spell a name that appears nowhere, so the names of the files that were found count too.
        for (folder, _) in search.folders(false) {
            let found = files.iter().filter(|_| !computing.is_empty());
            for name in found.filter_map(|path| bytes_of(path).strip_prefix(bytes_of(folder))) {
                let name = name.strip_prefix(b"/").unwrap_or(name);
                lookups.add(name, None);
                computing.iter().for_each(|folder| lookups.add(name, Some(folder)));
            }
        }

        let mut watch = Watch { names: lookups.names.iter().copied().collect(), folders: Vec::new() };
        let folders = lookups.folders(search);
        let mut reached = Vec::new();
        for folder in folders.iter().map(Path::new) {
            let stamp = Stamp::of(folder).and_then(Stamp::settled);
            let entries = relevant_entries(folder, &watch.names);
            let is_new = |path: &Path| Stamp::of(path).is_some_and(|stamp| stamp.changed_since(since));
            if is_new(folder) && entries.iter().any(|entry| is_new(entry) && entry.is_file()) {
                return Err(Unsafe::Edited);
            }
            watch.folders.push(Seen {
                path: roots.hide(bytes_of(folder)),
                digest: sum_up(&entries),
                stamp: stamp.filter(|_| all_exist(&entries)),
            });
            reached.extend(entries.into_iter().filter(|entry| entry.is_symlink()));
        }
        footprint.watches.push(watch);
        let paths = footprint.files.iter().chain(footprint.watches.iter().flat_map(|watch| &watch.folders));
        let inodes: Vec<_> = paths.map(|seen| Look::at(path_of(&roots.reveal(&seen.path))).inode).collect();
        footprint.aliases = Some(aliases_among(&inodes));
        // This comes last, so that it covers all that has been read here too.
        let visited = files.iter().chain(&reached).map(PathBuf::as_path).chain(folders.iter().map(Path::new));
        if !routes.held_still(visited, since) {
            return Err(Unsafe::Edited);
        }
        Ok(footprint)
    }

    /// The same footprint, for a compiler that tells `#pragma once` headers apart by their contents and dates.
    pub fn with_twins(self, reading: &Reading<'_>, sources: &Sources, roots: &Roots) -> Result<Self, Unsafe> {
        let twins = Twins::among(reading.files, reading.since, sources, roots).ok_or(Unsafe::Edited)?;
        Ok(Self { twins, ..self })
    }

    /// Adds another's files and look-ups to this one's.
    pub fn merge(&mut self, other: Self) {
        let known: HashSet<(&[u8], Digest)> =
            self.files.iter().map(|seen| (&seen.path[..], seen.digest)).collect();
        let new: Vec<Seen> =
            other.files.into_iter().filter(|seen| !known.contains(&(&seen.path, seen.digest))).collect();
        self.files.extend(new);
        self.aliases = None;
        for twins in other.twins {
            if !self.twins.contains(&twins) {
                self.twins.push(twins);
            }
        }
        for watch in other.watches {
            if !self.watches.contains(&watch) {
                self.watches.push(watch);
            }
        }
    }

    /// The files that were read.
    pub fn files<'a>(&'a self, roots: &'a Roots) -> impl Iterator<Item = PathBuf> + 'a {
        self.files.iter().map(|file| path_of(&roots.reveal(&file.path)).to_owned())
    }

    /// Like [`Self::validate`]; true is [`Validity::Restamped`].
    pub fn check(&mut self, roots: &Roots, stamps: &Stamps) -> Result<bool, Change> {
        self.validate(roots, stamps).map(|validity| validity == Validity::Restamped)
    }

    /// Checks that nothing has changed.
    pub fn validate(&mut self, roots: &Roots, stamps: &Stamps) -> Result<Validity, Change> {
        let mut looks = stamps.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut validity, mut inodes, mut replaced) = (Validity::Unchanged, Vec::new(), None);
        let folders = self
            .watches
            .iter_mut()
            .flat_map(|Watch { names, folders }| folders.iter_mut().map(|folder| (folder, Some(&names[..]))));
        for (seen, names) in self.files.iter_mut().map(|file| (file, None)).chain(folders) {
            let path = roots.reveal(&seen.path);
            let path = path_of(&path);
            let look = match looks.get(path.as_os_str()) {
                Some(&look) => look,
                None => *looks.entry(path.into()).or_insert(Look::at(path)),
            };
            inodes.push(look.inode);
            if look.stamp.is_some() && look.stamp == seen.stamp {
                continue;
            }
            let (digest, stamp, change) = match names {
                Some(names) => {
                    let entries = relevant_entries(path, names);
                    let stamp = look.stamp.filter(|_| all_exist(&entries));
                    (Some(sum_up(&entries)), stamp, Change::Folder(path.to_owned()))
                }
                None => {
                    let digest = path.is_file().then(|| Digest::of_file(path).ok()).flatten();
                    (digest, look.stamp, Change::File(path.to_owned()))
                }
            };
            if digest != Some(seen.digest) {
                return Err(change);
            }
            replaced.get_or_insert(change);
            // The folder that objects are written to has a new stamp every time.
            if stamp.is_some() && (names.is_none() || seen.stamp.is_none()) {
                validity = Validity::Restamped;
            }
            seen.stamp = stamp;
        }
        match (self.aliases, replaced) {
            (None, _) => self.aliases = Some(aliases_among(&inodes)),
            (Some(aliases), Some(change)) if aliases != aliases_among(&inodes) => return Err(change),
            _ => {}
        }
        self.twins
            .iter()
            .find_map(|twins| twins.changed(roots))
            .map_or(Ok(validity), |path| Err(Change::File(path)))
    }
}
