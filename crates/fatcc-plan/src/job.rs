//! The plan as data.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_exec::{Arg, Command, File, Output, Remark};
use fatcc_options::{Language, Offloading, joined};
use fatcc_target::Side;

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
    pub decisions: Vec<Decision>,
    pub remarks: Vec<Remark>,
}

/// A choice that the user might want made differently.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub topic: &'static str,
    pub choice: String,
    pub reason: String,
    /// The flag that changes it.
    pub change: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    pub step: Step,
    /// The source that it belongs to, if any.
    pub unit: Option<usize>,
    /// The pass that it belongs to, if any.
    pub side: Option<Side>,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// clang reads a source, and whatever that includes.
    Pass(Pass),
    Tool(Command),
    /// fatcc turns `inputs` into `output` by itself.
    Pack {
        pack: Pack,
        inputs: Vec<File>,
        output: File,
    },
}

impl Job {
    /// `fatcc` is the program that does fatcc's own steps.
    pub fn command(&self, fatcc: &Path) -> Command {
        match &self.action {
            Action::Pass(pass) => pass.command(),
            Action::Tool(command) => command.clone(),
            Action::Pack { pack, inputs, output } => {
                let how = serde_json::to_string(pack).unwrap_or_default();
                Command::new(fatcc).words(["--pack", &how]).output("", output).each_input(inputs)
            }
        }
    }
}

/// One run of clang over one source. What differs from file to file is kept apart from the flags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    /// clang and its flags: those of its driver, or `-cc1` and those of the compiler proper.
    pub clang: Command,
    pub language: Language,
    /// The source; `-` is standard input.
    pub source: File,
    /// The id that the passes of this source share.
    pub unit_id: Option<OsString>,
    pub output: Option<File>,
    /// Where it lists the files that it read.
    pub depfile: Option<Depfile>,
    /// Why it must run exactly as written, with no cache and no preamble.
    pub verbatim: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Depfile {
    pub file: File,
    pub system: bool,
}

impl Pass {
    /// Whether its flags are those of the compiler proper.
    pub fn is_cc1(&self) -> bool {
        self.clang.args.first() == Some(&Arg::Word("-cc1".into()))
    }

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
                if self.language == Language::Gpu(Offloading::Hip) {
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
        command = command.words(["-x", self.language.name()]).input("", &self.source);
        match &self.output {
            Some(output) => command.writing(output),
            None => command,
        }
    }
}
