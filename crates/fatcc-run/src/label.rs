//! What a task is called, and what it is likely to cost.

use std::path::PathBuf;

use fatcc_plan::Side;

/// Names a task in messages, traces and statistics. Nothing is decided by it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Label {
    pub step: &'static str,
    /// Which source it belongs to.
    pub unit: Option<usize>,
    pub side: Option<Side>,
}

impl Label {
    /// As `cache why` lists it: `ptxas (sm_80)`.
    pub(crate) fn with_target(&self) -> String {
        match self.side {
            Some(Side::Device(target)) => format!("{} ({target})", self.step),
            _ => self.step.to_owned(),
        }
    }

    /// In a sentence: `ptxas for sm_80 of 'x.cu'`.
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

/// A guess at what a task takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    /// Relative to other tasks; a front end is 100.
    pub time: u32,
    /// In bytes. It is used until a run has shown the real figure.
    pub memory: u64,
}
