//! One build from start to end: replay it if that can be, or else run its tasks; then publish.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::{env, fs, io};

use fatcc_cache::{Digest, Files, Key, Roots, bytes_of};
use fatcc_journal::Lookup;
use fatcc_plan::{File, Output};

use super::messages::Messages;
use super::publish::{Contents, Delivery, publish};
use super::round::Round;
use crate::admission::Gate;
use crate::outcome::Outcome;
use crate::process::{Children, Scratch, Signals};
use crate::program::{Tool, variables};
use crate::remote::Farm;
use crate::reuse::replay::{Completed, Replay};
use crate::reuse::{Cache, Histories};
use crate::role::Role;
use crate::settings::Settings;
use crate::sync::lock;
use crate::task::{Compiler, Ended, Recipe, STDIN, Task, Work};
use crate::worker::{Build, Log, Shortcuts, new_record};

pub(crate) fn run(compiler: &dyn Compiler, settings: &Settings) -> Outcome {
    let mut messages = Messages::new(compiler, settings.color);
    let start = |messages: &mut Messages<'_>| {
        let recipe = compiler.recipe(Shortcuts::Allowed);
        // Standard input may be a terminal, so it is read while an interrupt still ends the process.
        let mut stdin = recipe.tasks.iter().any(|task| task.command.stdin.is_some()).then(Vec::new);
        if let Some(text) = &mut stdin {
            io::copy(&mut io::stdin(), text)
                .map_err(|error| format!("cannot read standard input: {error}"))?;
        }
        let children = Arc::new(Children::new());
        let signals = Signals::catch(Arc::clone(&children))
            .map_err(|error| format!("cannot catch signals: {error}"))?;
        let session =
            Session { compiler, settings, log: Log::start(), children: &children, signals: &signals };
        let key = session.replay_key(&recipe);
        let result = match key.and_then(|key| session.replay(&recipe, key, messages)) {
            Some(result) => result,
            None => session.build(&recipe, key, stdin, messages),
        };
        let has_failed = result != Ok(Outcome::Success) && compiler.given_up().is_none();
        if let Err(warning) = session.log.write(settings, recipe.units, has_failed) {
            messages.say("warning", &warning);
        }
        signals.release().map_or(result, |signal| Ok(Outcome::Interrupted(signal)))
    };
    start(&mut messages).unwrap_or_else(|problem: String| {
        messages.say("error", &problem);
        Outcome::Failure(1)
    })
}

struct Session<'a> {
    compiler: &'a dyn Compiler,
    settings: &'a Settings,
    log: Log,
    children: &'a Children,
    signals: &'a Signals,
}

impl Session<'_> {
    /// `None` for a build that could never be all hits, or whose steps the user wants to see or to check.
    fn replay_key(&self, recipe: &Recipe<'_>) -> Option<Digest> {
        let is_ours = |file: &File| matches!(file, File::Scratch(_));
        let can_hit = |task: &Task<'_>| match task.work {
            Work::Cached(_) => true,
            Work::Internal(_) => task.command.reads().all(is_ours),
            Work::Unknown { .. } => false,
        };
        let is_closed = recipe.tasks.iter().all(can_hit) && parts(recipe.outputs).all(is_ours);
        let Settings { trace, verbose, verify, may_observe, role, preambles, .. } = self.settings;
        if !is_closed || trace.is_some() || *verbose || *verify > 0 || !may_observe || *role != Role::Command
        {
            return None;
        }
        let mut key = Key::new("replay")
            .field("folder", bytes_of(&env::current_dir().ok()?))
            .field("PWD", bytes_of(&env::var_os("PWD").unwrap_or_default()))
            .fields("variable", variables::for_key(Tool::Nvcc, &[], &Roots::default()))
            .field("PATH", bytes_of(&env::var_os("PATH").unwrap_or_default()))
            .field("preambles", [*preambles as u8]);
        for task in &recipe.tasks {
            key = task.command.spell(key);
        }
        key = key.fields("appearance", recipe.tasks.first().map(|task| task.command.appearance()));
        for part in parts(recipe.outputs) {
            key = key.field("part", bytes_of(&part.locate(Path::new(""))));
        }
        // A step may make up an id, which no other output may share.
        key = key.fields("output", recipe.outputs.iter().flat_map(|output| &output.path).map(bytes_of));
        for (name, folder) in recipe.roots {
            key = key.field(name, bytes_of(folder));
        }
        Some(key.finish())
    }

    fn replay(
        &self,
        recipe: &Recipe<'_>,
        key: Digest,
        messages: &mut Messages<'_>,
    ) -> Option<Result<Outcome, String>> {
        let store = self.settings.store.as_ref()?;
        let (mut replay, body) = Replay::find(&Files::new(Some(store), Roots::new(recipe.roots)), key)?;
        let mut files = replay.restore(&body, parts(recipe.outputs).count())?.into_iter();
        messages.expect(&recipe.tasks);
        for (task, printed) in std::mem::take(&mut replay.printed) {
            messages.add(recipe.tasks[task].label.unit, Ended { task, printed, fault: None });
        }
        let mut deliveries = Vec::new();
        for output in recipe.outputs {
            deliveries.push(
                self.delivery(output, Contents::Bytes(files.by_ref().take(output.parts.len()).collect())),
            );
        }
        let published = publish(&deliveries, self.signals);
        replay.count(store, recipe.units);
        for (place, task) in
            recipe.tasks.iter().enumerate().filter(|(_, task)| !matches!(task.work, Work::Internal(_)))
        {
            let lookups = vec![Lookup { step: task.label.with_target(), miss: None }];
            self.log.add(place, task.label, fatcc_journal::Task { lookups, ..new_record(&task.label) });
        }
        Some(published.map(|()| Outcome::Success))
    }

    fn build(
        &self,
        recipe: &Recipe<'_>,
        replay_key: Option<Digest>,
        stdin: Option<Vec<u8>>,
        messages: &mut Messages<'_>,
    ) -> Result<Outcome, String> {
        let make_scratch = || {
            let scratch = Scratch::create(self.settings)?;
            stdin.map_or(Ok(()), |text| fs::write(scratch.path.join(STDIN), text))?;
            io::Result::Ok(scratch)
        };
        let scratch = make_scratch().map_err(|error| {
            let folder = env::temp_dir();
            format!(
                "cannot make temporary files in '{}': {error}; set TMPDIR to another folder",
                folder.display()
            )
        })?;
        let build = self.shared_state(recipe, &scratch);

        let mut round = Round::run(&build, recipe, messages);
        let second_recipe;
        let mut recipe = recipe;
        if round.must_start_over {
            self.children.cutoff.lift();
            if self.signals.interrupt().is_some() {
                self.children.stop_from(0);
            }
            lock(&build.evidence).is_incomplete = true;
            second_recipe = self.compiler.recipe(Shortcuts::Forbidden);
            recipe = &second_recipe;
            round = Round::run(&build, recipe, messages);
        }
        messages.flush();

        let outcome = match (self.signals.interrupt(), round.failure) {
            (Some(signal), _) => Outcome::Interrupted(signal),
            (None, Some((_, code))) => Outcome::Failure(code),
            (None, None) if round.must_start_over => Outcome::Failure(1),
            (None, None) => Outcome::Success,
        };
        let wanted = recipe.outputs.iter().filter(|output| match outcome {
            Outcome::Success => true,
            Outcome::Failure(_) => {
                output.despite_failure && output.parts.iter().all(|part| round.graph.has_made(part))
            }
            Outcome::Interrupted(_) => false,
        });
        let files = |output: &Output| {
            Contents::Files(output.parts.iter().map(|part| part.locate(&scratch.path)).collect())
        };
        let deliveries: Vec<Delivery<'_>> =
            wanted.map(|output| self.delivery(output, files(output))).collect();
        if let (Outcome::Success, Some(key)) = (outcome, replay_key) {
            keep_for_replay(&build, recipe, key, round);
        }
        let published = publish(&deliveries, self.signals);
        for warning in build.finish() {
            messages.say("warning", &warning);
        }
        published.map(|()| outcome)
    }

    fn delivery<'a>(&self, output: &'a Output, contents: Contents<'a>) -> Delivery<'a> {
        Delivery { path: output.path.as_deref(), manner: self.compiler.manner(output), contents }
    }

    fn shared_state<'a>(&'a self, recipe: &'a Recipe<'a>, scratch: &'a Scratch) -> Build<'a> {
        let (settings, cutoff) = (self.settings, &self.children.cutoff);
        let store = settings.store.as_ref();
        let linked =
            recipe.outputs.last().and_then(|output| output.path.as_deref()).unwrap_or(Path::new("-"));
        Build {
            settings,
            keeps_crashes: recipe.keeps_crashes,
            units: recipe.units,
            scratch,
            children: self.children,
            gate: Gate::new(settings, Arc::clone(&scratch.janitor), cutoff.clone()),
            cache: store.map(|store| Cache::new(store, settings, recipe.roots, cutoff.clone())),
            farm: settings.remote_exec.as_deref().map(|url| Farm::new(url, settings)),
            histories: Histories::new(store.filter(|_| settings.role == Role::Command), recipe.units, linked),
            evidence: Mutex::default(),
            log: &self.log,
            told: Once::new(),
            activities: Mutex::default(),
            warnings: Mutex::default(),
        }
    }
}

fn parts(outputs: &[Output]) -> impl Iterator<Item = &File> {
    outputs.iter().flat_map(|output| &output.parts)
}

fn keep_for_replay(build: &Build<'_>, recipe: &Recipe<'_>, key: Digest, round: Round<'_>) -> Option<()> {
    let evidence = std::mem::take(&mut *lock(&build.evidence));
    let tools = recipe.tasks.iter().filter(|task| !matches!(task.work, Work::Internal(_)));
    if evidence.steps.len() != tools.count() || !build.observes() {
        return None;
    }
    let parts: Vec<PathBuf> = parts(recipe.outputs).map(|part| part.locate(&build.scratch.path)).collect();
    let histories = (0..recipe.units.len()).map(|unit| build.histories.current(unit)).collect();
    let completed = Completed { evidence, printed: round.printed, histories, parts: &parts };
    Replay::keep(build.cache.as_ref()?, key, completed)
}
