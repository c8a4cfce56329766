//! One command from start to end: replay what can be, run the other tasks, and publish.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::{fs, io};

use fatcc_cache::{Digest, Key, Roots};
use fatcc_journal::Lookup;

use super::group::{TaskGroup, common_key, is_constant};
use super::messages::Messages;
use super::publish::{Contents, Delivery, publish};
use super::round::Round;
use crate::admission::Gate;
use crate::arg::File;
use crate::options::RunOptions;
use crate::process::{Children, Printed, Scratch, Severity, Signals};
use crate::remote::Farm;
use crate::reuse::replay::{Completed, Replay};
use crate::reuse::{Cache, Histories};
use crate::role::Role;
use crate::sync::lock;
use crate::task::{Driver, Ended, OnFailure, Outcome, Output, Recipe, STDIN, Unsuited, Work};
use crate::worker::{Log, SharedState, Shortcuts, new_record};

pub fn run(driver: &dyn Driver, options: &RunOptions) -> Result<Outcome, Unsuited> {
    keep_freed_memory();
    let mut messages = Messages::new(driver, options.color);
    let outcome = start(driver, options, &mut messages).unwrap_or_else(|problem| {
        Severity::Error.of(problem).print(options.color);
        Outcome::Failure(1)
    });
    match (outcome, messages.given_up) {
        (Outcome::Failure(_), Some(reason)) => Err(reason),
        _ => Ok(outcome),
    }
}

fn start(driver: &dyn Driver, options: &RunOptions, messages: &mut Messages<'_>) -> Result<Outcome, String> {
    let recipe = driver.recipe(Shortcuts::Allowed);
    let (stdin, mut files) = (File::Scratch(STDIN.into()), HashMap::new());
    // Standard input may be a terminal, so it is read while an interrupt still ends the process.
    if recipe.tasks.iter().any(|task| task.command.stdin.is_some()) {
        io::copy(&mut io::stdin(), files.entry(&stdin).or_insert_with(Vec::new))
            .map_err(|error| format!("cannot read standard input: {error}"))?;
    }
    let children = Arc::new(Children::new(options.environment.clone()));
    let signals =
        Signals::catch(Arc::clone(&children)).map_err(|error| format!("cannot catch signals: {error}"))?;
    let (common_key, groups) = (common_key(&recipe, options), TaskGroup::all_in(&recipe));
    let mut session = Session {
        driver,
        options,
        recipe: &recipe,
        common_key,
        files,
        log: Log::start(),
        children: &children,
        signals: &signals,
    };
    messages.expect(&recipe);
    let left = Vec::from_iter(groups.iter().filter(|group| session.replay(group, messages).is_none()));
    let result = match session.deliveries_from_memory().filter(|_| left.is_empty()) {
        Some(deliveries) => publish(&deliveries, &signals).map(|()| Outcome::Success),
        None => session.build(&left, messages),
    };
    // A command that is given up is logged as that.
    if messages.given_up.is_none()
        && let Err(warning) = session.log.write(options, recipe.units, result != Ok(Outcome::Success), None)
    {
        Severity::Warning.of(warning).print(options.color);
    }
    signals.release().map_or(result, |signal| Ok(Outcome::Interrupted(signal)))
}

struct Session<'a> {
    driver: &'a dyn Driver,
    options: &'a RunOptions,
    recipe: &'a Recipe<'a>,
    common_key: Option<Key>,
    /// The temporary files that are known before any task runs.
    files: HashMap<&'a File, Vec<u8>>,
    log: Log,
    children: &'a Children,
    signals: &'a Signals,
}

impl<'a> Session<'a> {
    fn replay(&mut self, group: &TaskGroup<'a>, messages: &mut Messages<'_>) -> Option<()> {
        let Self { options, recipe, .. } = *self;
        let key = group.key(recipe, self.common_key.as_ref()?, |file| {
            self.files.get(file).map(|bytes| Digest::of(bytes))
        })?;
        let (replay, exports) =
            Replay::restore(&options.files(Roots::new(recipe.roots)), key, group.exports.len())?;
        self.files.extend(group.exports.iter().copied().zip(exports));
        replay.count(options.store.as_ref()?, group.unit.map(|unit| &*recipe.units[unit]));
        for (&place, printed) in group.tasks.iter().zip(replay.printed) {
            let task = &recipe.tasks[place];
            messages.add(group.unit, Ended { task: place, printed, fault: None });
            if !matches!(task.work, Work::Internal(_)) {
                let lookups = vec![Lookup { step: task.label.step.to_owned(), miss: None }];
                self.log.add(
                    place,
                    task.label,
                    fatcc_journal::TaskRecord { lookups, ..new_record(&task.label) },
                );
            }
        }
        Some(())
    }

    fn deliveries_from_memory(&self) -> Option<Vec<Delivery<'_>>> {
        let parts = |output: &Output| {
            output.parts.iter().map(|part| self.files.get(part).map(Vec::as_slice)).collect::<Option<_>>()
        };
        self.recipe
            .outputs
            .iter()
            .map(|output| Some(self.delivery(output, Contents::Bytes(parts(output)?))))
            .collect()
    }

    fn make_scratch(&self) -> io::Result<Scratch> {
        let scratch = Scratch::create(self.options)?;
        self.files.iter().try_for_each(|(file, bytes)| fs::write(file.locate(&scratch.path), bytes))?;
        Ok(scratch)
    }

    fn build(&self, left: &[&TaskGroup<'_>], messages: &mut Messages<'_>) -> Result<Outcome, String> {
        let scratch = self.make_scratch().map_err(|error| {
            let folder = self.options.environment.temporary_folder().display();
            format!("cannot make temporary files in '{folder}': {error}; set TMPDIR to another folder")
        })?;
        let build = self.shared_state(&scratch);
        let mut done = Vec::from_iter(self.recipe.tasks.iter().map(|task| !is_constant(task)));
        left.iter().flat_map(|group| &group.tasks).for_each(|&task| done[task] = false);
        let (mut recipe, second_recipe) = (self.recipe, OnceCell::new());
        let mut round = Round::run(&build, recipe, done, messages);
        if round.must_start_over {
            self.children.cutoff.lift();
            if self.signals.interrupt().is_some() {
                self.children.stop_from(0);
            }
            recipe = second_recipe.get_or_init(|| self.driver.recipe(Shortcuts::Forbidden));
            messages.expect(recipe);
            round = Round::run(&build, recipe, vec![false; recipe.tasks.len()], messages);
        }
        messages.flush();
        let outcome = match (self.signals.interrupt(), round.failure) {
            (Some(signal), _) => Outcome::Interrupted(signal),
            (None, Some((_, code))) => Outcome::Failure(self.driver.exit_code(code)),
            (None, None) if round.must_start_over => Outcome::Failure(1),
            (None, None) => Outcome::Success,
        };
        let in_time = round
            .failure
            .filter(|_| recipe.on_failure == OnFailure::StopLater)
            .map_or(usize::MAX, |(task, _)| task);
        let wanted = recipe.outputs.iter().filter(|output| match outcome {
            Outcome::Success => true,
            Outcome::Failure(_) => {
                output.despite_failure && output.parts.iter().all(|part| round.graph.has_made(part, in_time))
            }
            Outcome::Interrupted(_) => false,
        });
        let files = |output: &Output| {
            Contents::Files(output.parts.iter().map(|part| part.locate(&scratch.path)).collect())
        };
        let deliveries = Vec::from_iter(wanted.map(|output| self.delivery(output, files(output))));
        if outcome == Outcome::Success && second_recipe.get().is_none() {
            left.iter().for_each(|group| _ = self.keep_for_replay(&build, group, &round.printed));
        }
        let published = publish(&deliveries, self.signals);
        for warning in build.finish() {
            Severity::Warning.of(warning).print(self.options.color);
        }
        published.map(|()| outcome)
    }

    fn keep_for_replay(
        &self,
        build: &SharedState<'_>,
        group: &TaskGroup<'_>,
        printed: &HashMap<usize, Printed>,
    ) -> Option<()> {
        let evidence = lock(&build.evidence).remove(&group.unit).unwrap_or_default();
        let tools =
            group.tasks.iter().filter(|&&task| !matches!(self.recipe.tasks[task].work, Work::Internal(_)));
        (evidence.steps.len() == tools.count() && self.options.observes()).then_some(())?;
        let locate = |file: &File| file.locate(&build.scratch.path);
        let key =
            group.key(self.recipe, self.common_key.as_ref()?, |file| Digest::of_file(&locate(file)).ok())?;
        let exports: Vec<PathBuf> = group.exports.iter().map(|file| locate(file)).collect();
        let printed = group.tasks.iter().map(|task| printed.get(task).cloned()).collect::<Option<_>>()?;
        let history = group.unit.map(|unit| build.histories.current(unit));
        Replay::keep(build.cache.as_ref()?, key, Completed { evidence, printed, history, exports: &exports })
    }

    fn delivery<'d>(&self, output: &'d Output, contents: Contents<'d>) -> Delivery<'d> {
        Delivery { path: output.path.as_deref(), manner: self.driver.manner(output), contents }
    }

    fn shared_state<'b>(&'b self, scratch: &'b Scratch) -> SharedState<'b> {
        let Self { options, recipe, children, .. } = *self;
        let (store, cutoff) = (options.store.as_ref(), &children.cutoff);
        let linked =
            recipe.outputs.last().and_then(|output| output.path.as_deref()).unwrap_or(Path::new("-"));
        SharedState {
            options,
            keeps_crashes: recipe.keeps_crashes,
            units: recipe.units,
            scratch,
            children,
            gate: Gate::new(options, Arc::clone(&scratch.janitor), cutoff.clone()),
            cache: store.map(|store| Cache::new(store, options, recipe.roots, cutoff.clone())),
            farm: options.remote_exec.as_ref().map(|address| Farm::new(address, options)),
            histories: Histories::new(store.filter(|_| options.role == Role::Command), recipe.units, linked),
            evidence: Mutex::default(),
            log: &self.log,
            told: Once::new(),
            activities: Mutex::default(),
            warnings: Mutex::default(),
        }
    }
}

/// glibc would hand pages back, or give each thread its own, only to fault them in again. That shows in a hit, which is
/// short, and with each buffer of preprocessed text.
fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (option, value) in
        [(libc::M_ARENA_MAX, 1), (libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 64 << 20)]
    {
        // SAFETY: mallopt only sets the allocator's parameters, under its lock.
        unsafe { libc::mallopt(option, value) };
    }
}
