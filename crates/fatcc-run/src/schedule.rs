//! The graph of jobs, and the loop that starts each as soon as its inputs exist.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc;
use std::{fs, io, thread};

use fatcc_cache::Moment;
use fatcc_plan::{Action, File, Plan};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::admission::Ticket;
use crate::messages::Messages;
use crate::process::Said;
use crate::progress::{Progress, REDRAW};
use crate::worker::{Build, Failure, STDIN, Worker};
use crate::{Outcome, Settings, lock, publish};

/// Jobs that wait for a slot or a server cost only a thread, but there is no use in thousands.
const MAX_THREADS: usize = 256;

struct Graph {
    /// The jobs that read each job's outputs.
    readers: Vec<Vec<usize>>,
    /// How many jobs each still waits for.
    unmet: Vec<usize>,
    /// The weight of the longest chain that each begins.
    urgency: Vec<u32>,
    writers: HashMap<File, usize>,
}

impl Graph {
    fn of(plan: &Plan) -> Self {
        let count = plan.jobs.len();
        let mut graph = Self {
            readers: vec![Vec::new(); count],
            unmet: vec![0; count],
            urgency: vec![0; count],
            writers: HashMap::new(),
        };
        for (index, job) in plan.jobs.iter().enumerate() {
            let (inputs, outputs) = job.files();
            for &writer in inputs.iter().filter_map(|input| graph.writers.get(input)) {
                graph.readers[writer].push(index);
                graph.unmet[index] += 1;
            }
            graph.writers.extend(outputs.into_iter().map(|output| (output, index)));
        }
        for index in (0..count).rev() {
            let rest = graph.readers[index].iter().map(|&reader| graph.urgency[reader]).max();
            graph.urgency[index] = plan.jobs[index].step.weight() + rest.unwrap_or(0);
        }
        graph
    }

    fn ticket(&self, job: usize) -> Ticket {
        Ticket { urgency: Reverse(self.urgency[job]), job }
    }
}

enum Event {
    Done(usize, Result<Said, Failure>),
    Signal(i32),
}

pub(crate) fn run(plan: &Plan, settings: &Settings) -> Outcome {
    let mut messages = Messages::new(plan, settings.color);
    // Standard input may be a terminal, so it is read while an interrupt still ends the process.
    let reads_stdin = plan
        .jobs
        .iter()
        .any(|job| matches!(&job.action, Action::Pass(pass) if pass.source == File::Given("-".into())));
    let mut stdin = Vec::new();
    let prepared = (|| {
        if reads_stdin {
            io::copy(&mut io::stdin(), &mut stdin)?;
        }
        let signals = Signals::new([SIGINT, SIGTERM])?;
        let scratch = tempfile::Builder::new()
            .prefix("fatcc-")
            .tempdir_in(std::path::absolute(std::env::temp_dir())?)?;
        if reads_stdin {
            fs::write(scratch.path().join(STDIN), &stdin)?;
        }
        io::Result::Ok((signals, scratch))
    })();
    let (mut signals, scratch) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => {
            messages.error(&format!(
                "cannot make temporary files in '{}': {error}; set TMPDIR to another folder",
                std::env::temp_dir().display()
            ));
            return Outcome::Failure(1);
        }
    };

    let build = Build::new(plan, settings, scratch.path());
    let (sender, events) = mpsc::channel();
    let (signal_sender, signal_handle) = (sender.clone(), signals.handle());
    thread::spawn(move || signals.forever().try_for_each(|signal| signal_sender.send(Event::Signal(signal))));

    let mut graph = Graph::of(plan);
    let started = Moment::now();
    let (mut outcome, finished) = match build.replay() {
        Some(said) => {
            said.into_iter().for_each(|(job, said)| _ = messages.job_ended(job, Ok(said), scratch.path()));
            (Outcome::Success, vec![true; plan.jobs.len()])
        }
        None => {
            let ended = run_jobs(&build, &mut graph, (&sender, &events), &mut messages);
            (ended.0 == Outcome::Success).then(|| build.keep_for_replay(started));
            ended
        }
    };
    messages.flush();
    let made = |file: &File| graph.writers.get(file).is_none_or(|&job| finished[job]);
    if let Err(problem) = publish::publish(plan, scratch.path(), outcome, &made) {
        messages.error(&problem);
        outcome = if outcome == Outcome::Success { Outcome::Failure(1) } else { outcome };
    }
    build.finish().iter().for_each(|warning| messages.warning(warning));
    signal_handle.close();
    outcome
}

/// Returns how the jobs ended, and which of them succeeded.
fn run_jobs(
    build: &Build<'_>,
    graph: &mut Graph,
    (sender, events): (&mpsc::Sender<Event>, &mpsc::Receiver<Event>),
    messages: &mut Messages<'_>,
) -> (Outcome, Vec<bool>) {
    let plan = build.plan;
    let mut ready: BTreeSet<Ticket> =
        (0..plan.jobs.len()).filter(|&job| graph.unmet[job] == 0).map(|job| graph.ticket(job)).collect();
    let (mut outcome, mut finished, mut running) = (Outcome::Success, vec![false; plan.jobs.len()], 0);
    let mut progress = Progress::new(build);
    thread::scope(|scope| {
        loop {
            while outcome == Outcome::Success
                && running < MAX_THREADS.max(4 * build.settings.slots.get())
                && let Some(ticket) = ready.pop_first()
            {
                let is_ours = matches!(plan.jobs[ticket.job].action, Action::Pack { .. });
                // A job that never reported would leave the build waiting for ever.
                let work = move || {
                    let result = catch_unwind(AssertUnwindSafe(|| Worker::new(build, ticket).work()));
                    sender.send(Event::Done(
                        ticket.job,
                        result.unwrap_or_else(|_| {
                            Err(Failure::ours("fatcc has a bug; please report it".into()))
                        }),
                    ))
                };
                running += 1;
                // Packing takes less time than starting a thread.
                if is_ours {
                    let _ = work();
                    continue;
                }
                build.gate.queue(ticket);
                if let Err(error) = thread::Builder::new().spawn_scoped(scope, work) {
                    let _ = sender.send(Event::Done(
                        ticket.job,
                        Err(Failure::ours(format!("cannot start a thread: {error}"))),
                    ));
                }
            }
            if running == 0 {
                break;
            }
            match events.recv_timeout(REDRAW) {
                Ok(Event::Done(job, result)) => {
                    running -= 1;
                    progress.clear();
                    finished[job] = result.is_ok();
                    if let (Some(cache), Ok(said)) = (&build.cache, &result) {
                        lock(&cache.evidence).said.push((job, said.clone()));
                    }
                    if let Some(code) =
                        messages.job_ended(job, result, build.scratch).filter(|_| outcome == Outcome::Success)
                    {
                        outcome = Outcome::Failure(code);
                        build.stop();
                    }
                    for reader in std::mem::take(&mut graph.readers[job]) {
                        graph.unmet[reader] -= 1;
                        ready.extend((graph.unmet[reader] == 0).then(|| graph.ticket(reader)));
                    }
                }
                Ok(Event::Signal(signal)) => {
                    outcome = Outcome::Interrupted(signal);
                    build.stop();
                    // A server cannot be killed like a tool, so a wait for one is abandoned.
                    if build.waits_for_server() {
                        progress.clear();
                        abandon(build, build.scratch, signal);
                    }
                }
                Err(_) => {}
            }
            progress.draw(&finished);
        }
    });
    progress.clear();
    (outcome, finished)
}

fn abandon(build: &Build<'_>, scratch: &Path, signal: i32) {
    build.children.janitor.dismiss();
    let _ = fs::remove_dir_all(scratch);
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}
