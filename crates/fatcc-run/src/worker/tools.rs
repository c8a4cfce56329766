//! Running the tools of one task.

use std::fs;
use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Instant;

use bstr::ByteSlice;
use bytesize::ByteSize;
use fatcc_plan::File;
use fatcc_remote::Outcome;

use super::failure::Failure;
use super::reproducer::Reproducer;
use super::shared::Build;
use crate::admission::{ALONE, Permit, Ticket};
use crate::command::Command;
use crate::label::{Cost, Label};
use crate::process::{Conventions, Event, Finished, Launch, Printed};
use crate::remote::FarmJob;
use crate::reuse::Verdict;
use crate::sync::lock;

/// In a trace, work that takes no slot is drawn in a lane for its task, from this number on.
const LANES_WITHOUT_SLOT: usize = 1000;

/// Something that a tool does halfway, and that makes a descriptor readable.
pub(crate) struct Watch<'a> {
    pub descriptor: BorrowedFd<'a>,
    /// What a trace calls the tool's work before it and after it.
    pub phases: [&'static str; 2],
    /// Is told how much the tool has written to standard error, and returns whether it should go on.
    pub on_ready: &'a mut dyn FnMut(usize) -> bool,
}

/// One try at running a tool.
pub(crate) enum Attempt {
    Ended(Finished),
    /// It ran out of memory, and should be tried again now that more is reserved.
    Again,
}

/// One task, as it runs.
pub(crate) struct Worker<'a> {
    pub build: &'a Build<'a>,
    pub label: Label,
    /// The plain way to do the task.
    pub command: &'a Command,
    ticket: Ticket,
    permit: Option<Permit<'a>>,
    guessed_memory: u64,
    /// The memory to reserve, once a run has shown the estimate to be too low.
    proven_memory: Option<u64>,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        build: &'a Build<'a>,
        ticket: Ticket,
        label: Label,
        cost: Cost,
        command: &'a Command,
    ) -> Self {
        Self { build, label, command, ticket, permit: None, guessed_memory: cost.memory, proven_memory: None }
    }

    pub(crate) fn path(&self, file: &File) -> PathBuf {
        file.locate(&self.build.scratch.path)
    }

    /// A temporary path that is this task's alone.
    pub(crate) fn own_path(&self, name: &str) -> PathBuf {
        self.build.scratch.path.join(format!("job{}.{name}", self.ticket.task))
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.build.children.cutoff.stops(self.ticket.task)
    }

    /// Tells `cache stats` and `cache why` what became of this task, or of a part of it.
    pub(crate) fn record(&self, step: &'static str, verdict: &Verdict<'_>) {
        let Some(cache) = &self.build.cache else { return };
        match verdict {
            Verdict::Hit => cache.count("hits", step),
            Verdict::Miss(_) => cache.count("misses", step),
            Verdict::NotCached(reason) => cache.count("not cached", reason),
        }
        self.build.histories.record(&Label { step, ..self.label }, verdict);
    }

    fn memory_needed(&self) -> u64 {
        let known = || self.build.histories.peak(&self.label).map(|peak| peak + peak / 8);
        self.proven_memory.or_else(known).unwrap_or(self.guessed_memory)
    }

    /// Waits for a slot, unless the task has one. It is kept from one tool to the next.
    pub(crate) fn acquire_slot(&mut self) -> Result<&mut Permit<'a>, Failure> {
        let permit = self.permit.take().or_else(|| self.build.gate.enter(self.ticket, self.memory_needed()));
        Ok(self.permit.insert(permit.ok_or(Failure::Stopped)?))
    }

    /// Gives up the slot, or the place in line, before a wait that uses no core.
    pub(crate) fn release_slot(&mut self) {
        self.permit = None;
        self.build.gate.leave(self.ticket);
        lock(&self.build.activities).remove(&self.ticket.task);
    }

    /// Runs the task's command just as it is declared.
    pub(crate) fn run_plainly(&mut self) -> Result<Printed, Failure> {
        let printed = self.run(self.label.step, &self.command.launch(&self.build.scratch.path))?;
        for path in self.command.names_scratch_in.iter().map(|file| self.path(file)) {
            let rewritten = fs::read(&path).and_then(|text| fs::write(&path, self.without_scratch(&text)));
            rewritten.map_err(|error| Failure::file(&path, &error))?;
        }
        Ok(Printed { stderr: self.without_scratch(&printed.stderr), ..printed })
    }

    pub(crate) fn without_scratch(&self, text: &[u8]) -> Vec<u8> {
        self.build.scratch.hide(text)
    }

    /// Runs a tool, and returns what it printed if it succeeds.
    pub(crate) fn run(&mut self, activity: &'static str, launch: &Launch) -> Result<Printed, Failure> {
        let finished = self.run_to_end(activity, launch)?;
        self.judge(finished)
    }

    pub(crate) fn run_to_end(
        &mut self,
        activity: &'static str,
        launch: &Launch,
    ) -> Result<Finished, Failure> {
        loop {
            if let Attempt::Ended(finished) = self.attempt(activity, launch, None)? {
                return Ok(finished);
            }
        }
    }

    pub(crate) fn attempt(
        &mut self,
        activity: &'static str,
        launch: &Launch,
        mut watch: Option<Watch<'_>>,
    ) -> Result<Attempt, Failure> {
        let (build, task, reserved) = (self.build, self.ticket.task, self.memory_needed());
        let (mut launch, arguments) = (launch.clone(), self.own_path("arguments"));
        launch.shorten(&arguments).map_err(|error| Failure::file(&arguments, &error))?;
        let permit = self.acquire_slot()?;
        lock(&build.activities).insert(task, activity);

        let (started, descriptor) = (Instant::now(), watch.as_ref().map(|watch| watch.descriptor));
        let (mut halfway, mut crowded, mut overdue) = (None, false, None);
        let mut watcher = |event: Event| match event {
            Event::Watched { stderr_length } => watch.as_mut().is_none_or(|watch| {
                halfway = Some((Instant::now(), watch.phases));
                (watch.on_ready)(stderr_length)
            }),
            Event::Tick { running, resident } => {
                crowded = !permit.memory.update(resident);
                overdue = build.settings.timeout.filter(|&limit| running > limit);
                !crowded && overdue.is_none()
            }
        };
        let finished = build
            .children
            .run(task, &launch, build.scratch, descriptor, &mut watcher)
            .map_err(|error| Failure::ours(format!("cannot run '{}': {error}", launch.program.display())))?;
        let (lane, ended) = (permit.lane, Instant::now());
        match halfway {
            None => self.span_in(lane, activity, started, ended),
            Some((_, [first, second])) if finished.halted || first == second => {
                self.span_in(lane, first, started, ended)
            }
            Some((split, [first, second])) => {
                self.span_in(lane, first, started, split);
                self.span_in(lane, second, split, ended);
            }
        }
        build.histories.note_peak(&self.label, finished.peak);

        if self.is_stopped() && finished.status.signal().is_some() {
            return Err(Failure::Stopped);
        }
        if let Some(limit) = overdue {
            let problem =
                format!("it was stopped after {} s, the limit that FATCC_TIMEOUT sets", limit.as_secs_f32());
            return Err(Failure::Other { problem, printed: finished.printed });
        }
        if crowded {
            // Older tasks need the memory that this one has taken beyond its reservation.
            self.proven_memory = Some(reserved.max(finished.peak).saturating_mul(2));
        } else if finished.halted || !ran_out_of_memory(&finished, launch.conventions) {
            return Ok(Attempt::Ended(finished));
        } else if reserved == ALONE {
            let problem = format!(
                "it ran out of memory even with nothing else running, after taking {}; free more than that, or split the source",
                ByteSize(finished.peak).display().si()
            );
            return Err(Failure::Other { problem, printed: finished.printed });
        } else {
            self.proven_memory = Some(ALONE);
        }
        self.release_slot();
        Ok(Attempt::Again)
    }

    /// Runs a tool on the farm. `None` unless it succeeds there.
    pub(crate) fn run_remotely(&mut self, step: &str, job: FarmJob<'_>) -> Option<Outcome> {
        let farm = self.build.farm.as_ref().filter(|farm| farm.server.is_up())?;
        self.release_slot();
        let (started, activity) = (Instant::now(), format!("remote {step}"));
        let outcome = farm.execute(job, || self.is_stopped())?;
        self.span(&activity, started);
        // A failure is run again here, so that it reads as a local one and a worker's fault is not ours.
        if let Some(cache) = &self.build.cache {
            cache.count("build farm", if outcome.exit_code == 0 { &activity } else { "failed and run here" });
        }
        Some(outcome).filter(|outcome| outcome.exit_code == 0)
    }

    /// Adds work that took no slot, and that ends now, to the trace.
    pub(crate) fn span(&self, activity: &str, started: Instant) {
        self.span_in(LANES_WITHOUT_SLOT + self.ticket.task, activity, started, Instant::now());
    }

    fn span_in(&self, lane: usize, activity: &str, from: Instant, to: Instant) {
        if self.build.settings.trace.is_some() {
            self.build.trace.add(&self.label, self.build.units, activity, lane, from..to);
        }
    }

    /// The code with which a tool chose to exit; `None` if it crashed.
    pub(crate) fn exit_code(&self, finished: &Finished) -> Option<u8> {
        let messages = self.command.conventions.crash_messages;
        let admits_crash = || messages.iter().any(|text| finished.printed.stderr.contains_str(text));
        match finished.status.code()? {
            0 => Some(0),
            // A wrapper script reports a signal as 128 and its number. NVIDIA's tools fail with 255.
            code @ (..=128 | 193..) if !admits_crash() => Some(code as u8),
            _ => None,
        }
    }

    /// What a tool printed, if it succeeded.
    pub(crate) fn judge(&self, finished: Finished) -> Result<Printed, Failure> {
        let (code, Finished { status, printed, .. }) = (self.exit_code(&finished), finished);
        match code {
            Some(0) => Ok(printed),
            Some(code) => Err(Failure::Refused { code, printed }),
            None if !self.build.keeps_crashes => {
                Err(Failure::Other { problem: format!("the tool crashed ({status})"), printed })
            }
            None => {
                let advice = match Reproducer::create("fatcc-crash-", self.command, &self.build.scratch.path)
                {
                    Ok(reproducer) => format!("to reproduce it, run: {}", reproducer.invocation()),
                    Err(error) => format!("its inputs could not be kept ({error}); -### prints the command"),
                };
                Err(Failure::Other { problem: format!("the tool crashed ({status}); {advice}"), printed })
            }
        }
    }
}

/// The kernel ends a process that takes too much with SIGKILL, which a shell reports as 137.
fn ran_out_of_memory(Finished { status, printed, .. }: &Finished, conventions: Conventions) -> bool {
    let complains = || conventions.memory_messages.iter().any(|text| printed.stderr.contains_str(text));
    status.signal() == Some(libc::SIGKILL) || status.code() == Some(137) || (!status.success() && complains())
}
