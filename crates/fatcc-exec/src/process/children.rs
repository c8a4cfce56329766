//! Starting tools, watching them, and ending them all at once.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, RwLock};
use std::time::{Duration, Instant};

use fatcc_observe::{Lookups, observe};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process_group, set_parent_process_death_signal, waitid,
};

use super::cutoff::Cutoff;
use super::launch::Launch;
use super::printed::Printed;
use super::scratch::Scratch;
use super::terminal;
use crate::environment::Environment;
use crate::sync::lock;

/// How often a running tool is looked at.
const TICK: Duration = Duration::from_millis(50);

/// A compiler can spend a tenth of its time on page faults and TLB misses, unless its heap grows in large steps of huge pages.
const HEAP_IN_HUGE_PAGES: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x2000000:\
    glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.trim_threshold=0x8000000";

pub struct Finished {
    pub status: ExitStatus,
    pub halted: bool,
    pub printed: Printed,
    /// Its greatest resident size.
    pub peak: u64,
    pub cpu_time: Duration,
}

/// Something that the watcher of a tool may act on.
pub enum ChildEvent {
    /// The tool has run for this long, and now takes this much memory with its children.
    Tick { running: Duration, resident: u64 },
    /// The watched descriptor is readable, and the tool has written this much to standard error.
    Watched { stderr_length: usize },
}

/// Is told what a tool does with files.
pub struct Observer<'a> {
    pub lookups: Lookups,
    pub on_event: &'a mut (dyn FnMut(fatcc_observe::Event<'_>) -> bool + Send),
}

pub struct Children {
    pub cutoff: Cutoff,
    environment: Environment,
    /// The process group of each, and the task that it belongs to.
    groups: Mutex<HashMap<Pid, usize>>,
    /// Shared from before a tool starts until it is in `groups`.
    starting: RwLock<()>,
}

impl Children {
    pub(crate) fn new(environment: Environment) -> Self {
        Self { cutoff: Cutoff::none(), environment, groups: Mutex::default(), starting: RwLock::default() }
    }

    /// Ends the tools of this task and of all after it, and any that those start later.
    pub(crate) fn stop_from(&self, first: usize) {
        self.cutoff.lower_to(first);
        for (&group, _) in lock(&self.groups).iter().filter(|(_, task)| self.cutoff.stops(**task)) {
            kill(group);
        }
    }

    /// Each tool is in a group of its own, which the terminal's Ctrl-Z does not reach.
    pub(super) fn suspend_during(&self, pause: impl FnOnce()) {
        let _none_is_starting = self.starting.write();
        let groups = lock(&self.groups);
        let send = |signal: Signal| groups.keys().for_each(|&group| _ = kill_process_group(group, signal));
        send(Signal::STOP);
        pause();
        send(Signal::CONT);
    }

    /// Runs a tool to its end, or until `watcher` returns false.
    pub(crate) fn run(
        &self,
        task: usize,
        launch: &Launch,
        scratch: &Scratch,
        observer: Option<Observer<'_>>,
        watched: Option<BorrowedFd<'_>>,
        watcher: &mut dyn FnMut(ChildEvent) -> bool,
    ) -> io::Result<Finished> {
        let (mut command, terminal) = command(launch, scratch, &self.environment)?;
        let starting = self.starting.read();
        let supervise = |mut child: Child| {
            let pipes =
                [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from).or(terminal)];
            let pid = Pid::from_child(&child);
            scratch.janitor.tool_started(pid);
            lock(&self.groups).insert(pid, task);
            drop(starting);
            // The others may have been stopped while this one was starting.
            if self.cutoff.stops(task) {
                kill(pid);
            }
            self.supervise(pid, pipes, scratch, watched, watcher)
        };
        match observer {
            Some(Observer { lookups, on_event }) => observe(command, lookups, on_event, supervise)?,
            None => {
                // This takes a fork, after which every page of our heap faults again. A tool that is observed can do
                // without it: once we are gone, it fails at its next use of a file.
                // SAFETY: the closure makes one system call, and neither allocates nor locks.
                unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
                let child = command.spawn()?;
                // It holds the tool's end of the terminal open.
                drop(command);
                supervise(child)
            }
        }
    }

    fn supervise(
        &self,
        pid: Pid,
        pipes: [Option<OwnedFd>; 2],
        scratch: &Scratch,
        watched: Option<BorrowedFd<'_>>,
        watcher: &mut dyn FnMut(ChildEvent) -> bool,
    ) -> io::Result<Finished> {
        let mut streams = pipes.map(|pipe| Stream { pipe: pipe.map(File::from), text: Vec::new() });
        let (mut halted, mut watched) = (false, watched);
        let (mut last_tick, mut running) = (Instant::now(), Duration::ZERO);
        let mut act = |event: ChildEvent| {
            if !halted && !watcher(event) {
                halted = true;
                kill(pid);
            }
        };
        while streams.iter().any(|stream| stream.pipe.is_some()) {
            let (ready, is_watched) = wait_for(&streams, watched);
            streams.iter_mut().zip(ready).filter(|(_, ready)| *ready).for_each(|(stream, _)| stream.read());
            if is_watched && !ready[1] {
                watched = None;
                act(ChildEvent::Watched { stderr_length: streams[1].text.len() });
            }
            if last_tick.elapsed() >= TICK {
                // A longer gap means that the build was suspended.
                running += last_tick.elapsed().min(10 * TICK);
                last_tick = Instant::now();
                // Something that it started may hold the pipes open for ever.
                if !ready.contains(&true) && has_exited(pid, WaitIdOptions::NOHANG) {
                    break;
                }
                act(ChildEvent::Tick { running, resident: resident(pid.as_raw_pid()) });
            }
        }

        // Its id cannot be reused until it is reaped, so until then it is safe to kill.
        has_exited(pid, WaitIdOptions::empty());
        lock(&self.groups).remove(&pid);
        scratch.janitor.tool_ended(pid);
        let (status, usage) = reap(pid)?;
        let duration =
            |time: libc::timeval| Duration::new(time.tv_sec.unsigned_abs(), 1000 * time.tv_usec as u32);
        let (peak, cpu_time) =
            (usage.ru_maxrss.unsigned_abs() << 10, duration(usage.ru_utime) + duration(usage.ru_stime));
        let [stdout, stderr] = streams.map(|stream| stream.text);
        Ok(Finished { status, halted, printed: Printed { stdout, stderr }, peak, cpu_time })
    }
}

/// With the end from which its messages are read, if they go to a terminal.
fn command(
    launch: &Launch,
    scratch: &Scratch,
    environment: &Environment,
) -> io::Result<(Command, Option<OwnedFd>)> {
    let mut command = launch.process(environment);
    let stdin = match &launch.stdin {
        Some(path) => File::open(path)?.into(),
        None if launch.shares_terminal => Stdio::inherit(),
        None => Stdio::null(),
    };
    let has_terminal = launch.shares_terminal && terminal::widths().is_some();
    let (reader, writer) = has_terminal.then(terminal::open_like_ours).and_then(Result::ok).unzip();
    // Whatever a tool leaves behind goes with our own temporary files.
    if launch.variables.set.iter().all(|(name, _)| name != "TMPDIR") {
        command.env("TMPDIR", &scratch.path);
    }
    command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(writer.map_or_else(Stdio::piped, Stdio::from))
        .process_group(0);
    if launch.conventions.gains_from_huge_pages && environment.get("GLIBC_TUNABLES").is_none() {
        command.env("GLIBC_TUNABLES", HEAP_IN_HUGE_PAGES);
    }
    if let Some(folder) = &launch.folder {
        command.current_dir(folder);
    }
    Ok((command, reader))
}

struct Stream {
    pipe: Option<File>,
    text: Vec<u8>,
}

impl Stream {
    fn read(&mut self) {
        let mut buffer = [0; 16 << 10];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(length @ 1..)) => self.text.extend(&buffer[..length]),
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => self.pipe = None,
        }
    }
}

/// Waits a tick at most. Returns which streams are readable, and whether `watched` is.
fn wait_for(streams: &[Stream; 2], watched: Option<BorrowedFd<'_>>) -> ([bool; 2], bool) {
    let descriptors =
        [streams[0].pipe.as_ref().map(File::as_fd), streams[1].pipe.as_ref().map(File::as_fd), watched];
    let mut polled: Vec<PollFd<'_>> =
        descriptors.iter().flatten().map(|descriptor| PollFd::new(descriptor, PollFlags::IN)).collect();
    let _ = poll(&mut polled, Timespec::try_from(TICK).ok().as_ref());
    let mut events = polled.iter().map(|descriptor| !descriptor.revents().is_empty());
    let [stdout, stderr, watched] =
        descriptors.map(|descriptor| descriptor.is_some() && events.next() == Some(true));
    ([stdout, stderr], watched)
}

fn kill(group: Pid) {
    let _ = kill_process_group(group, Signal::KILL);
}

fn has_exited(pid: Pid, options: WaitIdOptions) -> bool {
    let wait = || waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | options);
    !matches!(rustix::io::retry_on_intr(wait), Ok(None))
}

/// The exit status of a child that has exited, and what it took. Only `wait4` gives both.
fn reap(pid: Pid) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is valid, and both pointers outlive the call.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid.as_raw_pid(), &raw mut status, 0, &raw mut usage), usage)
    };
    if reaped < 0 { Err(io::Error::last_os_error()) } else { Ok((ExitStatus::from_raw(status), usage)) }
}

/// The resident size of a process and its descendants.
fn resident(pid: i32) -> u64 {
    let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let pages: u64 = read("statm").split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap_or(0);
    let children: u64 = read(&format!("task/{pid}/children"))
        .split_ascii_whitespace()
        .filter_map(|child| child.parse().ok())
        .map(resident)
        .sum();
    pages * rustix::param::page_size() as u64 + children
}
