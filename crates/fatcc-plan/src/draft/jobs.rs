//! The jobs so far, and the temporary files between them.

use std::collections::{HashMap, HashSet};

use fatcc_exec::{Command, File};
use fatcc_target::Side;

use crate::{Action, Container, Job, Pack, Step};

#[derive(Default)]
pub(crate) struct Jobs {
    pub unit: Option<usize>,
    list: Vec<Job>,
    scratch_names: HashSet<String>,
    depfiles: Vec<File>,
    placeholders: HashMap<Container, File>,
}

impl Jobs {
    /// A new temporary file. Its name is safe in any tool's argument, and the same on every run.
    pub(crate) fn scratch(&mut self, stem: &str, extension: &str) -> File {
        let safe = |letter: char| {
            if letter.is_ascii_alphanumeric() || "_+-".contains(letter) { letter } else { '_' }
        };
        let stem: String = stem.trim_start_matches('-').chars().map(safe).take(120).collect();
        let mut name = format!("{stem}.{extension}");
        if self.scratch_names.contains(&name) {
            name = format!("{stem}~{}.{extension}", self.scratch_names.len());
        }
        self.scratch_names.insert(name.clone());
        File::Scratch(name)
    }

    pub(crate) fn add(&mut self, step: Step, side: Option<Side>, action: Action) {
        self.list.push(Job { step, unit: self.unit, side, action });
    }

    pub(crate) fn run(&mut self, step: Step, side: Option<Side>, command: Command) {
        self.add(step, side, Action::Tool(command));
    }

    /// Adds a step of fatcc's own, and returns its output.
    pub(crate) fn pack(&mut self, pack: Pack, inputs: Vec<File>, stem: &str, extension: &str) -> File {
        let output = self.scratch(stem, extension);
        self.add(Step::Pack, None, Action::Pack { pack, inputs, output: output.clone() });
        output
    }

    /// An empty fat binary, which all units share.
    pub(crate) fn placeholder(&mut self, container: Container) -> File {
        if let Some(file) = self.placeholders.get(&container) {
            return file.clone();
        }
        let file = self.pack(Pack::Placeholder(container), Vec::new(), "placeholder", "bin");
        self.placeholders.insert(container, file.clone());
        file
    }

    /// A new temporary file for a pass of the current unit to list its headers in.
    pub(crate) fn depfile(&mut self) -> File {
        let file = self.scratch("pass", "d");
        self.depfiles.push(file.clone());
        file
    }

    /// The depfiles since the last call, in order.
    pub(crate) fn take_depfiles(&mut self) -> Vec<File> {
        std::mem::take(&mut self.depfiles)
    }

    pub(crate) fn into_list(self) -> Vec<Job> {
        self.list
    }
}
