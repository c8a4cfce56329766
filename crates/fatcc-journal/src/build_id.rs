//! Which build a process belongs to. No build tool says so, but its processes have one ancestor.

use std::ffi::OsStr;

use procfs::process::{Process, Stat};
use rustix::process::{Pid, getpgrp, getpid, getppid};

const BUILD_TOOLS: [&str; 5] = ["make", "gmake", "ninja", "samu", "cargo"];

pub struct BuildId {
    /// The number and starting time of the process that leads the build, which no other has had since the machine started.
    pub(crate) name: String,
    /// Otherwise the build is a job of a shell, such as a script.
    pub has_build_tool: bool,
}

fn status_of(process: i32) -> Option<Stat> {
    Process::new(process).ok()?.stat().ok()
}

impl BuildId {
    /// The variable by which `fatcc run` names its build.
    pub const VARIABLE: &str = "FATCC_BUILD";

    /// The build that this process starts.
    pub fn led_by_this_process() -> Self {
        Self::led_by(status_of(getpid().as_raw_pid()), true)
    }

    fn led_by(leader: Option<Stat>, has_build_tool: bool) -> Self {
        let (id, started) = leader.map_or((0, 0), |leader| (leader.pid, leader.starttime));
        Self { name: format!("{id}-{started}"), has_build_tool }
    }

    /// The one that is `named`, or that of the outermost build tool above this process, or else of its process group.
    pub fn current(named: Option<&OsStr>) -> Self {
        let is_name =
            |name: &&str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        if let Some(name) = named.and_then(OsStr::to_str).filter(is_name) {
            return Self { name: name.to_owned(), has_build_tool: true };
        }
        let parent = status_of(Pid::as_raw(getppid()));
        let ancestors = std::iter::successors(parent, |process| status_of(process.ppid));
        let tool = ancestors.filter(|process| BUILD_TOOLS.contains(&process.comm.as_str())).last();
        let has_build_tool = tool.is_some();
        Self::led_by(tool.or_else(|| status_of(getpgrp().as_raw_pid())), has_build_tool)
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}
