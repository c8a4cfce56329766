//! One job as it runs: how it gets a seat, starts its tools, and judges how they ended.

use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use bstr::ByteSlice;
use bytesize::ByteSize;
use fatcc_plan::{Action, Command, File, Job, Step};

use crate::admission::{ALONE, Seat, Ticket};
use crate::process::{Event, Finished, Launch, Said};
use crate::shared::Build;
use crate::{crash, lock, pass, tool};

/// The temporary file that holds standard input.
pub(crate) const STDIN: &str = "stdin";

/// Beyond this many bytes of arguments, clang and lld get them in a response file.
const LONG_COMMAND: usize = 256 << 10;

/// Why a job gave no outputs.
pub(crate) enum Failure {
    /// The build was stopped.
    Stopped,
    /// A tool refused its input.
    Tool { code: u8, said: Said },
    /// Anything else, with what the tool had printed.
    Other { problem: String, said: Said },
}

impl Failure {
    pub(crate) fn ours(problem: String) -> Self {
        Self::Other { problem, said: Said::default() }
    }

    pub(crate) fn file(path: &Path, error: &std::io::Error) -> Self {
        Self::ours(format!("'{}': {error}", path.display()))
    }
}

/// Calls back when a descriptor becomes readable while a tool runs. Returning false ends the tool.
pub(crate) type Watch<'a> = (BorrowedFd<'a>, &'a mut dyn FnMut(usize) -> bool);

/// One job, as it runs.
pub(crate) struct Worker<'a> {
    pub build: &'a Build<'a>,
    pub job: &'a Job,
    ticket: Ticket,
    seat: Option<Seat<'a>>,
    /// The memory to reserve, once a run has shown the estimate to be too low.
    need: Option<u64>,
}

/// One try at running a tool.
pub(crate) enum Attempt {
    Ended(Finished),
    /// It ran out of memory, and should be tried again now that more is reserved.
    Again,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(build: &'a Build<'a>, ticket: Ticket) -> Self {
        Self { build, job: &build.plan.jobs[ticket.job], ticket, seat: None, need: None }
    }

    pub(crate) fn work(mut self) -> Result<Said, Failure> {
        let build = self.build;
        if build.settings.verbose {
            crate::messages::print_stderr(
                &[b" ", &self.job.line(build.scratch, Path::new("fatcc"))[..], b"\n"].concat(),
            );
        }
        let result = match &self.job.action {
            Action::Pass(pass) => pass::run(&mut self, pass),
            Action::Tool(command) => tool::run(&mut self, command),
            Action::Pack { pack, inputs, output } => {
                let inputs: Vec<PathBuf> = inputs.iter().map(|input| self.path(input)).collect();
                (build.settings.packer)(pack, &inputs, &self.path(output))
                    .map(|()| Said::default())
                    .map_err(Failure::ours)
            }
        };
        self.stand_up();
        let said = result?;
        match self.job.files().1.iter().map(|output| self.path(output)).find(|path| !path.exists()) {
            Some(missing) => Err(Failure::Other {
                problem: format!("the tool reported success, but did not write '{}'", missing.display()),
                said,
            }),
            None => Ok(said),
        }
    }

    pub(crate) fn path(&self, file: &File) -> PathBuf {
        file.locate(self.build.scratch)
    }

    /// A temporary path that is this job's alone.
    pub(crate) fn own_path(&self, name: &str) -> PathBuf {
        self.build.scratch.join(format!("job{}.{name}", self.ticket.job))
    }

    fn memory_needed(&self) -> u64 {
        self.need.unwrap_or_else(|| self.build.histories.expected_memory(self.job))
    }

    /// Waits for a seat, unless the job has one. It is kept from one tool to the next.
    pub(crate) fn sit(&mut self) -> Result<&mut Seat<'a>, Failure> {
        let seat = self.seat.take().or_else(|| self.build.gate.enter(self.ticket, self.memory_needed()));
        Ok(self.seat.insert(seat.ok_or(Failure::Stopped)?))
    }

    /// Gives up the seat, or the place in line, before a wait that uses no core.
    pub(crate) fn stand_up(&mut self) {
        self.seat = None;
        self.build.gate.leave(self.ticket);
        lock(&self.build.activities).remove(&self.ticket.job);
    }

    pub(crate) fn launch(&self, command: &Command) -> Launch {
        let args = command.args.iter().map(|arg| arg.resolve(|file| self.path(file))).collect();
        let reads_stdin = command.inputs().any(|input| *input == File::Given("-".into()));
        Launch {
            program: command.program.clone(),
            args,
            tools: command.tools.clone(),
            folder: None,
            stdin: reads_stdin.then(|| self.build.scratch.join(STDIN)),
        }
    }

    /// Runs a tool, and returns what it printed if it succeeds.
    pub(crate) fn run(&mut self, activity: &'static str, launch: &Launch) -> Result<Said, Failure> {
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
        watch: Option<Watch<'_>>,
    ) -> Result<Attempt, Failure> {
        let build = self.build;
        let launch = &self.shortened(launch)?;
        let (need, job) = (self.memory_needed(), self.ticket.job);
        let seat = self.sit()?;
        lock(&build.activities).insert(job, activity);

        let (started, mut watched_at, mut crowded, mut late) = (Instant::now(), None, false, false);
        let (descriptor, mut on_watched) = watch.unzip();
        let mut watcher = |event: Event| match event {
            Event::Watched { stderr_length } => {
                watched_at = Some(Instant::now());
                on_watched.as_mut().is_none_or(|call| call(stderr_length))
            }
            Event::Tick { resident } => {
                crowded = !seat.memory.update(resident);
                late = build.settings.timeout.is_some_and(|limit| started.elapsed() > limit);
                !crowded && !late
            }
        };
        let cannot_run = |error| Failure::ours(format!("cannot run '{}': {error}", launch.program.display()));
        let finished = build.children.run(launch, descriptor, &mut watcher).map_err(cannot_run)?;
        let (lane, ended) = (Some(seat.lane), Instant::now());
        match watched_at {
            None => self.span(activity, lane, started, ended),
            Some(_) if finished.halted => self.span("front end", lane, started, ended),
            Some(split) => {
                self.span("front end", lane, started, split);
                self.span("back end", lane, split, ended);
            }
        }
        build.histories.note_memory(self.job, finished.peak);

        if build.children.stopped() && finished.status.signal().is_some() {
            return Err(Failure::Stopped);
        }
        if late {
            let seconds = (ended - started).as_secs();
            let problem = format!("it was stopped after {seconds} s, the limit that FATCC_TIMEOUT sets");
            return Err(Failure::Other { problem, said: finished.said });
        }
        self.retry_for_memory(finished, need, crowded)
    }

    /// Asks for another try, with more reserved, if a tool ran out of memory or was `crowded` out by older jobs.
    fn retry_for_memory(
        &mut self,
        finished: Finished,
        reserved: u64,
        crowded: bool,
    ) -> Result<Attempt, Failure> {
        if crowded {
            self.need = Some(reserved.max(finished.peak).saturating_mul(2));
        } else if finished.halted || !ran_out_of_memory(&finished) {
            return Ok(Attempt::Ended(finished));
        } else if reserved == ALONE {
            let problem = format!(
                "it ran out of memory even with nothing else running, after taking {}; free more than that, or split the source",
                ByteSize(finished.peak).display().si()
            );
            return Err(Failure::Other { problem, said: finished.said });
        } else {
            self.need = Some(ALONE);
        }
        self.stand_up();
        Ok(Attempt::Again)
    }

    pub(crate) fn span(&self, activity: &'static str, lane: Option<usize>, from: Instant, to: Instant) {
        if self.build.settings.trace.is_some() {
            self.build.trace.add(self.build.plan, self.ticket.job, activity, lane, from..to);
        }
    }

    /// What a tool printed, if it succeeded.
    pub(crate) fn judge(&self, finished: Finished) -> Result<Said, Failure> {
        let Finished { status, said, .. } = finished;
        let crashed = said.stderr.contains_str("PLEASE submit a bug report")
            || said.stderr.contains_str("failed due to signal");
        match status.code() {
            Some(0) => Ok(said),
            // A wrapper script reports a signal as 128 and its number. NVIDIA's tools fail with 255.
            Some(code @ (..=128 | 193..)) if !crashed => Err(Failure::Tool { code: code as u8, said }),
            _ => Err(Failure::Other {
                problem: format!("the tool crashed ({status}); {}", crash::keep(self)),
                said,
            }),
        }
    }

    /// The launch, with its arguments in a response file if the kernel might refuse so many.
    fn shortened(&self, launch: &Launch) -> Result<Launch, Failure> {
        let takes_file =
            !matches!(self.job.step, Step::Ptxas | Step::Fatbinary) && !launch.program.ends_with("nvlink");
        let mut launch = launch.clone();
        if takes_file && launch.args.iter().map(|arg| arg.len() + 9).sum::<usize>() > LONG_COMMAND {
            let path = self.own_path("arguments");
            let kept = if launch.args[0] == "-flavor" { 2 } else { usize::from(launch.args[0] == "-cc1") };
            let text = fatcc_options::response_file::write(&launch.args.split_off(kept));
            std::fs::write(&path, text).map_err(|error| Failure::file(&path, &error))?;
            launch.args.push(fatcc_plan::joined("@", path));
        }
        Ok(launch)
    }
}

/// The kernel ends a process that takes too much with SIGKILL, which a shell reports as 137.
fn ran_out_of_memory(Finished { status, said, .. }: &Finished) -> bool {
    let complaints = [
        "LLVM ERROR: out of memory",
        "std::bad_alloc'",
        "Memory allocation failure",
        "unable to execute command: Killed",
    ];
    status.signal() == Some(libc::SIGKILL)
        || status.code() == Some(137)
        || (!status.success() && complaints.iter().any(|text| said.stderr.contains_str(text)))
}
