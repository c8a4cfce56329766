//! A small process that cleans up after a driver that was killed outright.
//!
//! The driver tells it, through a pipe, of each tool that it starts and each jobserver token that it
//! takes. When the pipe closes, the janitor ends the tools, returns the tokens and removes the
//! temporary folder. After an ordinary exit there is nothing left for it to do.
//!
//! Moving a token and telling of it are two system calls. A kill between them loses the token,
//! which is safer than returning it twice.

use std::collections::HashSet;
use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::options::RunOptions;
use crate::sync::lock;

/// The first argument that makes a program the janitor; the temporary folder follows it.
pub const FLAG: &str = "--janitor";

/// Serves until standard input closes.
pub fn serve(scratch: &Path, jobserver: Option<&jobserver::Client>) {
    let (mut groups, mut tokens) = (HashSet::new(), 0);
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        match line.split_once(' ').and_then(|(event, number)| Some((event, number.parse::<i32>().ok()?))) {
            Some(("started", group)) => drop(groups.insert(group)),
            Some(("ended", group)) => drop(groups.remove(&group)),
            Some(("tokens", change)) => tokens += change,
            _ => {}
        }
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    for jobserver in (0..tokens).filter_map(|_| jobserver) {
        let _ = jobserver.release_raw();
    }
    // A dying tool may still add a file.
    for _ in (0..50).take_while(|_| fs::remove_dir_all(scratch).is_err() && scratch.exists()) {
        thread::sleep(Duration::from_millis(10));
    }
}

/// The driver's end of the pipe.
pub(crate) struct Janitor(Mutex<Option<Child>>);

impl Janitor {
    pub(super) fn start(options: &RunOptions, scratch: &Path) -> Self {
        let Some(program) = &options.executable else { return Self(Mutex::new(None)) };
        let mut command = Command::new(program);
        // In a group of its own, it outlives a kill of the driver's.
        command
            .arg(FLAG)
            .arg(scratch)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        if let Some(jobserver) = &options.jobserver {
            jobserver.configure(&mut command);
        }
        Self(Mutex::new(command.spawn().ok()))
    }

    pub(super) fn tool_started(&self, group: Pid) {
        self.tell("started", group.as_raw_pid());
    }

    pub(super) fn tool_ended(&self, group: Pid) {
        self.tell("ended", group.as_raw_pid());
    }

    pub(crate) fn tokens_changed(&self, change: i32) {
        self.tell("tokens", change);
    }

    fn tell(&self, event: &str, number: i32) {
        if let Some(pipe) = lock(&self.0).as_mut().and_then(|child| child.stdin.as_mut()) {
            let _ = pipe.write_all(format!("{event} {number}\n").as_bytes());
        }
    }

    /// Closes the pipe and waits for the janitor to leave.
    pub(super) fn dismiss(&self) {
        if let Some(mut child) = lock(&self.0).take() {
            let _ = child.wait();
        }
    }
}
