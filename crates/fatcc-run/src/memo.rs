//! Answers that take a process or a large read, remembered while the files and variables behind them stay the same.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use fatcc_cache::{Digest, Key, Moment, Stamp, Store, bytes_of, path_of};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::wrapper::Unwrapped;

/// The variables that change what a compiler's driver does, or which libraries a tool loads.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "OBJCPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "COMPILER_PATH",
    "CLANG_NO_DEFAULT_CONFIG", "SOURCE_DATE_EPOCH", "HIP_PATH", "ROCM_PATH", "HIP_DEVICE_LIB_PATH", "RC_DEBUG_OPTIONS", "RC_DEBUG_PREFIX_MAP",
    "GCC_EXEC_PREFIX", "XDG_CONFIG_HOME", "LD_LIBRARY_PATH", "LD_PRELOAD", "PATH",
];

pub(crate) fn with_environment(key: Key) -> Key {
    VARIABLES
        .iter()
        .filter_map(|name| Some((name, env::var_os(name)?)))
        .fold(key, |key, (name, value)| key.field(name, bytes_of(&value)))
}

/// The paths that a result depends on, each with its stamp; `None` for one that is absent.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Watched(Vec<(Vec<u8>, Option<Stamp>)>);

impl Watched {
    pub(crate) fn of(paths: &[PathBuf]) -> Self {
        Self(paths.iter().map(|path| (bytes_of(path).to_vec(), Stamp::of(path))).collect())
    }

    pub(crate) fn is_unchanged(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::of(path_of(path)) == *stamp)
    }

    pub(crate) fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.0.iter().filter_map(|(_, stamp)| *stamp)
    }
}

#[derive(Serialize, Deserialize)]
struct Memo<T> {
    watched: Watched,
    value: T,
}

/// A value that was just worked out.
pub(crate) struct Answer<T> {
    value: T,
    /// Every path on which it depends; `None` if they are not all known.
    causes: Option<Vec<PathBuf>>,
}

impl<T> Answer<T> {
    pub(crate) fn while_unchanged(value: T, paths: Vec<PathBuf>) -> Self {
        Self { value, causes: Some(paths) }
    }

    pub(crate) fn only_for_now(value: T) -> Self {
        Self { value, causes: None }
    }
}

/// The remembered answer, if its causes are as they were, or else a new one.
pub(crate) fn memoized<T: Serialize + DeserializeOwned, E>(
    store: Option<&Store>,
    key: Digest,
    compute: impl FnOnce() -> Result<Answer<T>, E>,
) -> Result<T, E> {
    let Some(store) = store else { return compute().map(|answer| answer.value) };
    if let Some(memo) = store.load::<Memo<T>>(key).filter(|memo| memo.watched.is_unchanged()) {
        return Ok(memo.value);
    }
    let started = Moment::now();
    started.wait_until_past();
    let Answer { value, causes } = compute()?;
    let Some(paths) = causes else { return Ok(value) };
    let memo = Memo { watched: Watched::of(&paths), value };
    if memo.watched.stamps().all(|stamp| !stamp.changed_since(started)) {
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
    let key = with_environment(Key::new("answer 2"))
        .field("program", bytes_of(program))
        .fields("arg", args.iter().map(bytes_of));
    let unwrapped = Unwrapped::of(program);
    let key = unwrapped.iter().fold(key, |key, unwrapped| unwrapped.with_variables(key));
    memoized(store, key.finish(), || {
        let output = Command::new(program).args(args).stdin(Stdio::null()).output()?;
        if output.status.code().is_none_or(|code| code > 128) {
            return Err(io::Error::other(format!("it ended with {}", output.status)));
        }
        let answer = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // A failure can depend on anything.
        let Some(unwrapped) = unwrapped.filter(|_| output.status.success()) else {
            return Ok(Answer::only_for_now(answer));
        };
        // A program that stands in for clang stays the same when the clang behind it is replaced.
        let real = answer.lines().find_map(|line| line.strip_prefix("InstalledDir: ")).map(PathBuf::from);
        let paths = unwrapped.route.into_iter().chain(real).chain(watched.iter().cloned()).collect();
        Ok(Answer::while_unchanged(answer, paths))
    })
}
