//! The plan as data.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use fatcc_options::{is_plain_tool_word, joined};
use fatcc_target::Target;

use crate::Pack;

/// Everything that one command line does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Each job comes after those whose outputs it reads.
    pub jobs: Vec<Job>,
    /// What is handed to the user once every job has succeeded.
    pub outputs: Vec<Output>,
    /// The sources that [`Job::unit`] counts.
    pub units: Vec<PathBuf>,
    /// Folders whose place on this machine should not matter to a cache, each with a name for it.
    pub roots: Vec<(String, PathBuf)>,
    /// What `--explain` prints.
    pub decisions: Vec<Decision>,
    /// Lines for standard error, each beginning `note:` or `warning:`.
    pub remarks: Vec<String>,
}

/// A choice that the user might want made differently.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// What it is about.
    pub topic: &'static str,
    /// What was chosen.
    pub choice: String,
    /// Why.
    pub reason: String,
    /// The flag that changes it.
    pub change: &'static str,
}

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

/// A file for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// Its contents, one after another.
    pub parts: Vec<File>,
    /// Its path; `None` is standard output.
    pub path: Option<PathBuf>,
    /// Whether it is wanted even from a build that fails, as `-save-temps`' files are.
    pub despite_failure: bool,
}

/// One pass of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    /// For the CPU.
    Host,
    /// For one GPU target.
    Device(Target),
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Device(target) => target.fmt(f),
        }
    }
}

/// What kind of work a job is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "`name` says what each is")]
pub enum Step {
    DevicePass,
    HostPass,
    Compile,
    Assemble,
    Ptxas,
    Lld,
    Fatbinary,
    Bundle,
    DeviceLink,
    Pack,
    Link,
    Offloading,
}

impl Step {
    /// What messages and traces call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::DevicePass => "device pass",
            Self::HostPass => "host pass",
            Self::Compile => "compile",
            Self::Assemble => "assemble",
            Self::Ptxas => "ptxas",
            Self::Lld => "lld",
            Self::Fatbinary => "fatbinary",
            Self::Bundle => "bundle",
            Self::DeviceLink => "device link",
            Self::Pack => "pack",
            Self::Link => "link",
            Self::Offloading => "offloading driver",
        }
    }

    /// Its usual time, relative to the others.
    pub fn weight(self) -> u32 {
        match self {
            Self::DevicePass | Self::HostPass | Self::Offloading => 100,
            Self::Compile | Self::DeviceLink => 40,
            Self::Ptxas => 20,
            Self::Link => 10,
            Self::Assemble | Self::Lld | Self::Fatbinary | Self::Bundle | Self::Pack => 1,
        }
    }
}

/// One node of the graph. Its edges are the files that it reads and writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// What kind of work it is.
    pub step: Step,
    /// The source that it belongs to, if any.
    pub unit: Option<usize>,
    /// The pass that it belongs to, if any.
    pub side: Option<Side>,
    /// What it does.
    pub action: Action,
}

/// What a job does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// clang reads a source, and whatever that includes.
    Pass(Pass),
    /// A tool runs.
    Tool(Command),
    /// fatcc turns `inputs` into `output` by itself.
    Pack {
        /// How.
        pack: Pack,
        /// What it reads.
        inputs: Vec<File>,
        /// What it writes.
        output: File,
    },
}

impl Job {
    /// The files that it is known to read, and those that it writes.
    pub fn files(&self) -> (Vec<File>, Vec<File>) {
        let of =
            |command: &Command| (command.inputs().cloned().collect(), command.outputs().cloned().collect());
        match &self.action {
            Action::Pass(pass) => of(&pass.command()),
            Action::Tool(command) => of(command),
            Action::Pack { inputs, output, .. } => (inputs.clone(), vec![output.clone()]),
        }
    }
}

/// One word of a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    /// As it is.
    Word(OsString),
    /// A prefix, then the path of a file that is read.
    Input(String, File),
    /// A prefix, then the path of a file that is written.
    Output(String, File),
    /// The folder of a file that is read.
    FolderOf(File),
}

impl Arg {
    /// The word, with `locate` giving the path of a file.
    pub fn resolve(&self, locate: impl Fn(&File) -> PathBuf) -> OsString {
        match self {
            Self::Word(word) => word.clone(),
            Self::Input(prefix, file) | Self::Output(prefix, file) => joined(prefix, locate(file)),
            Self::FolderOf(file) => locate(file).with_file_name(".").into(),
        }
    }
}

/// A program and its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<Arg>,
    /// A folder to put first on its `PATH`.
    pub tools: Option<PathBuf>,
    /// Whether it is known to touch no file but those in `args`, and so can run in any folder or elsewhere.
    pub self_contained: bool,
}

impl Command {
    pub(crate) fn new(program: &Path) -> Self {
        Self { program: program.to_owned(), ..Self::default() }
    }

    pub(crate) fn words<W: AsRef<OsStr>>(mut self, words: impl IntoIterator<Item = W>) -> Self {
        self.args.extend(words.into_iter().map(|word| Arg::Word(word.as_ref().to_owned())));
        self
    }

    pub(crate) fn word_if(self, wanted: bool, word: impl AsRef<OsStr>) -> Self {
        self.words(wanted.then_some(word))
    }

    pub(crate) fn input(mut self, prefix: impl Into<String>, file: &File) -> Self {
        self.args.push(Arg::Input(prefix.into(), file.clone()));
        self
    }

    pub(crate) fn each_input<'a>(self, files: impl IntoIterator<Item = &'a File>) -> Self {
        files.into_iter().fold(self, |command, file| command.input("", file))
    }

    pub(crate) fn folder_of(mut self, file: &File) -> Self {
        self.args.push(Arg::FolderOf(file.clone()));
        self
    }

    pub(crate) fn output(mut self, prefix: impl Into<String>, file: &File) -> Self {
        self.args.push(Arg::Output(prefix.into(), file.clone()));
        self
    }

    /// Adds `-o FILE`.
    pub(crate) fn writing(self, file: &File) -> Self {
        self.words(["-o"]).output("", file)
    }

    /// Marks the command as self-contained if each of the user's words for it is known to leave it so.
    pub(crate) fn self_contained_given(mut self, users_words: &[OsString]) -> Self {
        self.self_contained = users_words.iter().all(|word| is_plain_tool_word(word));
        self
    }

    /// The files in its arguments that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = &File> {
        self.args.iter().filter_map(|arg| {
            if let Arg::Input(_, file) | Arg::FolderOf(file) = arg { Some(file) } else { None }
        })
    }

    /// The files in its arguments that it writes.
    pub fn outputs(&self) -> impl Iterator<Item = &File> {
        self.args.iter().filter_map(|arg| if let Arg::Output(_, file) = arg { Some(file) } else { None })
    }
}

/// One run of clang over one source. What differs from file to file is kept apart from the flags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    /// clang and its flags: those of its driver, or `-cc1` and those of the compiler proper.
    pub clang: Command,
    /// The language, for `-x`.
    pub language: String,
    /// The source; `-` is standard input.
    pub source: File,
    /// The id that the passes of this source share.
    pub unit_id: Option<OsString>,
    /// What it writes.
    pub output: Option<File>,
    /// Where it lists the files that it read.
    pub depfile: Option<Depfile>,
    /// Why it must run exactly as written, with no cache and no preamble.
    pub verbatim: Option<&'static str>,
}

/// The dependency list of one pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Depfile {
    /// Where it goes.
    pub file: File,
    /// Whether it lists system headers.
    pub system: bool,
}

impl Pass {
    /// Whether its flags are those of the compiler proper.
    pub fn is_cc1(&self) -> bool {
        self.clang.args.first() == Some(&Arg::Word("-cc1".into()))
    }

    /// The whole command.
    pub fn command(&self) -> Command {
        let (mut command, is_driver) = (self.clang.clone(), !self.is_cc1());
        if let Some(id) = &self.unit_id {
            // clang 19's driver forgets -cuid= when it runs only the host pass.
            command = command.word_if(is_driver, "-Xclang").words([joined("-cuid=", id)]);
        }
        match &self.depfile {
            Some(Depfile { file, system }) if is_driver => {
                command = command
                    .words([if *system { "-MD" } else { "-MMD" }, "-MT", "pass", "-MF"])
                    .output("", file);
                // clang 22's driver drops -MF from a device pass of HIP.
                if self.language == "hip" {
                    command = command.words(["-Xclang", "-dependency-file", "-Xclang"]).output("", file);
                }
            }
            Some(Depfile { file, system }) => {
                command = command
                    .word_if(*system, "-sys-header-deps")
                    .words(["-MT", "pass", "-dependency-file"])
                    .output("", file);
            }
            None => {}
        }
        command = command.words(["-x", &self.language]).input("", &self.source);
        match &self.output {
            Some(output) => command.writing(output),
            None => command,
        }
    }
}
