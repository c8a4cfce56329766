//! Telling a real tool from whatever stands in front of one. A name is only a hint; the evidence is in the file.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;
use fatcc_cache::{Files, Incomplete, Key, Recording, Stamp, bytes_of, programs_named};
use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use super::tool::Tool;
use super::variables::{self, Effect};
use super::wrappers;

/// Part of a usual name, and words that only that program has.
const SIGNATURES: [(&str, &str, Tool); 13] = [
    ("cc1", "GGC heuristics", Tool::Gnu),
    ("g", "Using built-in specs", Tool::Gcc),
    ("clang", "unknown integrated tool", Tool::Clang),
    ("nvcc", "nvcc.profile", Tool::Nvcc),
    ("", "NVIDIA Corporation", Tool::Nvidia),
    ("lld", "lld is a generic driver", Tool::Llvm),
    ("bundler", "A tool to bundle", Tool::Llvm),
    ("offload", "A utility for bundling", Tool::Llvm),
    ("linker-wrapper", "A wrapper utility over the host linker", Tool::Llvm),
    ("nvlink-wrapper", "wraps around the NVIDIA", Tool::Llvm),
    ("as", "GNU assembler", Tool::Gnu),
    ("objcopy", "--extract-dwo", Tool::Gnu),
    ("ld", "GNU ld", Tool::Gnu),
];

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Identity {
    tool: Tool,
    /// Whether it was configured with `--with-arch=native` or the like.
    asks_cpu: bool,
}

fn identity(files: &Files<'_>, program: &Path) -> Option<Identity> {
    let name = bytes_of(program.file_name()?);
    let key = Key::new("program").field("version", files.version(program)?).field("name", name).finish();
    files.store.and_then(|store| store.load(key)).unwrap_or_else(|| {
        // SAFETY: the bytes are only searched, and a program that is being replaced gives some answer for its old stamp.
        let bytes = unsafe { Mmap::map(&File::open(program).ok()?) }.ok()?;
        let identity = recognise(&bytes, name);
        files.store.inspect(|store| store.save(key, &identity));
        identity
    })
}

fn recognise(bytes: &[u8], name: &[u8]) -> Option<Identity> {
    // A search of all of a large program is slow, so the likely signatures come first.
    let mut signatures = SIGNATURES;
    signatures.sort_by_key(|(hint, ..)| !name.contains_str(hint));
    let is_binary = bytes.starts_with(fatcc_container::elf::MAGIC);
    // fatcc has all of these words itself, one after another.
    let is_fatcc = || bytes.contains_str(fatcc_observe::intercept::LIBRARY_SUFFIX);
    let (.., tool) = signatures.into_iter().find(|(_, words, _)| is_binary && bytes.contains_str(words))?;
    let asks_cpu = tool == Tool::Gcc
        && ["arch", "tune", "cpu"].iter().any(|what| bytes.contains_str(format!("--with-{what}=native")));
    (!is_fatcc()).then_some(Identity { tool, asks_cpu })
}

/// `None` for a script, a wrapper, and any other program that is not known.
pub fn identify(files: &Files<'_>, program: &Path) -> Option<Tool> {
    identity(files, program).map(|identity| identity.tool)
}

pub(crate) fn is_fatcc(program: &Path) -> bool {
    static OURS: LazyLock<Option<Stamp>> = LazyLock::new(|| Stamp::of("/proc/self/exe".as_ref()));
    Stamp::of(program).zip(*OURS).is_some_and(|(one, other)| one.same_file(other))
}

/// Finds a program as a shell would. A link to fatcc stands for the next of its name.
pub fn locate(name: &Path, search_path: &OsStr) -> Option<PathBuf> {
    let bare = Path::new(name.file_name()?);
    let first = programs_named(name, search_path).next()?;
    // A wrapper such as ccache looks for the next of its name too, and has found this link.
    let has_run =
        |program: &Path| program.canonicalize().is_ok_and(|real| wrappers::so_far().contains(&real));
    match is_fatcc(&first) && !bytes_of(bare).starts_with(b"fatcc") {
        true => programs_named(bare, search_path).find(|program| !is_fatcc(program) && !has_run(program)),
        false => Some(first),
    }
}

/// Reading a variable, or asking the CPU what it is, takes no system call. So each program must be one whose habits are known.
/// `is_excused` is for any other whose habits are.
pub(crate) fn vouch_for_programs(
    recording: &mut Recording<'_>,
    files: &Files<'_>,
    first: Tool,
    is_excused: fn(&Path) -> bool,
) {
    for (_, flags) in variables::values(first, &[Effect::Result, Effect::Hidden], &[]) {
        recording.note_argument(bytes_of(&flags));
    }
    let programs = recording.programs().filter(|program| !is_excused(program));
    for identity in Vec::from_iter(programs.map(|program| identity(files, program))) {
        match identity.filter(|identity| first.may_start(identity.tool)) {
            Some(Identity { asks_cpu: true, .. }) => recording.tie_to_cpu(),
            Some(_) => {}
            None => recording.give_up(Incomplete::UnknownVariables),
        }
    }
}
