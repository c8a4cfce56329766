//! What the executor is told of the programs that it may cache. Reading a variable takes no system call, so it cannot see that.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Influence {
    Result,
    /// The same, by naming folders or files of this machine.
    Places,
    /// It makes the tool write other files, or take flags that its command does not show.
    Hidden,
    /// The colours and layout of messages, and nothing else.
    Appearance,
    /// Nothing in the result, or nothing that a footprint does not hold.
    Nothing,
}

pub type VariableList = &'static [(Influence, &'static [&'static str])];

/// The dynamic loader, and every program's need of temporary files and of other programs.
const COMMON: VariableList = &[
    (Influence::Places, &["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT"]),
    (
        Influence::Nothing,
        &["PATH", "PWD", "TMPDIR", "TMP", "TEMP", "TEMPDIR", "MALLOC_CONF", "OPENSSL_ia32cap"],
    ),
];

/// A kind of program whose habits are known.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    pub name: &'static str,
    /// Those that it reads, or that any program which it may start does.
    pub variables: &'static [VariableList],
    /// Whether it searches folders for headers.
    pub searches_folders: bool,
    /// Whether it starts other tools by way of `/bin/sh`, with lines that read no variable but its own.
    pub uses_shell: bool,
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Tool {
    /// What every program has in common.
    pub const ANY: Self = Self { name: "", variables: &[], searches_folders: false, uses_shell: false };

    pub fn variables(self) -> impl Iterator<Item = (Influence, &'static str)> {
        let lists = [COMMON].into_iter().chain(self.variables.iter().copied());
        lists.flatten().flat_map(|&(influence, names)| names.iter().map(move |&name| (influence, name)))
    }

    /// Whether the variables that are keyed for this tool include all that the other reads.
    pub(crate) fn may_start(self, other: Self) -> bool {
        self == other || other.variables().all(|theirs| self.variables().any(|ours| ours == theirs))
    }
}

pub struct Signature {
    /// Part of a usual name.
    pub hint: &'static str,
    /// What only that program has in its file.
    pub words: &'static str,
    pub tool: Tool,
    /// With any of these in its file, it asks the CPU what it is without being told to.
    pub asks_cpu: &'static [&'static str],
}

/// Any program that is not in it is taken for a wrapper.
pub struct Catalog {
    pub signatures: &'static [Signature],
    /// The size below which an output is unfinished, given its first bytes.
    pub least_size: fn(&Path, &[u8]) -> u64,
}

impl Catalog {
    /// Those of all tools. One may come several times.
    pub fn variables(&self) -> impl Iterator<Item = (Influence, &'static str)> {
        self.signatures.iter().flat_map(|signature| signature.tool.variables())
    }
}
