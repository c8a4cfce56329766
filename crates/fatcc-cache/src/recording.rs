//! What a step does with paths, as it happens.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_headers::Hazard;
use fatcc_observe::{Event, Use};

use crate::found::{FileKind, Look};
use crate::mentions::Mentions;
use crate::missing::Collector;
use crate::text::{is_within, split};
use crate::{Digest, Files, bytes_of, path_of};

/// What the kernel has to say of a process and of the room that it has. No output depends on it.
#[rustfmt::skip]
const RESOURCES: &[&str] = &[
    "/dev/null", "/dev/urandom", "/proc/self/exe", "/proc/self/maps", "/proc/self/stat", "/proc/self/statm", "/proc/self/status",
    "/proc/self/auxv", "/proc/self/cgroup", "/proc/meminfo", "/proc/stat", "/proc/sys/vm", "/sys/kernel/mm", "/sys/fs/cgroup",
    "/sys/devices/system/cpu/online", "/sys/devices/system/cpu/possible",
];

/// Why a step has no record that can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Incomplete {
    /// An input changed while it ran.
    Edited,
    /// Its result depends on the time, or on a file's.
    Hazard(Hazard),
    /// It made a system call whose effect is not known.
    UnknownCall,
    /// It used a device, a pipe, or a file that cannot be read again.
    SpecialFile,
    /// It added to a file, or read one and then wrote it.
    Update,
    /// It, or a program that it started, may have read any variable.
    UnknownVariables,
}

impl Incomplete {
    pub fn name(self) -> &'static str {
        match self {
            Self::Edited => "a file changed during the compile",
            Self::Hazard(hazard) => hazard.name(),
            Self::UnknownCall => "a system call that fatcc cannot record",
            Self::SpecialFile => "it uses a device, a pipe or an unreadable file",
            Self::Update => "it updates a file",
            Self::UnknownVariables => "a script, plugin or specs file may read any variable",
        }
    }
}

impl fmt::Display for Incomplete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// All the uses of one path.
pub(crate) struct Touch {
    /// Each with its place among all events, in order.
    pub uses: Vec<(Use, usize)>,
    /// Just before the first.
    pub before: Option<Look>,
    /// Just before it was read, if its stamp could not vouch for them.
    pub contents: Option<Digest>,
}

impl Touch {
    pub(crate) fn first(&self, usages: &[Use]) -> Option<usize> {
        self.uses.iter().find(|(usage, _)| usages.contains(usage)).map(|&(_, order)| order)
    }

    pub(crate) fn has(&self, usages: &[Use]) -> bool {
        self.first(usages).is_some()
    }

    pub(crate) fn kind(&self) -> FileKind {
        self.before.as_ref().map_or(FileKind::Nothing, Look::kind)
    }
}

pub(crate) const READS: &[Use] = &[Use::Read, Use::Run];
pub(crate) const WRITES: &[Use] = &[Use::Write, Use::Replace];

/// The events of a step, which [`Self::finish`] turns into a record.
pub struct Recording<'a> {
    pub(crate) files: &'a Files<'a>,
    /// Folders of fatcc's own, whose files are in keys or are of no account.
    pub(crate) private: Vec<PathBuf>,
    pub(crate) touched: HashMap<Vec<u8>, Touch>,
    pub(crate) missing: Collector,
    /// Of its arguments.
    pub(crate) mentions: Vec<Mentions>,
    /// The names of the programs that were the last to start when the time zone was read.
    pub(crate) time_zone_readers: HashSet<Vec<u8>>,
    last_program: Vec<u8>,
    pub(crate) depends_on_cpu: bool,
    pub(crate) incomplete: Option<Incomplete>,
    events: usize,
}

impl<'a> Recording<'a> {
    /// Nothing that happens in a `private` folder gets into the record.
    pub fn new(files: &'a Files<'a>, private: Vec<PathBuf>) -> Self {
        Self {
            files,
            private,
            touched: HashMap::new(),
            missing: Collector::default(),
            mentions: Vec::new(),
            time_zone_readers: HashSet::new(),
            last_program: Vec::new(),
            depends_on_cpu: false,
            incomplete: None,
            events: 0,
        }
    }

    /// Call this before the event takes effect.
    pub fn note(&mut self, event: Event<'_>) {
        self.events += 1;
        match event {
            Event::Path(usage, path) => self.touch(usage, bytes_of(path)),
            Event::Missing(path) if self.is_private(bytes_of(path)) => self.touch(Use::Read, bytes_of(path)),
            Event::Missing(path) => self.missing.add(bytes_of(path)),
            Event::Unknown => self.give_up(Incomplete::UnknownCall),
        }
    }

    /// The same, for a process that was started in this folder and not in ours.
    pub fn note_in(&mut self, folder: Option<&Path>, event: Event<'_>) {
        match (folder, event) {
            (Some(folder), Event::Path(usage, path)) => self.note(Event::Path(usage, &folder.join(path))),
            (Some(folder), Event::Missing(path)) => self.note(Event::Missing(&folder.join(path))),
            _ => self.note(event),
        }
    }

    /// Takes account of an argument, as of a file that is read.
    pub fn note_argument(&mut self, argument: &[u8]) {
        if argument.contains_str("__") || argument.contains_str("=native") {
            self.mentions.push(Mentions {
                roots: Vec::new(),
                ..Mentions::within(argument.strip_prefix(b"-D").unwrap_or(argument), &self.files.roots)
            });
        }
    }

    /// The step may ask the CPU what it is, which takes no system call.
    pub fn tie_to_cpu(&mut self) {
        self.depends_on_cpu = true;
    }

    /// There will be no record.
    pub fn give_up(&mut self, reason: Incomplete) {
        self.incomplete.get_or_insert(reason);
    }

    pub(crate) fn is_private(&self, path: &[u8]) -> bool {
        self.private.iter().any(|folder| is_within(path, bytes_of(folder)))
    }

    fn touch(&mut self, usage: Use, mut path: &[u8]) {
        while let [rest @ .., b'/'] = path
            && !rest.is_empty()
        {
            path = rest;
        }
        if is_within(path, b"/proc/self/cwd") {
            return self.touch(usage, &path.replacen("/proc/self/cwd", ".", 1));
        }
        if path.is_empty() || self.is_the_machines(usage, path) {
            return;
        }
        if usage == Use::Run {
            self.last_program = split(path).1.to_vec();
        }
        let is_private = self.is_private(path);
        let touch = match self.touched.get_mut(path) {
            Some(touch) if touch.has(&[usage]) => return,
            Some(touch) => touch,
            None => {
                let before = (!is_private).then(|| Look::at(path_of(path))).flatten();
                self.touched.entry(path.to_vec()).or_insert(Touch {
                    uses: Vec::new(),
                    before,
                    contents: None,
                })
            }
        };
        touch.uses.push((usage, self.events));
        let stamp = touch.before.as_ref().and_then(Look::stamp).filter(|_| READS.contains(&usage));
        if stamp.is_some_and(|stamp| stamp.trusted(path_of(path)).is_none()) && touch.kind() == FileKind::File
        {
            touch.contents = touch.contents.or_else(|| self.files.digest(path_of(path)));
        }
    }

    /// Deals with the paths that are no files of anyone's.
    fn is_the_machines(&mut self, usage: Use, path: &[u8]) -> bool {
        if path == b"/etc/localtime" || (path.starts_with(b"/") && path.contains_str("/share/zoneinfo/")) {
            self.time_zone_readers.insert(self.last_program.clone());
        } else if path == b"/proc/cpuinfo" {
            self.tie_to_cpu();
        } else if !["/proc", "/sys", "/dev"].iter().any(|top| is_within(path, top.as_bytes()))
            || is_within(path, b"/dev/shm")
        {
            return false;
        } else if !matches!(usage, Use::Find | Use::Stat)
            && !RESOURCES.iter().any(|known| is_within(path, known.as_bytes()))
        {
            self.give_up(Incomplete::SpecialFile);
        }
        true
    }

    fn paths_with<'s>(&'s self, test: impl Fn(&Touch) -> bool + 's) -> impl Iterator<Item = &'s Path> {
        self.touched.iter().filter(move |(_, touch)| test(touch)).map(|(path, _)| path_of(path))
    }

    pub fn programs(&self) -> impl Iterator<Item = &Path> {
        self.paths_with(|touch| {
            touch.has(&[Use::Run]) && touch.before.as_ref().is_some_and(Look::is_executable)
        })
    }

    pub fn read(&self) -> impl Iterator<Item = &Path> {
        self.paths_with(|touch| touch.has(&[Use::Read]) && touch.kind() == FileKind::File)
    }

    /// The files that were written, private ones too.
    pub fn written(&self) -> impl Iterator<Item = &Path> {
        self.paths_with(|touch| touch.has(WRITES))
    }

    /// Every path that was used in any way, private ones too.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.paths_with(|_| true)
    }

    /// The last names of the paths that a preloaded library has reported missing.
    pub fn names_missing(&self) -> impl Iterator<Item = &[u8]> {
        self.missing.names()
    }

    /// Whether any file was first read after something was written in this folder.
    pub fn reads_after_writing_in(&self, folder: &Path) -> bool {
        let inside = self.touched.iter().filter(|(path, _)| is_within(path, bytes_of(folder)));
        let Some(written) = inside.filter_map(|(_, touch)| touch.first(&[Use::Write, Use::Alter])).min()
        else {
            return true;
        };
        self.touched
            .values()
            .any(|touch| touch.kind() == FileKind::File && touch.first(READS) > Some(written))
    }
}
