//! The loop that starts each job as soon as its inputs exist.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::{env, fs, io};

use fatcc_cache::Moment;
use fatcc_plan::{Action, File, Job, Plan};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use crate::admission::Ticket;
use crate::graph::Graph;
use crate::messages::Messages;
use crate::process::Said;
use crate::progress::{Progress, REDRAW};
use crate::publish::publish;
use crate::shared::Build;
use crate::worker::{Failure, STDIN, Worker};
use crate::{Outcome, Settings, lock};

/// Jobs that wait for a slot or a server cost only a thread, but there is no use in thousands.
const MAX_THREADS: usize = 256;

enum Event {
    Done(usize, Result<Said, Failure>),
    Signal(i32),
}

pub(crate) fn run(plan: &Plan, settings: &Settings) -> Outcome {
    let mut messages = Messages::new(plan, settings.color);
    let (mut signals, scratch) = match prepare(plan) {
        Ok(prepared) => prepared,
        Err(error) => {
            let folder = env::temp_dir();
            messages.error(&format!(
                "cannot make temporary files in '{}': {error}; set TMPDIR to another folder",
                folder.display()
            ));
            return Outcome::Failure(1);
        }
    };
    let (sender, events) = mpsc::channel();
    let (signal_sender, signal_handle) = (sender.clone(), signals.handle());
    thread::spawn(move || signals.forever().try_for_each(|signal| signal_sender.send(Event::Signal(signal))));

    let build = Build::new(plan, settings, scratch.path());
    let mut schedule = Schedule {
        build: &build,
        messages: &mut messages,
        graph: Graph::of(plan),
        progress: Progress::new(&build),
        sender,
        running: 0,
        outcome: Outcome::Success,
    };
    schedule.replay_or_run(&events);
    let Schedule { graph, mut outcome, .. } = schedule;

    messages.flush();
    if let Err(problem) = publish(plan, scratch.path(), outcome, &|file| graph.has_made(file)) {
        messages.error(&problem);
        if outcome == Outcome::Success {
            outcome = Outcome::Failure(1);
        }
    }
    for warning in build.finish() {
        messages.warning(&warning);
    }
    signal_handle.close();
    outcome
}

/// Catches signals, and makes the temporary folder.
fn prepare(plan: &Plan) -> io::Result<(Signals, TempDir)> {
    // Standard input may be a terminal, so it is read while an interrupt still ends the process.
    let reads_stdin =
        |job: &Job| matches!(&job.action, Action::Pass(pass) if pass.source == File::Given("-".into()));
    let mut stdin = plan.jobs.iter().any(reads_stdin).then(Vec::new);
    if let Some(text) = &mut stdin {
        io::copy(&mut io::stdin(), text)?;
    }
    let signals = Signals::new([SIGINT, SIGTERM])?;
    let scratch =
        tempfile::Builder::new().prefix("fatcc-").tempdir_in(std::path::absolute(env::temp_dir())?)?;
    if let Some(text) = stdin {
        fs::write(scratch.path().join(STDIN), text)?;
    }
    Ok((signals, scratch))
}

struct Schedule<'a, 'plan> {
    build: &'a Build<'a>,
    messages: &'a mut Messages<'plan>,
    graph: Graph,
    progress: Progress<'a>,
    sender: Sender<Event>,
    running: usize,
    outcome: Outcome,
}

impl<'a> Schedule<'a, '_> {
    fn replay_or_run(&mut self, events: &Receiver<Event>) {
        let started = Moment::now();
        if let Some(said) = self.build.replay() {
            for (job, said) in said {
                self.messages.job_ended(job, Ok(said), self.build.scratch);
                self.graph.succeed(job);
            }
            return;
        }
        self.graph.start(self.build.plan, |job| self.build.histories.expected_weight(job));
        thread::scope(|scope| {
            while self.start_ready_jobs(scope) {
                match events.recv_timeout(REDRAW) {
                    Ok(Event::Done(job, result)) => self.job_ended(job, result),
                    Ok(Event::Signal(signal)) => self.interrupt(signal),
                    Err(_) => {}
                }
                self.progress.draw(&self.graph);
            }
        });
        self.progress.clear();
        if self.outcome == Outcome::Success {
            self.build.keep_for_replay(started);
        }
    }

    /// Returns whether any job has yet to report.
    fn start_ready_jobs<'scope>(&mut self, scope: &'scope Scope<'scope, '_>) -> bool
    where
        'a: 'scope,
    {
        let most = MAX_THREADS.max(4 * self.build.settings.slots.get());
        while self.outcome == Outcome::Success
            && self.running < most
            && let Some(ticket) = self.graph.next_ready()
        {
            self.running += 1;
            let (build, sender) = (self.build, self.sender.clone());
            let work = move || _ = sender.send(Event::Done(ticket.job, work(build, ticket)));
            // Packing takes less time than starting a thread.
            if matches!(build.plan.jobs[ticket.job].action, Action::Pack { .. }) {
                work();
                continue;
            }
            build.gate.queue(ticket);
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, work) {
                self.job_ended(ticket.job, Err(Failure::ours(format!("cannot start a thread: {error}"))));
            }
        }
        self.running > 0
    }

    fn job_ended(&mut self, job: usize, result: Result<Said, Failure>) {
        self.running -= 1;
        self.progress.clear();
        if let Ok(said) = &result {
            self.graph.succeed(job);
            if let Some(cache) = &self.build.cache {
                lock(&cache.evidence).said.push((job, said.clone()));
            }
        }
        let exit_code = self.messages.job_ended(job, result, self.build.scratch);
        if let (Some(code), Outcome::Success) = (exit_code, self.outcome) {
            self.outcome = Outcome::Failure(code);
            self.build.stop();
        }
    }

    fn interrupt(&mut self, signal: i32) {
        self.outcome = Outcome::Interrupted(signal);
        self.build.stop();
        // A server cannot be killed like a tool, so a wait for one is abandoned.
        if self.build.waits_for_server() {
            self.progress.clear();
            self.build.children.janitor.dismiss();
            let _ = fs::remove_dir_all(self.build.scratch);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
}

/// Does a job. One that never reported would leave the build waiting for ever, so a panic is a failure too.
fn work(build: &Build<'_>, ticket: Ticket) -> Result<Said, Failure> {
    catch_unwind(AssertUnwindSafe(|| Worker::new(build, ticket).work()))
        .unwrap_or_else(|_| Err(Failure::ours("fatcc has a bug; please report it".into())))
}
