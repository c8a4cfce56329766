//! A footprint as it would be if some folders were elsewhere.

use std::collections::HashSet;

use crate::footprint::Footprint;
use crate::found::FileKind;
use crate::record::is_program;
use crate::text::is_within;
use crate::{Roots, path_of};

impl Footprint {
    /// `moves` has folders as they were spelled, each with its new place.
    /// It is no longer tied to the working folder. That the result does not depend on any of these places is for the caller to show.
    pub fn moved(mut self, moves: &[(&[u8], &[u8])]) -> Self {
        let old_folder = self.ties.extract_if(.., |root| root.is_working_folder()).next();
        let spelled =
            |path: &[u8]| old_folder.as_ref().map_or_else(|| path.to_vec(), |root| root.reveal(path));
        let moved = |path: &[u8]| {
            let path = spelled(path);
            let (from, to) =
                moves.iter().filter(|(from, _)| is_within(&path, from)).max_by_key(|(from, _)| from.len())?;
            Some([to, &path[from.len()..]].concat())
        };
        // A folder that was not listed counts only by the files that were looked for in it.
        self.found
            .retain(|found| found.question.contents.is_some() || found.outside.kind != FileKind::Folder);
        self.aliases = None;

        let change = |path: &mut Vec<u8>| *path = moved(path).unwrap_or_else(|| spelled(path));
        self.found.iter_mut().for_each(|found| change(&mut found.path));
        self.missing
            .folders_mut()
            .chain(self.twins.iter_mut().flat_map(|twins| &mut twins.paths))
            .for_each(change);
        self
    }

    /// Whether it has read just the files that the other has, and programs with their libraries.
    pub fn reads_as(&self, other: &Self, roots: &Roots) -> bool {
        let read = |footprint: &Self| {
            let files = footprint.found.iter().filter(|found| found.question.contents.is_some());
            HashSet::<Vec<u8>>::from_iter(files.map(|found| roots.reveal(&found.path)))
        };
        let (ours, theirs) = (read(self), read(other));
        theirs.is_subset(&ours) && ours.difference(&theirs).all(|path| is_program(path_of(path)))
    }
}
