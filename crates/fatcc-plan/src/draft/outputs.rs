//! The files that the user gets.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use fatcc_exec::{File, Output};

#[derive(Default)]
pub(crate) struct Outputs {
    list: Vec<Output>,
    /// Which of the list goes to each path.
    places: HashMap<Option<PathBuf>, usize>,
    /// The paths of results, including those that clang writes by itself.
    taken: HashSet<PathBuf>,
}

impl Outputs {
    pub(crate) fn is_taken(&self, path: &Path) -> bool {
        self.taken.contains(path)
    }

    /// Hands over a result; no path means standard output. Results for one path follow one another.
    pub(crate) fn deliver(&mut self, file: File, path: Option<PathBuf>) {
        self.taken.extend(path.clone());
        self.add(file, path, false);
    }

    /// Hands over an intermediate file, if `-save-temps` gives it a path that no result has.
    pub(crate) fn keep(&mut self, file: &File, path: Option<PathBuf>) {
        if path.is_some() {
            self.add(file.clone(), path, true);
        }
    }

    fn add(&mut self, file: File, path: Option<PathBuf>, despite_failure: bool) {
        if matches!((&file, &path), (File::Given(written), Some(path)) if written == path) {
            return;
        }
        match self.places.get(&path).map(|&index| &mut self.list[index]) {
            Some(kept) if kept.despite_failure => *kept = Output { parts: vec![file], path, despite_failure },
            Some(_) if despite_failure => {}
            Some(output) => output.parts.push(file),
            None => {
                self.places.insert(path.clone(), self.list.len());
                self.list.push(Output { parts: vec![file], path, despite_failure });
            }
        }
    }

    pub(crate) fn into_list(self) -> Vec<Output> {
        self.list
    }
}
