//! What tools and other large files are, remembered for as long as their stamps stay the same.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Stamp, Store, bytes_of, path_of};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::lock;

/// The variables that change what clang's driver does, or which libraries a tool loads.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "OBJCPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "COMPILER_PATH",
    "CLANG_NO_DEFAULT_CONFIG", "SOURCE_DATE_EPOCH", "HIP_PATH", "ROCM_PATH", "HIP_DEVICE_LIB_PATH", "RC_DEBUG_OPTIONS", "RC_DEBUG_PREFIX_MAP",
    "LD_LIBRARY_PATH", "LD_PRELOAD", "PATH",
];

pub(crate) fn with_environment(key: Key) -> Key {
    VARIABLES
        .iter()
        .filter_map(|name| Some((name, env::var_os(name)?)))
        .fold(key, |key, (name, value)| key.field(name, bytes_of(&value)))
}

#[derive(Serialize, Deserialize)]
struct Memo<T> {
    /// Each path that the value depends on, with its stamp; `None` for one that is absent.
    watched: Vec<(Vec<u8>, Option<Stamp>)>,
    value: T,
}

/// A value that holds for as long as some paths stay as they are. `compute` returns it with those paths.
pub(crate) fn memoized<T: Serialize + DeserializeOwned, E>(
    store: Option<&Store>,
    key: Digest,
    compute: impl FnOnce() -> Result<(T, Vec<PathBuf>), E>,
) -> Result<T, E> {
    let Some(store) = store else { return compute().map(|(value, _)| value) };
    if let Some(memo) = store
        .load::<Memo<T>>(key)
        .filter(|memo| memo.watched.iter().all(|(path, stamp)| Stamp::of(path_of(path)) == *stamp))
    {
        return Ok(memo.value);
    }
    let started = fatcc_cache::Moment::now();
    started.wait_until_past();
    let (value, paths) = compute()?;
    let memo = Memo {
        watched: paths.iter().map(|path| (bytes_of(path).to_vec(), Stamp::of(path))).collect(),
        value,
    };
    if memo.watched.iter().filter_map(|(_, stamp)| *stamp).all(|stamp| !stamp.changed_since(started)) {
        store.save(key, &memo);
    }
    Ok(memo.value)
}

/// Runs a program for what it says of itself, unless the answer is remembered. See `fatcc_toolchain::Ask`.
pub fn ask(
    store: Option<&Store>,
    program: &Path,
    args: &[OsString],
    watched: &[PathBuf],
) -> io::Result<String> {
    let key = with_environment(Key::new("answer 1"))
        .field("program", bytes_of(program))
        .fields("arg", args.iter().map(bytes_of));
    let key = script_of(program).iter().fold(key, |key, script| with_variables_in(key, script));
    memoized(store, key.finish(), || {
        let output = Command::new(program).args(args).stdin(Stdio::null()).output()?;
        if output.status.code().is_none_or(|code| code > 128) {
            return Err(io::Error::other(format!("it ended with {}", output.status)));
        }
        let answer = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // A wrapper script stays the same when the clang behind it is replaced.
        let real = answer.lines().find_map(|line| line.strip_prefix("InstalledDir: ")).map(PathBuf::from);
        let paths = [program.to_owned()].into_iter().chain(real).chain(watched.iter().cloned()).collect();
        Ok((answer, paths))
    })
}

/// The text of a program, if it is a script.
pub(crate) fn script_of(program: &Path) -> Option<Vec<u8>> {
    let mut start = [0; 2];
    fs::File::open(program).ok()?.read_exact(&mut start).ok()?;
    (&start == b"#!").then(|| fs::read(program).ok())?
}

/// Adds the variables that a script names.
fn with_variables_in(key: Key, script: &[u8]) -> Key {
    let is_used = |name: &OsString| {
        ["$", "${"].iter().any(|sign| script.contains_str([sign.as_bytes(), bytes_of(name)].concat()))
    };
    let mut used: Vec<_> = env::vars_os().filter(|(name, _)| name != "_" && is_used(name)).collect();
    used.sort();
    used.iter()
        .fold(key, |key, (name, value)| key.field("variable", bytes_of(name)).field("value", bytes_of(value)))
}

/// LLVM's libraries are too large to read before a first compile. Their build id is a digest of them.
fn digest_of_large(path: &Path) -> io::Result<Digest> {
    const BUILD_ID_NOTE: &[u8] = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";
    let (file, mut start) = (fs::File::open(path)?, Vec::new());
    let size = file.metadata()?.len();
    file.take(4096).read_to_end(&mut start)?;
    if size > 48 << 20 && start.starts_with(b"\x7fELF") && start.contains_str(BUILD_ID_NOTE) {
        return Ok(Key::new("build id").field("start", start).field("size", size.to_le_bytes()).finish());
    }
    Digest::of_file(path)
}

type Known = Mutex<HashMap<PathBuf, Arc<OnceLock<Option<Digest>>>>>;

/// Digests of files and tools, each worked out once however many jobs ask at the same time.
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
                digest_of_large(path).map(|digest| (digest, vec![absolute]))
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
                let words =
                    script.lines().skip(1).flat_map(|line| line.split(|byte| b" \t\"';=()`".contains(byte)));
                let is_program = |path: &&Path| {
                    path.is_absolute()
                        && path.is_file()
                        && rustix::fs::access(*path, rustix::fs::Access::EXEC_OK).is_ok()
                };
                let search = env::var_os("PATH").unwrap_or_default();
                let places = |word: &[u8]| {
                    let is_tool = !word.contains(&b'/')
                        && ["clang", "ptxas", "lld", "nvlink", "fatbinary"]
                            .iter()
                            .any(|name| word.starts_with(name.as_bytes()));
                    let on_path = env::split_paths(&search)
                        .filter(|_| is_tool)
                        .map(|folder| folder.join(path_of(word)));
                    on_path
                        .chain([path_of(word).to_owned()])
                        .find(|path| is_program(&path.as_path()) && path != program)
                };
                words
                    .filter_map(places)
                    .map(|path| self.parts(&path, depth + 1))
                    .collect::<Option<Vec<_>>>()?
                    .concat()
            }
            None => self.libraries(program)?.iter().map(|library| path_of(library).to_owned()).collect(),
        };
        Some([program.to_owned()].into_iter().chain(more).collect())
    }

    fn libraries(&self, program: &Path) -> Option<Vec<Vec<u8>>> {
        let key = with_environment(Key::new("libraries 1"))
            .field("program", bytes_of(&std::path::absolute(program).ok()?))
            .finish();
        let list = || {
            // The dynamic loader lists what it would load, and runs nothing.
            let mut command = Command::new(program);
            let listing = command
                .arg("--version")
                .env("LD_TRACE_LOADED_OBJECTS", "1")
                .stdin(Stdio::null())
                .output()?
                .stdout;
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
            io::Result::Ok((libraries, watched))
        };
        memoized(Some(self.store), key, list).ok()
    }
}
