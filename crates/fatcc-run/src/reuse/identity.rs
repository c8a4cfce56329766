//! What tools and other large files are, as digests that do not depend on where they are installed.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Store, bytes_of, path_of};
use fatcc_container::elf;

use crate::memo::{Answer, memoized, with_environment};
use crate::sync::lock;
use crate::wrapper::{script_of, with_variables_in};

/// LLVM's libraries are too large to read before a first compile. Their build id is a digest of them.
fn digest_of_large(path: &Path) -> io::Result<Digest> {
    const BUILD_ID_NOTE: &[u8] = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";
    let (file, mut start) = (fs::File::open(path)?, Vec::new());
    let size = file.metadata()?.len();
    file.take(4096).read_to_end(&mut start)?;
    if size > 48 << 20 && start.starts_with(elf::MAGIC) && start.contains_str(BUILD_ID_NOTE) {
        return Ok(Key::new("build id").field("start", start).field("size", size.to_le_bytes()).finish());
    }
    Digest::of_file(path)
}

type Known = Mutex<HashMap<PathBuf, Arc<OnceLock<Option<Digest>>>>>;

/// Digests of files and tools, each worked out once however many tasks ask at the same time.
pub(crate) struct Identities<'a> {
    store: &'a Store,
    files: Known,
    tools: Known,
}

fn once(known: &Known, path: &Path, compute: impl FnOnce() -> Option<Digest>) -> Option<Digest> {
    let cell = Arc::clone(lock(known).entry(path.to_owned()).or_default());
    *cell.get_or_init(compute)
}

impl<'a> Identities<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store, files: Known::default(), tools: Known::default() }
    }

    /// The digest of a file that this build does not write.
    pub(crate) fn file(&self, path: &Path) -> Option<Digest> {
        once(&self.files, path, || {
            let is_large = path.metadata().ok()?.len() > 128 << 10;
            let absolute = std::path::absolute(path).ok()?;
            let key = Key::new("file digest 1").field("path", bytes_of(&absolute)).finish();
            memoized(is_large.then_some(self.store), key, || {
                digest_of_large(path).map(|digest| Answer::while_unchanged(digest, vec![absolute]))
            })
            .ok()
        })
    }

    /// The digest of a program and of the code that it is made of, wherever that is installed.
    pub(crate) fn tool(&self, program: &Path) -> Option<Digest> {
        once(&self.tools, program, || {
            let (mut key, parts) = (Key::new("tool 1"), self.parts(program, 0)?);
            for part in &parts {
                let script = (!bytes_of(part).contains_str(".so")).then(|| script_of(part)).flatten();
                key = script
                    .iter()
                    .fold(key.field("part", self.file(part)?), |key, script| with_variables_in(key, script));
            }
            Some(key.finish())
        })
    }

    /// The digest of a program together with those that it starts.
    pub(crate) fn tool_with(&self, program: &Path, started: &[PathBuf]) -> Option<Digest> {
        let mut key = Key::new("tools").field("tool", self.tool(program)?);
        for helper in started {
            key = key.field("helper", self.tool(helper)?);
        }
        Some(key.finish())
    }

    /// Every file that has been asked about; `None` if a tool is a script, whose identity is more than files.
    pub(crate) fn consulted(&self) -> Option<Vec<PathBuf>> {
        lock(&self.tools)
            .keys()
            .all(|tool| script_of(tool).is_none())
            .then(|| lock(&self.files).keys().cloned().collect())
    }

    /// A program, then LLVM's libraries if it loads them, or the programs that it names if it is a script.
    fn parts(&self, program: &Path, depth: usize) -> Option<Vec<PathBuf>> {
        let more: Vec<PathBuf> = match script_of(program) {
            Some(_) if depth > 3 => return None,
            Some(script) => {
                let named = programs_named_in(&script, program).into_iter();
                named.map(|path| self.parts(&path, depth + 1)).collect::<Option<Vec<_>>>()?.concat()
            }
            None => self.libraries(program)?.iter().map(|library| path_of(library).to_owned()).collect(),
        };
        Some([program.to_owned()].into_iter().chain(more).collect())
    }

    fn libraries(&self, program: &Path) -> Option<Vec<Vec<u8>>> {
        let key = with_environment(Key::new("libraries 2"))
            .field("program", bytes_of(&std::path::absolute(program).ok()?))
            .finish();
        let list = || {
            // The dynamic loader lists what it would load, and runs nothing.
            let mut command = Command::new(program);
            let output =
                command.arg("--version").env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null()).output()?;
            let listing = output.stdout;
            let is_llvms = |name: &[u8]| ["LLVM", "clang", "lld"].iter().any(|part| name.contains_str(part));
            let found = listing
                .lines()
                .filter_map(|line| line.split_once_str(" => "))
                .filter(|(name, _)| is_llvms(name));
            let libraries: Vec<Vec<u8>> =
                found.filter_map(|(_, place)| Some(place.rsplit_once_str(" (")?.0.to_vec())).collect();
            let watched = libraries
                .iter()
                .map(|library| path_of(library))
                .chain([program])
                .map(Path::to_owned)
                .collect();
            io::Result::Ok(if output.status.success() && !listing.contains_str("=> not found") {
                Answer::while_unchanged(libraries, watched)
            } else {
                Answer::only_for_now(libraries)
            })
        };
        memoized(Some(self.store), key, list).ok()
    }
}

/// The programs that a wrapper script names: any by its absolute path, and a compiler's tools by name alone.
fn programs_named_in(script: &[u8], itself: &Path) -> Vec<PathBuf> {
    const TOOLS: [&str; 5] = ["clang", "ptxas", "lld", "nvlink", "fatbinary"];
    let is_program = |path: &PathBuf| {
        path.is_absolute() && path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
    };
    let search = env::var_os("PATH").unwrap_or_default();
    let locate = |word: &[u8]| {
        let is_tool = !word.contains(&b'/') && TOOLS.iter().any(|name| word.starts_with(name.as_bytes()));
        let on_path = env::split_paths(&search).filter(|_| is_tool).map(|folder| folder.join(path_of(word)));
        on_path.chain([path_of(word).to_owned()]).find(|path| is_program(path) && path != itself)
    };
    let words = script.lines().skip(1).flat_map(|line| line.split(|byte| b" \t\"';=()`".contains(byte)));
    words.filter_map(locate).collect()
}
