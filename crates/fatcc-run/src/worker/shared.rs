//! What the tasks of one build share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use super::trace::Trace;
use crate::admission::Gate;
use crate::process::{Children, Scratch};
use crate::remote::Farm;
use crate::reuse::replay::Evidence;
use crate::reuse::{Cache, Histories};
use crate::settings::Settings;
use crate::sync::lock;

/// Whether a compiler may work in ways that need checking afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shortcuts {
    Allowed,
    /// Such a check has failed, and this is the second try.
    Forbidden,
}

pub(crate) struct Build<'a> {
    pub settings: &'a Settings,
    /// The share of reused results that are made again and compared, in percent.
    pub verify: u8,
    pub keeps_crashes: bool,
    pub units: &'a [PathBuf],
    pub scratch: &'a Scratch,
    pub children: &'a Children,
    pub gate: Gate,
    pub cache: Option<Cache<'a>>,
    pub farm: Option<Farm<'a>>,
    pub histories: Histories<'a>,
    pub evidence: Mutex<Evidence>,
    pub trace: Trace,
    /// What each task that runs a tool is doing.
    pub activities: Mutex<BTreeMap<usize, &'static str>>,
    /// To print at the end.
    pub warnings: Mutex<Vec<String>>,
}

impl Build<'_> {
    pub(crate) fn stop_from(&self, task: usize) {
        self.children.stop_from(task);
        self.gate.wake_all();
    }

    /// Saves what was learnt, and returns any warnings.
    pub(crate) fn finish(self) -> Vec<String> {
        self.histories.save();
        let mut warnings = std::mem::take(&mut *lock(&self.warnings));
        warnings.extend(self.cache.and_then(Cache::finish));
        warnings.extend(self.farm.and_then(|farm| farm.server.warning()));
        warnings.extend(self.settings.trace.as_ref().and_then(|path| self.trace.write(path).err()));
        warnings
    }
}
