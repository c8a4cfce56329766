//! The log of failed look-ups that `preload/lookups.rs` writes from inside a compiler.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use memmap2::{Mmap, MmapOptions};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, getrlimit};

include!("../preload/lookups_protocol.rs");

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/lookups.so"));

/// How often a command is likely to look for a file in vain. The same is reported either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lookups {
    /// Nothing is added to its processes.
    #[default]
    Few,
    /// A library is preloaded that makes those cheap to observe.
    Many,
}

pub(crate) struct LookupLog {
    contents: Mmap,
    /// The library and the log, which the command opens through the folder of this process in `/proc`.
    files: [(File, PathBuf); 2],
}

impl LookupLog {
    /// Makes the processes of a command write to a new log.
    pub(crate) fn attach(command: &mut Command) -> io::Result<Self> {
        // The log counts against those limits, and the library would take calls away from any that the user has preloaded.
        if LIBRARY.is_empty()
            || [Resource::Fsize, Resource::As]
                .into_iter()
                .any(|resource| getrlimit(resource).current.is_some())
            || command.get_envs().any(|(name, _)| name == "LD_PRELOAD")
        {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let ours = Path::new("/proc").join(fs::read_link("/proc/self")?).join("fd");
        let create = || {
            let file = File::from(memfd_create("fatcc", MemfdFlags::CLOEXEC)?);
            let path = ours.join(file.as_raw_fd().to_string());
            File::open(&path).map(|_| (file, path))
        };
        let (mut library, log) = (create()?, create()?);
        library.0.write_all(LIBRARY)?;
        log.0.set_len(LOG_SIZE as u64)?;
        // SAFETY: nothing shortens these files, and the log is read only once its writers have ended.
        let (_can_be_loaded, contents) =
            unsafe { (MmapOptions::new().map_exec(&library.0)?, Mmap::map(&log.0)?) };

        command.env("LD_PRELOAD", &library.1).env(OsStr::from_bytes(LOG_VARIABLE.to_bytes()), &log.1);
        Ok(Self { contents, files: [library, log] })
    }

    pub(crate) fn owns(&self, path: &Path) -> bool {
        self.files.iter().any(|(_, own)| own.as_os_str() == path.as_os_str())
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        let (header, rest) = self.contents.split_at(LOG_HEADER);
        let claimed = header.try_into().map_or(0, usize::from_ne_bytes).min(rest.len());
        let mut start = 0;
        memchr::memchr_iter(0, &rest[..claimed])
            .map(move |end| &rest[std::mem::replace(&mut start, end + 1)..end])
            .filter(|path| !path.is_empty())
            .map(|path| Path::new(OsStr::from_bytes(path)))
    }
}
