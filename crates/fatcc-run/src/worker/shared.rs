//! What the tasks of one build share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, Once};

use super::log::Log;
use crate::admission::Gate;
use crate::process::{Children, Scratch, own_message, print_stderr};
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
    pub keeps_crashes: bool,
    pub units: &'a [PathBuf],
    pub scratch: &'a Scratch,
    pub children: &'a Children,
    pub gate: Gate,
    pub cache: Option<Cache<'a>>,
    pub farm: Option<Farm<'a>>,
    pub histories: Histories<'a>,
    pub evidence: Mutex<Evidence>,
    pub log: &'a Log,
    /// Done once the user has been told why the command takes so long.
    pub told: Once,
    /// What each task that runs a tool is doing.
    pub activities: Mutex<BTreeMap<usize, &'static str>>,
    /// To print at the end.
    pub warnings: Mutex<Vec<String>>,
}

impl Build<'_> {
    /// Whether the system calls of tools can be seen.
    pub(crate) fn observes(&self) -> bool {
        self.settings.may_observe && fatcc_observe::refusal().is_none()
    }

    pub(crate) fn stop_from(&self, task: usize) {
        self.children.stop_from(task);
        self.gate.wake_all();
    }

    pub(crate) fn explain_delay(&self, reason: &str) {
        self.told.call_once(|| {
            let clear_progress: &[u8] = if self.settings.progress { b"\r\x1b[K" } else { b"" };
            print_stderr(&[clear_progress, &own_message("note", reason, self.settings.color)].concat());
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
