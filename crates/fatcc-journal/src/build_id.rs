//! Which build a process belongs to. No build tool says so, but its processes have one ancestor.

use procfs::process::{Process, Stat};
use rustix::process::{Pid, getpgrp, getppid};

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
    /// That of the outermost build tool above this process, or else of its process group.
    pub fn current() -> Self {
        let parent = status_of(Pid::as_raw(getppid()));
        let ancestors = std::iter::successors(parent, |process| status_of(process.ppid));
        let tool = ancestors.filter(|process| BUILD_TOOLS.contains(&process.comm.as_str())).last();
        let has_build_tool = tool.is_some();
        let group = || status_of(getpgrp().as_raw_pid());
        let (id, started) = tool.or_else(group).map_or((0, 0), |leader| (leader.pid, leader.starttime));
        Self { name: format!("{id}-{started}"), has_build_tool }
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}
