//! A task whose program is a wrapper. It runs, and the fatcc that it starts in place of the real tool caches that.

use std::fs;

use fatcc_cache::entry;

use crate::process::Printed;
use crate::program::interception;
use crate::reuse::Verdict;
use crate::role::Role;
use crate::sync::lock;
use crate::worker::{Failure, Worker};

pub(super) fn perform(worker: &mut Worker<'_>, step: &'static str) -> Result<Printed, Failure> {
    lock(&worker.build.evidence).entry(worker.label.unit).or_default().is_incomplete = true;
    let word = worker.own_path("verdict");
    let variables =
        interception(worker.build.options).into_iter().flatten().chain([Role::Step(word.clone()).variable()]);
    let mut command = worker.command.clone();
    command.variables.set.extend(variables);
    let result = worker.run_command(worker.label.step, &command);
    let verdicts: Vec<Verdict> =
        fs::read(word).ok().and_then(|bytes| entry::decode(&bytes)).unwrap_or_default();
    if verdicts.is_empty() {
        worker.record(step, &Verdict::not_cached("a wrapper starts no tool that can be cached"));
    }
    verdicts.iter().for_each(|verdict| worker.record(step, verdict));
    result
}
