//! All that a step learnt from its machine. Its result holds for as long as all of that would be learnt again.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::found::{FileKind, FoundPath, Look, Outside};
use crate::missing::MissingPaths;
use crate::search_path::ProgramSearch;
use crate::stamp::Inode;
use crate::twins::Twins;
use crate::{Digest, Files, Key, Root, bytes_of, machine, path_of};

/// The answers that a step was given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    pub(crate) machine: Option<Digest>,
    /// The programs, files, folders and links.
    pub(crate) found: Vec<FoundPath>,
    pub(crate) missing: MissingPaths,
    pub(crate) searches: Vec<ProgramSearch>,
    /// Which of its paths lead to one file or folder, which `#pragma once` and `#include_next` can tell.
    /// After a merge it is learnt by the next check.
    pub(crate) aliases: Option<Digest>,
    /// The same, among its files alone.
    pub(crate) aliases_of_files: Option<Digest>,
    pub(crate) twins: Vec<Twins>,
    /// The roots that may not move.
    pub(crate) ties: Vec<Root>,
    pub(crate) cpu: Option<Digest>,
}

/// A footprint that still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validity {
    Unchanged,
    /// It has learnt stamps that make the next check quicker, so it is worth saving again.
    Restamped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// This file, folder or link is different, or gone.
    Different(String),
    /// This was looked for, and not found.
    Appeared(String),
    /// `PATH` leads to another program of this name.
    Program(String),
    /// Two paths have come to lead to one file, or no longer do.
    Aliases,
    /// The result depends on the place of this folder.
    Moved(String),
    /// The result depends on the CPU.
    Cpu,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Different(path) => write!(f, "{path} changed"),
            Self::Appeared(path) => write!(f, "{path} appeared"),
            Self::Program(name) => write!(f, "PATH leads to another {name}"),
            Self::Aliases => f.write_str("a link became a copy, or a copy a link"),
            Self::Moved(folder) => write!(f, "its result is tied to {folder}"),
            Self::Cpu => f.write_str("its result is for another CPU"),
        }
    }
}

/// Sums up which entries of a list are the same inode.
fn aliases_among(inodes: &[Option<Inode>]) -> Digest {
    let mut first = HashMap::with_capacity(inodes.len());
    let original = |(index, inode): (usize, &Option<Inode>)| {
        inode.map_or(index, |inode| *first.entry(inode).or_insert(index))
    };
    let originals: Vec<u8> =
        inodes.iter().enumerate().map(original).flat_map(|index| (index as u32).to_le_bytes()).collect();
    Key::new("aliases").field("originals", originals).finish()
}

impl Footprint {
    /// Makes it hold only while these roots are where they are.
    pub fn tie_to(&mut self, roots: impl IntoIterator<Item = Root>) {
        add_new(&mut self.ties, roots);
    }

    /// Adds another's answers to this one's. Both must have been taken or checked by this process.
    pub fn merge(&mut self, other: Self) {
        if *self == Self::default() {
            *self = other;
            return;
        }
        let known: HashSet<&FoundPath> = self.found.iter().collect();
        let new: Vec<FoundPath> = other.found.into_iter().filter(|found| !known.contains(found)).collect();
        if !new.is_empty() {
            (self.aliases, self.aliases_of_files) = (None, None);
        }
        self.found.extend(new);
        self.missing.merge(other.missing);
        add_new(&mut self.searches, other.searches);
        add_new(&mut self.twins, other.twins);
        self.tie_to(other.ties);
        self.cpu = self.cpu.or(other.cpu);
    }

    /// Whether only a check is needed before it is stored.
    pub fn was_merged(&self) -> bool {
        self.aliases.is_none()
    }

    /// `inodes` are those of `found`.
    pub(crate) fn learn_aliases(&mut self, inodes: &[Option<Inode>]) -> Result<(), Change> {
        let of_files =
            self.found.iter().zip(inodes).filter(|(found, _)| found.outside.kind == FileKind::File);
        let (all, of_files) =
            (aliases_among(inodes), aliases_among(&Vec::from_iter(of_files.map(|(_, inode)| *inode))));
        let known = (*self.aliases.get_or_insert(all), *self.aliases_of_files.get_or_insert(of_files));
        if known == (all, of_files) { Ok(()) } else { Err(Change::Aliases) }
    }

    /// Checks that every answer would be the same now.
    pub fn validate(&mut self, files: &Files<'_>) -> Result<Validity, Change> {
        let roots = &files.roots;
        if let Some(folder) = roots.moved(&self.ties) {
            return Err(Change::Moved(shown(folder)));
        }
        // A prefix map for /src changes /src-old/a.h too.
        let mut untied = roots.named().filter(|root| !self.ties.contains(root)).map(Root::folder);
        if let Some(folder) =
            untied.find(|folder| self.found.iter().any(|found| found.path.starts_with(bytes_of(folder))))
        {
            return Err(Change::Moved(shown(folder)));
        }
        if self.cpu.is_some() && self.cpu != machine::cpu() {
            return Err(Change::Cpu);
        }
        if self.machine != machine::boot() {
            self.machine = machine::boot();
            self.found.iter_mut().for_each(|found| found.stamp = None);
            self.missing.forget_stamps();
        }

        let (mut has_learnt, mut inodes) = (false, Vec::with_capacity(self.found.len()));
        for found in &mut self.found {
            let (path, stamp) = (roots.reveal(&found.path), found.stamp);
            let look = check(found, path_of(&path), files)
                .ok_or_else(|| Change::Different(shown(path_of(&path))))?;
            has_learnt |= found.stamp.is_some() && found.stamp != stamp;
            inodes.push(look.stamp().map(|stamp| stamp.inode));
        }
        has_learnt |= self.missing.check(roots).map_err(|path| Change::Appeared(shown(&path)))?;
        if let Some(name) = self.searches.iter().find_map(|search| search.changed(files)) {
            return Err(Change::Program(shown(name)));
        }
        self.learn_aliases(&inodes)?;
        match self.twins.iter().find_map(|twins| twins.changed(roots)) {
            Some(path) => Err(Change::Different(shown(&path))),
            None => Ok(if has_learnt { Validity::Restamped } else { Validity::Unchanged }),
        }
    }
}

/// `None` if the path gives another answer now.
fn check(found: &mut FoundPath, path: &Path, files: &Files<'_>) -> Option<Look> {
    let look =
        Look::at(path).filter(|look| Outside::of(look, &found.question, &files.roots) == found.outside)?;
    if let Some(contents) = found.question.contents.as_ref().filter(|_| look.stamp() != found.stamp) {
        let stamp = look.stamp()?.trusted(path);
        (contents.digest(path, look.kind(), files) == found.digest).then(|| found.stamp = stamp)?;
    }
    Some(look)
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

fn shown(path: &Path) -> String {
    path.display().to_string()
}
