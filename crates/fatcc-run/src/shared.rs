//! What the jobs of one build share.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use fatcc_plan::Plan;

use crate::Settings;
use crate::admission::Gate;
use crate::cache::Cache;
use crate::farm::Farm;
use crate::history::Histories;
use crate::janitor::Janitor;
use crate::process::Children;
use crate::trace::Trace;

pub(crate) struct Build<'a> {
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    pub scratch: &'a Path,
    pub children: Children,
    pub gate: Gate,
    pub cache: Option<Cache<'a>>,
    pub farm: Option<Farm<'a>>,
    pub histories: Histories<'a>,
    pub trace: Trace,
    /// What each job that has a seat is doing.
    pub activities: Mutex<BTreeMap<usize, &'static str>>,
}

impl<'a> Build<'a> {
    pub(crate) fn new(plan: &'a Plan, settings: &'a Settings, scratch: &'a Path) -> Self {
        let janitor = Arc::new(Janitor::new(settings, scratch));
        Self {
            plan,
            settings,
            scratch,
            gate: Gate::new(settings, Arc::clone(&janitor)),
            children: Children::new(janitor, scratch),
            cache: settings.store.as_ref().map(|store| Cache::new(store, plan, settings)),
            farm: settings.remote_exec.as_deref().map(|url| Farm::new(url, settings.store.as_ref())),
            histories: Histories::new(plan, settings.store.as_ref()),
            trace: Trace::new(),
            activities: Mutex::default(),
        }
    }

    pub(crate) fn stop(&self) {
        self.children.stop();
        self.gate.close();
    }

    pub(crate) fn waits_for_server(&self) -> bool {
        self.farm.as_ref().is_some_and(|farm| farm.server.is_busy())
            || self.cache.as_ref().is_some_and(Cache::waits_for_server)
    }

    /// Saves what was learnt, and returns any warnings.
    pub(crate) fn finish(self) -> Vec<String> {
        self.histories.save();
        let mut warnings = Vec::from_iter(self.cache.and_then(Cache::finish));
        warnings.extend(self.farm.and_then(|farm| farm.server.warning()));
        warnings.extend(self.settings.trace.as_ref().and_then(|path| self.trace.write(path).err()));
        // The gate returns its tokens before the janitor is told that all is well.
        drop(self.gate);
        self.children.janitor.dismiss();
        warnings
    }
}
