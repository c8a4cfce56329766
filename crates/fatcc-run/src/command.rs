//! A run of a tool, with all that it needs and all that it leaves. Temporary paths are still symbolic.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Stamp, bytes_of, entry, folder_of};
use fatcc_plan::{Arg, File, quote};
use rustix::fs::{Access, access};

use crate::process::{Conventions, Launch, terminal};
use crate::program::Tool;
use crate::program::variables::{self, Effect};

/// In a word of a command, this stands for the temporary folder. No real argument can hold it.
pub(crate) const SCRATCH: &str = "\0";

#[derive(Clone, Debug, Default)]
pub(crate) struct Command {
    pub program: PathBuf,
    /// What it is told that it is called, if not its path.
    pub name: Option<OsString>,
    pub args: Vec<Arg>,
    /// Set on top of those that fatcc was given.
    pub variables: Vec<(OsString, OsString)>,
    pub folder: Folder,
    pub stdin: Option<File>,
    /// Files that it reads though no argument names them.
    pub also_reads: Vec<File>,
    /// Files that it writes though no argument names them.
    pub also_writes: Vec<File>,
    /// Text that it writes, from which the name of the temporary folder is taken out again.
    pub names_scratch_in: Vec<File>,
    /// Whatever else its result depends on, such as the working folder.
    pub context: Vec<OsString>,
    /// Whether it gets our standard input, and a terminal for its messages if we have one.
    pub shares_terminal: bool,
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
            name: self.name.clone(),
            shares_terminal: self.shares_terminal,
            args: self.args.iter().map(|arg| within(scratch, &arg.resolve(locate))).collect(),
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
        let args = self.args.iter().map(|arg| within(scratch, &arg.resolve(|file| file.locate(scratch))));
        line.extend(quote([self.program.clone().into()].into_iter().chain(args)));
        if let Some(file) = &self.stdin {
            line.extend([&b" < "[..], &quote([file.locate(scratch)])].concat());
        }
        line
    }

    /// All that decides how its messages look. A command that does not share the terminal says that by its flags.
    pub(crate) fn appearance(&self) -> Digest {
        let set = variables::values(Tool::Nvcc, &[Effect::Appearance], &self.variables);
        let widths = terminal::widths().filter(|_| self.shares_terminal);
        // Without a terminal, what it would be does not matter.
        let set = set
            .iter()
            .filter(|(name, _)| widths.is_some() || !["TERM", "COLORTERM", "COLUMNS"].contains(name));
        let key = set.fold(Key::new("appearance"), |key, (name, value)| key.field(name, bytes_of(value)));
        key.field("widths", entry::encode(&widths)).finish()
    }

    /// Adds the command to a key, as it is spelled: by the names of its files and not by their contents.
    pub(crate) fn spell(&self, key: Key) -> Key {
        key.field("command", self.line(Path::new(SCRATCH)))
            .fields("name", self.name.iter().map(bytes_of))
            .field("folder", [self.folder as u8])
            .fields("context", self.context.iter().map(bytes_of))
    }
}

fn within(scratch: &Path, word: &OsString) -> OsString {
    OsString::from_vec(bytes_of(word).replace(SCRATCH, bytes_of(scratch)))
}

/// Whether renaming a file to `output` does what a tool would do by writing there.
pub(crate) fn can_replace(output: &Path, source: &Path) -> bool {
    let is_source = Stamp::of(output).zip(Stamp::of(source)).is_some_and(|(one, other)| one.same_file(other));
    !output.is_symlink()
        && !output.is_dir()
        && !is_source
        && access(folder_of(output), Access::WRITE_OK).is_ok()
}
