//! The link of a command that also compiles. nvcc does it, with an object in the place of each source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_cache::bytes_of;
use fatcc_exec::{Arg, Asker, File};

use crate::dry_run::{DryRun, DryRunLine, TEMPORARY};

pub(crate) struct NvccLink(Vec<LinkWord>);

enum LinkWord {
    Word(OsString),
    ObjectOf(usize),
}

impl NvccLink {
    /// `None` unless nvcc would then run just the `lines` that it runs after compiling the sources.
    pub(crate) fn new(
        asker: &Asker<'_>,
        (nvcc, args): (&Path, &[OsString]),
        sources: &[PathBuf],
        lines: &[DryRunLine],
    ) -> Option<Self> {
        let (mut words, mut args) = (Vec::new(), args.iter());
        while let Some(arg) = args.next() {
            match (bytes_of(arg), sources.iter().position(|source| source.as_os_str() == arg)) {
                (_, Some(unit)) => words.push(LinkWord::ObjectOf(unit)),
                (b"-x" | b"--x", _) => _ = args.next(),
                ([b'-', b'x', b'=', ..] | [b'-', b'-', b'x', b'=', ..], _) => {}
                _ => words.push(LinkWord::Word(arg.clone())),
            }
        }
        let link = Self(words);
        let trial = link.args(|unit| File::Scratch(format!("{TEMPORARY}{unit}.o")));
        let trial = Vec::from_iter(trial.iter().map(|arg| arg.resolve(|file| file.locate(Path::new("")))));
        let listed = DryRun::ask(asker, nvcc, &trial).ok()?;
        listed.lines.iter().map(DryRunLine::shape).eq(lines.iter().map(DryRunLine::shape)).then_some(link)
    }

    pub(crate) fn args(&self, object_of: impl Fn(usize) -> File) -> Vec<Arg> {
        let arg = |word: &LinkWord| match word {
            LinkWord::Word(word) => Arg::word(word),
            LinkWord::ObjectOf(unit) => Arg::Input(String::new(), object_of(*unit)),
        };
        self.0.iter().map(arg).collect()
    }
}
