//! What a task is called, and what it is likely to cost.

use std::fmt;
use std::path::PathBuf;

use fatcc_target::Side;
use serde::{Deserialize, Serialize};

/// Names a task in messages and statistics, and finds what is remembered of it.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub step: &'static str,
    pub unit: Option<usize>,
    pub side: Option<Side>,
}

impl Label {
    pub(crate) fn name(&self) -> StepName {
        let target = self.side.filter(|&side| side != Side::Host).map(|side| side.to_string());
        StepName { step: self.step.to_owned(), target }
    }

    /// In a sentence, with its target and its source.
    pub(crate) fn in_words(&self, units: &[PathBuf]) -> String {
        let mut words = self.step.to_owned();
        if let Some(Side::Device(target)) = self.side {
            words += &format!(" for {target}");
        }
        if let Some(unit) = self.unit {
            words += &format!(" of '{}'", units[unit].display());
        }
        words
    }
}

/// What tells a step from the others of its source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StepName {
    pub step: String,
    pub target: Option<String>,
}

impl fmt::Display for StepName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.step)?;
        self.target.iter().try_for_each(|target| write!(f, " ({target})"))
    }
}

/// A guess at what a task takes.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Relative to other tasks; a front end is 100.
    pub time: u32,
    /// In bytes. It is used until a run has shown the real figure.
    pub memory: u64,
}
