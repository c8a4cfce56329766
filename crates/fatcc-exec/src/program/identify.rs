//! Telling a real tool from whatever stands in front of one. A name is only a hint; the evidence is in the file.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;
use fatcc_cache::{Incomplete, Key, Recording, Roots, Stamp, bytes_of, programs_named};
use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use crate::environment::{Environment, Overrides};
use crate::options::RunOptions;
use crate::role::wrappers_so_far;
use crate::tool::{Catalog, Influence, Tool};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Identity {
    /// Its place in the catalog.
    signature: usize,
    asks_cpu: bool,
}

/// With whether it asks the CPU what it is.
fn identity(options: &RunOptions, program: &Path) -> Option<(Tool, bool)> {
    let (files, name) = (options.files(Roots::default()), bytes_of(program.file_name()?));
    let key = Key::new("program").field("version", files.version(program)?).field("name", name).finish();
    let Identity { signature, asks_cpu } =
        files.store.and_then(|store| store.load(key)).unwrap_or_else(|| {
            // SAFETY: the bytes are only searched, and a program that is being replaced gives some answer for its old stamp.
            let bytes = unsafe { Mmap::map(&File::open(program).ok()?) }.ok()?;
            let identity = recognise(options.catalog, &bytes, name);
            files.store.inspect(|store| store.save(key, &identity));
            identity
        })?;
    Some((options.catalog.signatures.get(signature)?.tool, asks_cpu))
}

fn recognise(catalog: &Catalog, bytes: &[u8], name: &[u8]) -> Option<Identity> {
    // A search of all of a large program is slow, so the likely signatures come first.
    let mut signatures = Vec::from_iter(catalog.signatures.iter().enumerate());
    signatures.sort_by_key(|(_, signature)| !name.contains_str(signature.hint));
    let is_binary = bytes.starts_with(b"\x7fELF");
    // fatcc has all of these words itself, one after another.
    let is_fatcc = || bytes.contains_str(fatcc_observe::intercept::LIBRARY_SUFFIX);
    let (signature, found) =
        signatures.into_iter().find(|(_, signature)| is_binary && bytes.contains_str(signature.words))?;
    let asks_cpu = found.asks_cpu.iter().any(|words| bytes.contains_str(words));
    (!is_fatcc()).then_some(Identity { signature, asks_cpu })
}

/// `None` for a script, a wrapper, and any other program that is not known.
pub fn identify(options: &RunOptions, program: &Path) -> Option<Tool> {
    identity(options, program).map(|(tool, _)| tool)
}

pub(crate) fn is_fatcc(program: &Path) -> bool {
    static OURS: LazyLock<Option<Stamp>> = LazyLock::new(|| Stamp::of("/proc/self/exe".as_ref()));
    Stamp::of(program).zip(*OURS).is_some_and(|(one, other)| one.same_file(other))
}

/// Finds a program as a shell would. A link to fatcc stands for the next of its name.
pub fn locate(name: &Path, overrides: &Overrides, environment: &Environment) -> Option<PathBuf> {
    let search_path = &environment.search_path_of(overrides);
    let bare = Path::new(name.file_name()?);
    let first = programs_named(name, search_path).next()?;
    // A wrapper that is a cache looks for the next of its name too, and has found this link.
    let has_run = |program: &Path| {
        program.canonicalize().is_ok_and(|real| wrappers_so_far(environment).contains(&real))
    };
    match is_fatcc(&first) && !bytes_of(bare).starts_with(b"fatcc") {
        true => programs_named(bare, search_path).find(|program| !is_fatcc(program) && !has_run(program)),
        false => Some(first),
    }
}

/// Reading a variable, or asking the CPU what it is, takes no system call. So each program must be one whose habits are known.
pub(crate) fn vouch_for_programs(recording: &mut Recording<'_>, options: &RunOptions, first: Tool) {
    for (_, flags) in options.environment.values(
        first.variables(),
        &[Influence::Result, Influence::Hidden],
        &Overrides::default(),
    ) {
        recording.note_argument(bytes_of(&flags));
    }
    let programs = recording.programs().filter(|program| !first.excuses(program));
    for identity in Vec::from_iter(programs.map(|program| identity(options, program))) {
        match identity.filter(|&(tool, _)| first.may_start(tool)) {
            Some((_, true)) => recording.tie_to_cpu(),
            Some(_) => {}
            None => recording.give_up(Incomplete::UnknownVariables),
        }
    }
}

impl Tool {
    /// A link to fatcc that it starts only starts the next program of that name.
    pub(crate) fn excuses(self, program: &Path) -> bool {
        (self.uses_shell && program == "/bin/sh") || is_fatcc(program)
    }
}
