//! The IR of a pass, which tells whether its back end can be skipped.
//!
//! Compiling saved IR in a second process does not give clang's code: IR cannot say that CUDA, or
//! `-ffast-math`, lets the back end fuse any multiply and add. So a pass is always one process. It
//! writes its IR out just before optimising it, and is ended there if the cache has that IR's result.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key};
use fatcc_options::joined;
use rustix::fs::inotify;

use crate::cc1::Cc1;

/// A folder that the compiler writes its IR into.
pub(crate) struct Dump {
    folder: PathBuf,
    /// Readable once the IR is complete. Without it the back end always runs, and is still recorded.
    watch: Option<OwnedFd>,
}

impl Dump {
    pub(crate) fn new(folder: PathBuf) -> Option<Self> {
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).ok()?;
        let watch = inotify::init(inotify::CreateFlags::CLOEXEC).ok();
        Some(Self {
            watch: watch
                .filter(|watch| inotify::add_watch(watch, &folder, inotify::WatchFlags::CLOSE_WRITE).is_ok()),
            folder,
        })
    }

    pub(crate) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.watch.as_ref().map(AsFd::as_fd)
    }

    pub(crate) fn flags(&self, cc1: &Cc1) -> Vec<OsString> {
        print_flags(cc1)
            .into_iter()
            .chain(["-mllvm".into(), joined("-ir-dump-directory=", &self.folder)])
            .collect()
    }

    pub(crate) fn read(&self) -> Option<Vec<u8>> {
        // The names begin with the number of the pass.
        let files = fs::read_dir(&self.folder).ok()?.flatten().map(|file| file.path());
        fs::read(files.min()?).ok()
    }
}

impl Drop for Dump {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// The flags that print the IR before the first pass that works on the whole module.
fn print_flags(cc1: &Cc1) -> [OsString; 2] {
    // At -O0 the named passes run again in AMD's code generator, which prints to standard error. The
    // wrapper of the coroutine passes runs once; to some releases it has no name.
    let first = if cc1.optimizes() { "annotation2metadata" } else { ",coro-cond" };
    ["-mllvm".into(), joined("-print-before=", first)]
}

/// The IR without the lines that name the source file.
pub(crate) fn body(ir: &[u8]) -> &[u8] {
    &ir[ir.find("\ntarget ").unwrap_or(0)..]
}

/// The source positions that inline assembly carries for its messages. Only bitcode keeps them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Positions {
    Count,
    Ignored,
}

pub(crate) fn digest(ir: &[u8], positions: Positions) -> Digest {
    let ir = body(ir);
    if positions == Positions::Count {
        return Digest::of(ir);
    }
    let node_at = |start: usize| {
        &ir[start..=start + ir[start + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count()]
    };
    let mut positions: HashSet<&[u8]> =
        ir.find_iter("!srcloc !").map(|found| node_at(found + "!srcloc ".len())).collect();
    // An alignment or a range with the same number would share the node, and then it matters.
    if !positions.is_empty() {
        let other_uses =
            ir.find_iter("!").filter(|&at| !ir[..at].ends_with(b"!srcloc ") && !ir[..at].ends_with(b"\n"));
        for at in other_uses {
            positions.remove(node_at(at));
        }
    }
    let (code, metadata) = ir.split_at(ir.find("\n!0 = ").unwrap_or(ir.len()));
    let is_position =
        |line: &[u8]| line.split_once_str(" = ").is_some_and(|(node, _)| positions.contains(node));
    Key::new("ir")
        .field("code", code)
        .fields("node", metadata.lines().filter(|line| !is_position(line)))
        .finish()
}

/// Whether the back end may have printed any of this. What it prints depends on source positions, so
/// such a result is not used for other sources.
pub(crate) fn back_end_may_have_spoken(stderr: &[u8]) -> bool {
    BACK_END_WARNINGS.iter().chain(&["[-Rpass"]).any(|name| stderr.contains_str(name))
}

#[rustfmt::skip]
const BACK_END_WARNINGS: [&str; 7] = [
    "-Wpass-failed", "-Wbackend-plugin", "-Winline-asm", "-Wsource-mgr", "-Wframe-larger-than",
    "-Wattribute-warning", "-Wmisexpect",
];
