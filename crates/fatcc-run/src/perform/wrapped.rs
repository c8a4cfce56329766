//! A task whose program is a wrapper. It runs, and the fatcc that it starts in place of the real tool caches that.

use std::fs;

use fatcc_cache::entry;

use crate::command::Command;
use crate::process::Printed;
use crate::program::interception;
use crate::reuse::Verdict;
use crate::role::Role;
use crate::sync::lock;
use crate::worker::{Failure, Worker};

pub(super) fn perform(worker: &mut Worker<'_>, step: &'static str) -> Result<Printed, Failure> {
    lock(&worker.build.evidence).is_incomplete = true;
    let word = worker.own_path("verdict");
    let variables = interception(worker.build.settings)
        .into_iter()
        .flatten()
        .chain([Role::Step(word.clone()).variable()]);
    let command = Command {
        variables: worker.command.variables.iter().cloned().chain(variables).collect(),
        ..worker.command.clone()
    };
    let result = worker.run_command(&command);
    let verdicts: Vec<Verdict> =
        fs::read(word).ok().and_then(|bytes| entry::decode(&bytes)).unwrap_or_default();
    if verdicts.is_empty() {
        worker.record(step, &Verdict::NotCached("a wrapper starts no tool that can be cached".into()));
    }
    verdicts.iter().for_each(|verdict| worker.record(step, verdict));
    result
}
