//! What the tasks of one build share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, Once};

use super::log::Log;
use crate::admission::Gate;
use crate::options::RunOptions;
use crate::process::{Children, Scratch, Severity, print_stderr};
use crate::remote::Farm;
use crate::reuse::replay::Evidence;
use crate::reuse::{Cache, Histories};
use crate::sync::lock;

/// Whether a compiler may work in ways that need checking afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortcuts {
    Allowed,
    /// Such a check has failed, and this is the second try.
    Forbidden,
}

pub struct SharedState<'a> {
    pub options: &'a RunOptions,
    pub(crate) keeps_crashes: bool,
    pub units: &'a [PathBuf],
    pub scratch: &'a Scratch,
    pub(crate) children: &'a Children,
    pub(crate) gate: Gate,
    pub(crate) cache: Option<Cache<'a>>,
    pub(crate) farm: Option<Farm<'a>>,
    pub(crate) histories: Histories<'a>,
    /// By unit.
    pub(crate) evidence: Mutex<BTreeMap<Option<usize>, Evidence>>,
    pub(crate) log: &'a Log,
    /// Done once the user has been told why the command takes so long.
    pub(crate) told: Once,
    /// What each task that runs a tool is doing.
    pub(crate) activities: Mutex<BTreeMap<usize, &'static str>>,
    /// To print at the end.
    pub(crate) warnings: Mutex<Vec<String>>,
}

impl SharedState<'_> {
    pub(crate) fn stop_from(&self, task: usize) {
        self.children.stop_from(task);
        self.gate.wake_all();
    }

    pub fn explain_delay(&self, reason: &str) {
        self.told.call_once(|| {
            let clear_progress: &[u8] = if self.options.progress { b"\r\x1b[K" } else { b"" };
            print_stderr(&[clear_progress, &Severity::Note.of(reason).line(self.options.color)].concat());
        });
    }

    /// Saves what was learnt, and returns any warnings.
    pub(crate) fn finish(self) -> Vec<String> {
        self.histories.save();
        let mut warnings = std::mem::take(&mut *lock(&self.warnings));
        warnings.extend(self.cache.and_then(Cache::finish));
        if let Some(farm) = &self.farm {
            if self.children.cutoff.stops_any() {
                farm.wait_for_cancellations();
            }
            warnings.extend(farm.server.warning());
        }
        warnings
    }
}
