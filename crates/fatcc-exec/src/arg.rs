//! The words of a command. One that names a path says so, and the place of a temporary file is still open.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// In a word, this stands for the temporary folder. No real argument can hold it.
pub const SCRATCH: &str = "\0";

/// A file whose place may not be known yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum File {
    /// A path of the user's or the toolchain's.
    Given(PathBuf),
    /// A name in the build's temporary folder.
    Scratch(String),
}

impl File {
    /// Where the file is, given the temporary folder.
    pub fn locate(&self, scratch: &Path) -> PathBuf {
        match self {
            Self::Given(path) => path.clone(),
            Self::Scratch(name) => scratch.join(name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    Word(OsString),
    /// A prefix, a path that no task reads or writes, such as a folder to search, and the rest of the word.
    Path(String, PathBuf, OsString),
    /// A prefix, then a file that is read.
    Input(String, File),
    /// A prefix, then a file that is written.
    Output(String, File),
    FolderOf(File),
}

impl Arg {
    pub fn word(word: impl AsRef<OsStr>) -> Self {
        Self::Word(word.as_ref().to_owned())
    }

    /// The same, with each path changed that is not in the temporary folder.
    pub fn map_path(self, change: impl Fn(&Path) -> PathBuf) -> Self {
        let changed = |file: File| match file {
            File::Given(path) => File::Given(change(&path)),
            File::Scratch(_) => file,
        };
        match self {
            Self::Word(_) => self,
            Self::Path(prefix, path, rest) => Self::Path(prefix, change(&path), rest),
            Self::Input(prefix, file) => Self::Input(prefix, changed(file)),
            Self::Output(prefix, file) => Self::Output(prefix, changed(file)),
            Self::FolderOf(file) => Self::FolderOf(changed(file)),
        }
    }

    /// The word, with `locate` giving the path of a file.
    pub fn resolve(&self, locate: impl Fn(&File) -> PathBuf) -> OsString {
        match self {
            Self::Word(word) => word.clone(),
            Self::Path(prefix, path, rest) => OsString::from_iter([prefix.as_ref(), path.as_os_str(), rest]),
            Self::Input(prefix, file) | Self::Output(prefix, file) => {
                OsString::from_iter([prefix.as_ref(), locate(file).as_os_str()])
            }
            Self::FolderOf(file) => locate(file).with_file_name(".").into(),
        }
    }
}

/// Words as one line for a POSIX shell.
pub fn quote<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> Vec<u8> {
    let quoter = shlex::bytes::Quoter::new().allow_nul(true);
    let plain = |word: &[u8]| {
        !word.is_empty()
            && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+,-./:=@_".contains(byte))
    };
    let quoted = |word: W| {
        let word = word.as_ref().as_bytes();
        if plain(word) { word.to_vec() } else { quoter.quote(word).unwrap_or_default().into_owned() }
    };
    words.into_iter().map(quoted).collect::<Vec<_>>().join(&b' ')
}
