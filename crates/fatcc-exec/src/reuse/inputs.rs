//! The key of a step: its command, and the inputs that it names. All else that it depends on is in its footprint.

use std::path::{Path, PathBuf};

use fatcc_cache::{Digest, Key, Roots, bytes_of, entry, path_of};
use fatcc_journal::Miss;
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use crate::arg::Arg;
use crate::environment::Overrides;
use crate::tool::Tool;

/// What a key is made of. It is kept, so that the next miss can be explained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    program: Digest,
    args: Vec<Vec<u8>>,
    /// An argument that follows from the others.
    derived: Option<Vec<u8>>,
    /// Each with its value.
    variables: Vec<Vec<u8>>,
    contents: Vec<Digest>,
    /// `None` if all its inputs come from other steps.
    source: Option<Digest>,
}

/// Makes [`Inputs`]. A path in a root is keyed by its place in that root, and a temporary file by its name.
pub struct KeyBuilder<'a> {
    cache: &'a Cache<'a>,
    /// `None` once a file could not be read.
    inputs: Option<Inputs>,
}

impl<'a> KeyBuilder<'a> {
    pub fn new(cache: &'a Cache<'a>, program: &Path, tool: Tool, overrides: &Overrides) -> Self {
        let variables = cache.options.environment.for_key(tool.variables(), overrides, &cache.files.roots);
        let inputs = |program| Inputs {
            program,
            args: Vec::new(),
            derived: None,
            variables,
            contents: Vec::new(),
            source: None,
        };
        Self { cache, inputs: cache.files.digest(program).map(inputs) }
    }

    fn with(mut self, change: impl FnOnce(&mut Inputs)) -> Self {
        self.inputs.as_mut().map(change);
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = Arg>) -> Self {
        let roots = &self.cache.files.roots;
        let hide = |path: &Path| PathBuf::from(path_of(&roots.hide(bytes_of(path))));
        let spell =
            |arg: Arg| arg.map_path(hide).resolve(|file| file.locate(Path::new(""))).into_encoded_bytes();
        self.with(|inputs| inputs.args.extend(args.into_iter().map(spell)))
    }

    /// A miss is put down to this argument only if no other has changed.
    pub fn derived_arg(self, word: Option<&[u8]>) -> Self {
        self.with(|inputs| inputs.derived = word.map(<[u8]>::to_vec))
    }

    pub fn digests(self, digests: impl IntoIterator<Item = Digest>) -> Self {
        self.with(|inputs| inputs.contents.extend(digests))
    }

    pub fn files(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        match paths.into_iter().map(|path| self.cache.files.digest(path.as_ref())).collect::<Option<Vec<_>>>()
        {
            Some(digests) => self.digests(digests),
            None => Self { inputs: None, ..self },
        }
    }

    pub fn source(self, path: &Path) -> Self {
        let source = self.cache.files.digest(path);
        Self { inputs: source.and(self.inputs).map(|inputs| Inputs { source, ..inputs }), ..self }
    }

    /// `None` if an input is not a readable file.
    pub fn finish(self) -> Option<Inputs> {
        self.inputs
    }
}

impl Inputs {
    pub(crate) fn key(&self, kind: &str) -> Digest {
        Key::new(kind).field("inputs", entry::encode(self)).finish()
    }

    pub(crate) fn has_source(&self) -> bool {
        self.source.is_some()
    }

    pub(super) fn difference_from(&self, last: &Self, source: &Path, roots: &Roots) -> Miss {
        let changes = |before: &[Vec<u8>], now: &[Vec<u8>]| changes(before, now, roots);
        if last.program != self.program {
            Miss::ToolChanged
        } else if last.args != self.args {
            Miss::FlagsChanged(changes(&last.args, &self.args))
        } else if last.derived != self.derived {
            Miss::FlagsChanged(changes(last.derived.as_slice(), self.derived.as_slice()))
        } else if last.variables != self.variables {
            Miss::VariablesChanged(changes(&last.variables, &self.variables))
        } else if last.source != self.source {
            Miss::SourceChanged(source.display().to_string())
        } else if last.contents != self.contents {
            Miss::InputChanged
        } else {
            Miss::Evicted
        }
    }
}

/// The first few words that were added and removed.
fn changes(before: &[Vec<u8>], now: &[Vec<u8>], roots: &Roots) -> String {
    let only_in = |one: &[Vec<u8>], other: &[Vec<u8>], verb: &str| -> Vec<String> {
        let shown = |word: &Vec<u8>| roots.for_people(word).replace('\n', " ");
        one.iter()
            .filter(|word| !other.contains(word))
            .take(6)
            .map(|word| format!("{verb} {}", shown(word)))
            .collect()
    };
    let changes = [only_in(now, before, "added"), only_in(before, now, "removed")].concat();
    if changes.is_empty() { "their order".into() } else { changes.join(", ") }
}
