//! The loop that starts each task as soon as its inputs exist.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Scope};

use super::graph::Graph;
use super::messages::Messages;
use super::progress::{Progress, REDRAW};
use crate::admission::Ticket;
use crate::perform::perform;
use crate::process::Printed;
use crate::task::{Ended, Fault, OnFailure, Recipe};
use crate::worker::{Failure, SharedState};

/// Tasks that wait for a slot or a server cost only a thread, but there is no use in thousands.
const MAX_THREADS: usize = 256;

type TaskResult = (usize, Result<Printed, Failure>);

/// One run through the tasks of a recipe.
pub(super) struct Round<'a> {
    build: &'a SharedState<'a>,
    recipe: &'a Recipe<'a>,
    progress: Progress,
    running: usize,
    pub graph: Graph,
    pub printed: HashMap<usize, Printed>,
    /// The task whose failure counts, and the code to exit with.
    pub failure: Option<(usize, u8)>,
    pub must_start_over: bool,
}

impl<'a> Round<'a> {
    pub(super) fn run(
        build: &'a SharedState<'a>,
        recipe: &'a Recipe<'a>,
        done: Vec<bool>,
        messages: &mut Messages<'_>,
    ) -> Self {
        let mut round = Self {
            build,
            recipe,
            progress: Progress::new(),
            running: 0,
            graph: Graph::of(&recipe.tasks, done),
            printed: HashMap::new(),
            failure: None,
            must_start_over: false,
        };

        let (sender, reports) = mpsc::channel();
        thread::scope(|scope| {
            round.start_ready_tasks(scope, &sender);
            while round.running > 0 {
                if let Ok((task, result)) = reports.recv_timeout(REDRAW) {
                    round.task_ended(task, result, messages);
                }
                if build.children.cutoff.stops_all() {
                    build.gate.wake_all();
                }
                round.start_ready_tasks(scope, &sender);
                round.progress.draw(build, &recipe.tasks, &round.graph);
            }
        });
        round.progress.clear();
        round
    }

    fn start_ready_tasks<'scope>(&mut self, scope: &'scope Scope<'scope, '_>, reports: &Sender<TaskResult>)
    where
        'a: 'scope,
    {
        let (build, recipe) = (self.build, self.recipe);
        let most = MAX_THREADS.max(4 * build.options.slots.get());
        while self.running < most
            && let Some(ticket) = self.graph.next_ready()
        {
            if build.children.cutoff.stops(ticket.task) {
                continue;
            }
            self.running += 1;
            build.gate.queue(ticket);
            let sender = reports.clone();
            let work = move || _ = sender.send((ticket.task, work(build, recipe, ticket)));
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, work) {
                build.gate.leave(ticket);
                let _ = reports
                    .send((ticket.task, Err(Failure::ours(format!("cannot start a thread: {error}")))));
            }
        }
    }

    fn task_ended(&mut self, task: usize, result: Result<Printed, Failure>, messages: &mut Messages<'_>) {
        self.running -= 1;
        self.progress.clear();
        let label = self.recipe.tasks[task].label;
        let subject = || label.in_words(self.recipe.units);
        let (printed, failure) = match result {
            Ok(printed) => (printed, None),
            Err(Failure::Stopped) => return,
            Err(Failure::StartOver) => {
                self.must_start_over = true;
                return self.build.stop_from(0);
            }
            Err(Failure::Refused { code, printed }) => {
                (printed, Some((code, Fault::Refused(format!("{} failed with exit code {code}", subject())))))
            }
            Err(Failure::Other { problem, printed }) => {
                (printed, Some((1, Fault::Other(format!("{} failed: {problem}", subject())))))
            }
        };
        let printed = Printed { stderr: self.build.scratch.hide(&printed.stderr), ..printed };
        let (code, fault) = failure.unzip();
        match code {
            Some(code) => self.fail(task, code),
            None => {
                self.graph.succeed(task);
                self.printed.insert(task, printed.clone());
            }
        }
        messages.add(label.unit, Ended { task, printed, fault });
    }

    fn fail(&mut self, task: usize, code: u8) {
        match self.recipe.on_failure {
            OnFailure::StopAll => {
                self.failure.get_or_insert((task, code));
                self.build.stop_from(0);
            }
            OnFailure::StopLater => {
                self.failure = self.failure.into_iter().chain([(task, code)]).min();
                self.build.stop_from(task);
            }
        }
    }
}

/// Does a task. One that never reported would leave the build waiting for ever, so a panic is a failure too.
fn work(build: &SharedState<'_>, recipe: &Recipe<'_>, ticket: Ticket) -> Result<Printed, Failure> {
    catch_unwind(AssertUnwindSafe(|| perform(build, &recipe.tasks[ticket.task], ticket)))
        .unwrap_or_else(|_| Err(Failure::ours("fatcc has a bug; please report it".into())))
}
