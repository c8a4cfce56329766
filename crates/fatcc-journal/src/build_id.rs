//! Which build a process belongs to. No build tool says so, but its processes have one ancestor.

use std::fs;

const BUILD_TOOLS: [&str; 5] = ["make", "gmake", "ninja", "samu", "cargo"];

pub struct BuildId {
    /// The number and starting time of the process that leads the build, which no other has had since the machine started.
    pub(crate) name: String,
    /// Otherwise the build is a job of a shell, such as a script.
    pub has_build_tool: bool,
}

struct Process {
    id: u32,
    name: String,
    parent: u32,
    started: u64,
}

impl Process {
    fn read(id: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        Some(Self {
            id,
            name: name.to_owned(),
            parent: fields.nth(1)?.parse().ok()?,
            started: fields.nth(17)?.parse().ok()?,
        })
    }
}

impl BuildId {
    /// That of the outermost build tool above this process, or else of its process group.
    pub fn current() -> Self {
        let parent = Process::read(std::os::unix::process::parent_id());
        let ancestors = std::iter::successors(parent, |process| Process::read(process.parent));
        let tool = ancestors.filter(|process| BUILD_TOOLS.contains(&process.name.as_str())).last();
        let has_build_tool = tool.is_some();
        let group = || Process::read(rustix::process::getpgrp().as_raw_pid().unsigned_abs());
        let (id, started) = tool.or_else(group).map_or((0, 0), |leader| (leader.id, leader.started));
        Self { name: format!("{id}-{started}"), has_build_tool }
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}
