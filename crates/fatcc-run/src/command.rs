//! A run of a tool, with all that it needs and all that it leaves. Temporary paths are still symbolic.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_cache::{Key, bytes_of};
use fatcc_plan::{Arg, File, quote};

use crate::process::{Conventions, Launch};

#[derive(Clone, Debug, Default)]
pub(crate) struct Command {
    pub program: PathBuf,
    pub args: Vec<Arg>,
    /// Set on top of those that fatcc was given.
    pub variables: Vec<(OsString, OsString)>,
    pub folder: Folder,
    pub stdin: Option<File>,
    /// Files that it reads though no argument names them.
    pub also_reads: Vec<File>,
    /// Files that it writes though no argument names them.
    pub also_writes: Vec<File>,
    /// The programs that it starts, which are part of its identity.
    pub starts: Vec<PathBuf>,
    pub conventions: Conventions,
}

/// Where a tool runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Folder {
    /// Where fatcc was started.
    #[default]
    Callers,
    /// Among the temporary files, so that the name of their folder gets into nothing that it writes.
    Scratch,
}

impl Command {
    pub(crate) fn reads(&self) -> impl Iterator<Item = &File> {
        let named = self.args.iter().filter_map(|arg| match arg {
            Arg::Input(_, file) | Arg::FolderOf(file) => Some(file),
            Arg::Word(_) | Arg::Output(..) => None,
        });
        named.chain(&self.also_reads).chain(&self.stdin)
    }

    pub(crate) fn writes(&self) -> impl Iterator<Item = &File> {
        let named = self.args.iter().filter_map(|arg| match arg {
            Arg::Output(_, file) => Some(file),
            Arg::Word(_) | Arg::Input(..) | Arg::FolderOf(_) => None,
        });
        named.chain(&self.also_writes)
    }

    pub(crate) fn launch(&self, scratch: &Path) -> Launch {
        let from_callers = |path: &Path| match self.folder {
            Folder::Callers => path.to_owned(),
            Folder::Scratch => std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
        };
        let locate = |file: &File| match (file, self.folder) {
            (File::Given(path), _) => from_callers(path),
            (File::Scratch(name), Folder::Callers) => scratch.join(name),
            (File::Scratch(name), Folder::Scratch) => name.into(),
        };
        Launch {
            program: from_callers(&self.program),
            args: self.args.iter().map(|arg| arg.resolve(locate)).collect(),
            variables: self.variables.clone(),
            folder: (self.folder == Folder::Scratch).then(|| scratch.to_owned()),
            stdin: self.stdin.as_ref().map(|file| file.locate(scratch)),
            conventions: self.conventions,
        }
    }

    /// The command as a line for a shell in the caller's folder.
    pub(crate) fn line(&self, scratch: &Path) -> Vec<u8> {
        let mut line = Vec::new();
        for (name, value) in &self.variables {
            line.extend([bytes_of(name), b"=", &quote([value]), b" "].concat());
        }
        let args = self.args.iter().map(|arg| arg.resolve(|file| file.locate(scratch)));
        line.extend(quote([self.program.clone().into()].into_iter().chain(args)));
        if let Some(file) = &self.stdin {
            line.extend([&b" < "[..], &quote([file.locate(scratch)])].concat());
        }
        line
    }

    /// Adds the command to a key, as it is spelled: by the names of its files and not by their contents.
    pub(crate) fn spell(&self, key: Key) -> Key {
        let nowhere = Path::new("\0");
        let unnamed = self.also_reads.iter().chain(&self.also_writes).map(|file| file.locate(nowhere));
        key.field("command", self.line(nowhere))
            .field("folder", [self.folder as u8])
            .fields("unnamed", unnamed.map(|path| bytes_of(&path).to_vec()))
    }
}
