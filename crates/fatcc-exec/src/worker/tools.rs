//! Running the tools of one task.

use std::cell::{Cell, OnceCell};
use std::fs;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use bytesize::ByteSize;
use fatcc_cache::{Recording, Stamp, bytes_of, entry};
use fatcc_journal::{Lookup, Miss, Span, SpanKind};
use fatcc_observe::Lookups;

use super::failure::Failure;
use super::log::{micros, new_record};
use super::reproducer::Reproducer;
use super::shared::SharedState;
use crate::admission::{ALONE, Idle, Permit, Ticket};
use crate::arg::File;
use crate::command::Command;
use crate::label::{Cost, Label};
use crate::process::{ChildEvent, Conventions, Finished, Launch, Observer, Printed};
use crate::program::identify;
use crate::remote::Submission;
use crate::reuse::Verdict;
use crate::role::Role;
use crate::sync::lock;
use crate::tool::Tool;

/// In a trace, work that takes no slot is drawn in a lane for its task, from this number on.
const LANES_WITHOUT_SLOT: usize = 1000;

const SHORTEST_WAIT: Duration = Duration::from_millis(1);

/// Something that a tool does halfway, and that makes a descriptor readable.
pub struct Watch<'a> {
    pub descriptor: BorrowedFd<'a>,
    /// What a trace calls the tool's work before it and after it.
    pub phases: [&'static str; 2],
    /// Is told how much the tool has written to standard error, and returns whether it should go on.
    pub on_ready: &'a mut dyn FnMut(usize) -> bool,
}

pub enum ToolAttempt {
    Ended(Finished),
    /// It ran out of memory, and should be tried again now that more is reserved.
    Again,
}

pub struct Worker<'a> {
    pub build: &'a SharedState<'a>,
    pub label: Label,
    /// The plain way to do the task.
    pub command: &'a Command,
    ticket: Ticket,
    permit: Option<Permit<'a>>,
    guessed_memory: u64,
    /// The memory to reserve, once a run has shown the estimate to be too low.
    proven_memory: Option<u64>,
    /// What it has done so far.
    pub record: fatcc_journal::TaskRecord,
    purpose: SpanKind,
    race: Option<Race>,
    /// While this is set, it is told what the tools do.
    pub recording: Option<Recording<'a>>,
    tool: OnceCell<Option<Tool>>,
}

/// The same task on the farm, while it also runs here.
struct Race {
    rival: Arc<Submission>,
    has_given_way: Cell<bool>,
}

impl Race {
    /// The local run gives way to the farm's result, and to any task that needs its slot if the farm can be counted on.
    fn gives_way(&self, build: &SharedState<'_>) -> bool {
        let is_winning = || build.farm.as_ref().is_some_and(|farm| farm.is_winning());
        let is_in_the_way = || self.rival.is_executing() && build.gate.is_wanted() && is_winning();
        self.has_given_way.set(self.has_given_way.get() || self.rival.has_succeeded() || is_in_the_way());
        self.has_given_way.get()
    }
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        build: &'a SharedState<'a>,
        ticket: Ticket,
        label: Label,
        cost: Cost,
        command: &'a Command,
    ) -> Self {
        Self {
            build,
            label,
            command,
            ticket,
            permit: None,
            guessed_memory: cost.memory,
            proven_memory: None,
            record: new_record(&label),
            purpose: SpanKind::Tool,
            race: None,
            recording: None,
            tool: OnceCell::new(),
        }
    }

    pub(crate) fn finish(mut self) {
        self.release_slot();
        self.build.log.add(self.ticket.task, self.label, self.record);
    }

    /// What the program of its command is; `None` for a wrapper.
    pub fn tool(&self) -> Option<Tool> {
        *self.tool.get_or_init(|| identify(self.build.options, &self.command.program))
    }

    pub fn path(&self, file: &File) -> PathBuf {
        file.locate(&self.build.scratch.path)
    }

    /// A temporary path that is this task's alone.
    pub fn own_path(&self, name: &str) -> PathBuf {
        self.build.scratch.path.join(format!("job{}.{name}", self.ticket.task))
    }

    pub fn owns(&self, path: &Path) -> bool {
        bytes_of(path).starts_with(bytes_of(&self.own_path("")))
    }

    pub fn is_stopped(&self) -> bool {
        self.build.children.cutoff.stops(self.ticket.task)
            || self.race.as_ref().is_some_and(|race| race.gives_way(self.build))
    }

    pub(super) fn start_race(&mut self, rival: Arc<Submission>) {
        self.race = Some(Race { rival, has_given_way: Cell::new(false) });
    }

    /// Returns whether the local run gave way.
    pub(super) fn end_race(&mut self) -> bool {
        self.race.take().is_some_and(|race| race.has_given_way.get())
    }

    pub fn count(&self, group: &str, name: &str) {
        self.build.cache.as_ref().inspect(|cache| cache.count(group, name));
    }

    /// Tells `cache stats`, `cache why` and the journal what became of this task, or of a part of it.
    pub(crate) fn record(&mut self, step: &'static str, verdict: &Verdict) {
        if self.build.cache.is_none() {
            return;
        }
        if let Role::Step(word) = &self.build.options.role {
            let earlier: Vec<Verdict> =
                fs::read(word).ok().and_then(|bytes| entry::decode(&bytes)).unwrap_or_default();
            let _ = fs::write(word, entry::encode(&[earlier, vec![verdict.clone()]].concat()));
            return;
        }
        let miss = if let Verdict::Miss(miss) = verdict { Some(miss.clone()) } else { None };
        match &miss {
            None => self.count("hits", step),
            Some(Miss::NotCached(reason)) => self.count("not cached", reason),
            Some(_) => self.count("misses", step),
        }
        self.build.histories.record(&Label { step, ..self.label }, verdict);
        self.record.lookups.retain(|earlier| earlier.step != step);
        self.record.lookups.push(Lookup { step: step.to_owned(), miss });
    }

    pub fn booked_as<T>(&mut self, kind: SpanKind, work: impl FnOnce(&mut Self) -> T) -> T {
        let usual = std::mem::replace(&mut self.purpose, kind);
        let result = work(self);
        self.purpose = usual;
        result
    }

    fn memory_needed(&self) -> u64 {
        let known = || self.build.histories.peak(&self.label).map(|peak| peak + peak / 8);
        self.proven_memory.or_else(known).unwrap_or(self.guessed_memory)
    }

    /// Waits for a slot, unless the task has one. It is kept from one tool to the next.
    pub fn acquire_slot(&mut self) -> Result<(), Failure> {
        let permit = match self.permit.take() {
            Some(permit) => permit,
            None => {
                let asked = Instant::now();
                let permit =
                    self.build.gate.enter(self.ticket, self.memory_needed()).ok_or(Failure::Stopped)?;
                let (lane, now) = (LANES_WITHOUT_SLOT + self.ticket.task, Instant::now());
                let split = now.checked_sub(permit.waited_for_memory).map_or(asked, |split| split.max(asked));
                for (kind, time) in
                    [(SpanKind::WaitForSlot, asked..split), (SpanKind::WaitForMemory, split..now)]
                {
                    if time.end - time.start > SHORTEST_WAIT {
                        self.add_span(lane, "wait", kind, time, 0);
                    }
                }
                permit
            }
        };
        self.permit = Some(permit);
        Ok(())
    }

    pub(super) fn stand_by(&self, can_do_without: bool) {
        self.build.gate.stand_by(self.ticket, can_do_without);
    }

    /// Takes a slot that no other task wants, if there is one now.
    pub(super) fn take_idle_slot(&mut self, idle: Idle) -> bool {
        if self.permit.is_some() || idle == Idle::AllButOne {
            self.release_slot();
        }
        self.permit = self.build.gate.enter_if_idle(self.ticket, idle, || self.memory_needed());
        self.permit.is_some()
    }

    /// Gives up the slot, or the place in line, before a wait that uses no core.
    pub fn release_slot(&mut self) {
        self.permit = None;
        self.build.gate.leave(self.ticket);
        lock(&self.build.activities).remove(&self.ticket.task);
    }

    /// Runs the task's command just as it is declared.
    pub fn run_plainly(&mut self) -> Result<Printed, Failure> {
        self.run_command(self.label.step, self.command)
    }

    /// Runs a variation of the task's command.
    pub fn run_command(&mut self, activity: &'static str, command: &Command) -> Result<Printed, Failure> {
        let printed = self.run(activity, &command.launch(&self.build.scratch.path))?;
        for path in command.names_scratch_in.iter().map(|file| self.path(file)) {
            let rewritten = fs::read(&path).and_then(|text| fs::write(&path, self.without_scratch(&text)));
            rewritten.map_err(|error| Failure::file(&path, &error))?;
        }
        Ok(Printed { stderr: self.without_scratch(&printed.stderr), ..printed })
    }

    pub fn without_scratch(&self, text: &[u8]) -> Vec<u8> {
        self.build.scratch.hide(text)
    }

    /// Runs a tool, and returns what it printed if it succeeds.
    pub fn run(&mut self, activity: &'static str, launch: &Launch) -> Result<Printed, Failure> {
        let finished = self.run_to_end(activity, launch)?;
        self.judge(finished)
    }

    pub fn run_to_end(&mut self, activity: &'static str, launch: &Launch) -> Result<Finished, Failure> {
        loop {
            if let ToolAttempt::Ended(finished) = self.attempt(activity, launch, None)? {
                return Ok(finished);
            }
        }
    }

    pub fn attempt(
        &mut self,
        activity: &'static str,
        launch: &Launch,
        mut watch: Option<Watch<'_>>,
    ) -> Result<ToolAttempt, Failure> {
        let (build, task, reserved) = (self.build, self.ticket.task, self.memory_needed());
        let (mut launch, arguments) = (launch.clone(), self.own_path("arguments"));
        let lookups = self.recording.as_ref().filter(|_| build.options.observes()).map(|_| self.lookups());
        launch.shorten(&arguments).map_err(|error| Failure::file(&arguments, &error))?;
        self.acquire_slot()?;
        let outputs = Vec::from_iter(
            self.command.writes().map(|file| self.path(file)).map(|path| (Stamp::of(&path), path)),
        );
        let Self { permit: Some(permit), race, recording, .. } = self else { return Err(Failure::Stopped) };
        lock(&build.activities).insert(task, activity);

        let (started, descriptor) = (Instant::now(), watch.as_ref().map(|watch| watch.descriptor));
        let (mut halfway, mut crowded, mut overdue) = (None, false, None);
        let mut watcher = |event: ChildEvent| match event {
            ChildEvent::Watched { stderr_length } => watch.as_mut().is_none_or(|watch| {
                halfway = Some((Instant::now(), watch.phases));
                (watch.on_ready)(stderr_length)
            }),
            ChildEvent::Tick { running, resident } => {
                crowded = !permit.memory.update(resident);
                overdue = build.options.timeout.filter(|&limit| running > limit);
                !crowded && overdue.is_none() && !race.as_ref().is_some_and(|race| race.gives_way(build))
            }
        };
        let mut on_event = |event: fatcc_observe::Event<'_>| {
            recording.iter_mut().for_each(|recording| recording.note_in(launch.folder.as_deref(), event));
            true
        };
        let observer = lookups.map(|lookups| Observer { lookups, on_event: &mut on_event });
        let finished =
            build.children.run(task, &launch, build.scratch, observer, descriptor, &mut watcher).map_err(
                |error| Failure::ours(format!("cannot run '{}': {error}", launch.program.display())),
            )?;
        let (lane, ended, purpose) = (permit.lane, Instant::now(), self.purpose);
        let mut span = |activity: &str, time: Range<Instant>| {
            self.add_span(lane, activity, purpose, time, finished.peak)
        };
        match halfway {
            None => span(activity, started..ended),
            Some((_, [first, second])) if finished.halted || first == second => span(first, started..ended),
            Some((split, [first, second])) => {
                span(first, started..split);
                span(second, split..ended);
            }
        }
        if purpose == SpanKind::Tool {
            self.record.cpu_time += micros(finished.cpu_time);
        }
        build.histories.note_peak(&self.label, finished.peak);

        if finished.status.signal().is_some() && launch.shares_terminal {
            self.remove_unfinished_files(outputs);
        }
        if (finished.halted || finished.status.signal().is_some()) && self.is_stopped() {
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
            return Ok(ToolAttempt::Ended(finished));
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
        Ok(ToolAttempt::Again)
    }

    /// A tool that searches folders fails to find a file far more often than it does anything else.
    fn lookups(&self) -> Lookups {
        if self.tool().is_some_and(|tool| tool.searches_folders) { Lookups::Many } else { Lookups::Few }
    }

    /// A tool that writes among the user's files has been killed, with no chance to tidy up. `outputs` has what was there before.
    fn remove_unfinished_files(&self, outputs: Vec<(Option<Stamp>, PathBuf)>) {
        let declared =
            outputs.into_iter().filter(|(before, path)| Stamp::of(path) != *before).map(|(_, path)| path);
        let seen = self.recording.iter().flat_map(Recording::written).map(Path::to_owned);
        declared
            .chain(seen)
            .filter(|path| path.symlink_metadata().is_ok_and(|found| found.is_file()))
            .for_each(|path| _ = fs::remove_file(path));
    }

    /// Records something that took no slot, and that ends now.
    pub fn span(&mut self, activity: &str, kind: SpanKind, started: Instant) {
        self.add_span(LANES_WITHOUT_SLOT + self.ticket.task, activity, kind, started..Instant::now(), 0);
    }

    fn add_span(&mut self, lane: usize, activity: &str, kind: SpanKind, time: Range<Instant>, peak: u64) {
        let (start, duration) = (micros(time.start - self.build.log.started), micros(time.end - time.start));
        self.record.spans.push(Span { activity: activity.to_owned(), kind, start, duration, lane, peak });
    }

    /// The code with which a tool chose to exit; `None` if it crashed.
    pub fn exit_code(&self, finished: &Finished) -> Option<u8> {
        let messages = self.command.conventions.crash_messages;
        let admits_crash = || messages.iter().any(|text| finished.printed.stderr.contains_str(text));
        match finished.status.code()? {
            0 => Some(0),
            // A wrapper script reports a signal as 128 and its number. Some tools fail with 255.
            code @ (..=128 | 193..) if !admits_crash() => Some(code as u8),
            _ => None,
        }
    }

    pub fn judge(&self, finished: Finished) -> Result<Printed, Failure> {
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
