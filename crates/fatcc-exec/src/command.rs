//! A run of a tool, with all that it needs and all that it leaves. Temporary paths are still symbolic.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Stamp, bytes_of, entry, folder_of};
use rustix::fs::{Access, access};

use crate::arg::{Arg, File, SCRATCH, quote};
use crate::environment::Overrides;
use crate::options::RunOptions;
use crate::process::{Conventions, Launch, terminal};
use crate::tool::Influence;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    pub program: PathBuf,
    /// What it is told that it is called, if not its path.
    pub name: Option<OsString>,
    pub args: Vec<Arg>,
    pub variables: Overrides,
    pub folder: WorkingFolder,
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
    /// Whether it writes text that is mostly that of headers, and that only other steps read.
    pub writes_bulk: bool,
    pub conventions: Conventions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WorkingFolder {
    #[default]
    Callers,
    /// Among the temporary files, so that the name of their folder gets into nothing that it writes.
    /// It is for a tool that is known to touch only the files that its command declares.
    Scratch,
}

impl Command {
    pub fn new(program: &Path) -> Self {
        Self { program: program.to_owned(), ..Self::default() }
    }

    pub fn arg(mut self, arg: Arg) -> Self {
        self.args.push(arg);
        self
    }

    pub fn words<W: AsRef<OsStr>>(self, words: impl IntoIterator<Item = W>) -> Self {
        words.into_iter().map(Arg::word).fold(self, Self::arg)
    }

    pub fn word_if(self, wanted: bool, word: impl AsRef<OsStr>) -> Self {
        self.words(wanted.then_some(word))
    }

    pub fn input(self, prefix: impl Into<String>, file: &File) -> Self {
        self.arg(Arg::Input(prefix.into(), file.clone()))
    }

    pub fn each_input<'a>(self, files: impl IntoIterator<Item = &'a File>) -> Self {
        files.into_iter().fold(self, |command, file| command.input("", file))
    }

    pub fn output(self, prefix: impl Into<String>, file: &File) -> Self {
        self.arg(Arg::Output(prefix.into(), file.clone()))
    }

    pub fn in_folder(self, folder: WorkingFolder) -> Self {
        Self { folder, ..self }
    }

    pub fn searching(mut self, folder: Option<&Path>) -> Self {
        self.variables.path_prefix =
            folder.into_iter().flat_map(|folder| [folder.as_os_str(), ":".as_ref()]).collect();
        self
    }

    pub fn writing(self, file: &File) -> Self {
        self.words(["-o"]).output("", file)
    }

    pub fn reads(&self) -> impl Iterator<Item = &File> {
        let named = self.args.iter().filter_map(|arg| match arg {
            Arg::Input(_, file) | Arg::FolderOf(file) => Some(file),
            _ => None,
        });
        named.chain(&self.also_reads).chain(&self.stdin)
    }

    pub fn writes(&self) -> impl Iterator<Item = &File> {
        let named = self.args.iter().filter_map(|arg| match arg {
            Arg::Output(_, file) => Some(file),
            _ => None,
        });
        named.chain(&self.also_writes)
    }

    pub fn launch(&self, scratch: &Path) -> Launch {
        let from_callers = |path: &Path| match self.folder {
            WorkingFolder::Callers => path.to_owned(),
            WorkingFolder::Scratch => std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
        };
        let locate = |file: &File| match (file, self.folder) {
            (File::Given(path), _) => from_callers(path),
            (File::Scratch(name), WorkingFolder::Callers) => scratch.join(name),
            (File::Scratch(name), WorkingFolder::Scratch) => name.into(),
        };
        Launch {
            program: from_callers(&self.program),
            name: self.name.clone(),
            shares_terminal: self.shares_terminal,
            args: self.args.iter().map(|arg| within(scratch, &arg.resolve(locate))).collect(),
            variables: self.variables.clone(),
            folder: (self.folder == WorkingFolder::Scratch).then(|| scratch.to_owned()),
            stdin: self.stdin.as_ref().map(|file| file.locate(scratch)),
            conventions: self.conventions,
        }
    }

    /// The command as a line for a shell in the caller's folder.
    pub fn line(&self, scratch: &Path) -> Vec<u8> {
        let mut line = Vec::new();
        for (name, value) in &self.variables.set {
            line.extend([bytes_of(name), b"=", &quote([value]), b" "].concat());
        }
        if !self.variables.path_prefix.is_empty() {
            line.extend([&b"PATH="[..], &quote([&self.variables.path_prefix]), b"\"$PATH\" "].concat());
        }
        let args = self.args.iter().map(|arg| within(scratch, &arg.resolve(|file| file.locate(scratch))));
        line.extend(quote([self.program.clone().into()].into_iter().chain(args)));
        if let Some(file) = &self.stdin {
            line.extend([&b" < "[..], &quote([file.locate(scratch)])].concat());
        }
        line
    }

    /// All that decides how its messages look. A command that does not share the terminal says that by its flags.
    pub(crate) fn appearance(&self, options: &RunOptions) -> Digest {
        let set = options.environment.values(
            options.catalog.variables(),
            &[Influence::Appearance],
            &self.variables,
        );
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
pub fn can_replace(output: &Path, source: &Path) -> bool {
    let is_source = Stamp::of(output).zip(Stamp::of(source)).is_some_and(|(one, other)| one.same_file(other));
    !output.is_symlink()
        && !output.is_dir()
        && !is_source
        && access(folder_of(output), Access::WRITE_OK).is_ok()
}
