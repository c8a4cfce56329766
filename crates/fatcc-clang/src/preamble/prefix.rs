//! The beginnings of a source that could be compiled ahead of it.
//!
//! Directives at the top of the source itself move into the preamble whole, and the compiler skips
//! their bytes. The first includes of the next header can follow them, and so on downwards. Those are
//! met again later, so each must be guarded.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, bytes_of, folder_of};
use fatcc_headers::{Guard, Include, Leading};
use fatcc_tools::Sources;

use super::closed::ClosedSet;
use crate::search::{FoundHeader, SearchPath, beside};

/// How far down the first includes of headers are followed.
const MAX_DEPTH: usize = 6;
const MAX_LINES: usize = 200;
/// Each is weighed by itself, so a long list of includes gives only this many, and then the longest.
const MAX_PREFIXES: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct PreambleLine {
    /// A directive without its `#`.
    pub text: Vec<u8>,
    /// Where it really is: the source's line, then the line in each header on the way.
    pub origin: Vec<(PathBuf, usize)>,
    pub header: Option<PathBuf>,
}

/// A possible preamble. With no lines it holds only what the flags include.
#[derive(Clone, Debug, Default)]
pub(super) struct Prefix {
    pub lines: Vec<PreambleLine>,
    /// How many bytes of the source it replaces.
    pub skipped: usize,
    /// The headers whose first includes it takes. None of them may be in it.
    pub entered: Vec<PathBuf>,
    /// The guards of those headers, which would be defined by now. Nothing in it may mention one.
    pub pending_guards: Vec<Vec<u8>>,
    /// The guards that stop its headers from being read again. Nothing in it may undefine one.
    pub needed_guards: Vec<Vec<u8>>,
}

impl Prefix {
    pub(super) fn text(&self) -> Vec<u8> {
        self.lines.iter().flat_map(|line| [b"#", &line.text[..], b"\n"].concat()).collect()
    }

    pub(super) fn headers(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        self.lines.iter().filter_map(|line| line.header.as_ref())
    }

    /// The same lines, as the beginning of another file.
    pub(super) fn at_top_of(&self, file: &Path) -> Self {
        let mut moved = self.clone();
        for (index, line) in moved.lines.iter_mut().enumerate() {
            line.origin = vec![(file.to_owned(), index + 1)];
        }
        moved
    }

    /// The folder that its quoted names are looked up in, if it has any.
    pub(super) fn folder<'a>(&self, source: &'a Path) -> Option<&'a Path> {
        self.lines.iter().any(|line| line.text.contains(&b'"')).then(|| folder_of(source))
    }

    /// The same for every source that can share it.
    pub(super) fn identity(&self, source: &Path) -> Digest {
        Key::new("prefix")
            .field("text", self.text())
            .fields("folder", self.folder(source).map(bytes_of))
            .finish()
    }
}

pub(super) struct PrefixFinder<'a> {
    pub sources: &'a Sources,
    pub search: &'a SearchPath,
    /// The headers that a prefix may have, unless any. With those it has no other directive.
    pub closed: Option<&'a ClosedSet>,
    /// Whether macros may move, which hides them from `-Wunused-macros`.
    pub moves_macros: bool,
    /// Whether a comment that is not UTF-8 draws a warning.
    pub checks_encoding: bool,
}

impl PrefixFinder<'_> {
    /// Every prefix of a source, the empty one first.
    pub(super) fn prefixes(&self, source: &Path) -> Vec<Prefix> {
        let mut prefix = Prefix::default();
        let mut prefixes = vec![prefix.clone()];
        let Some(file) = self.sources.get(source).filter(|file| file.scan.guard.is_none()) else {
            return prefixes;
        };
        let (text, mut grown) = (fs::read(source).unwrap_or_default(), false);
        for directive in file.scan.leading.iter().take(MAX_LINES) {
            let is_quiet = text.get(prefix.skipped..directive.end).is_some_and(|skipped| {
                draws_no_warning(skipped) && (skipped.is_utf8() || !self.checks_encoding)
            });
            if !is_quiet || (directive.text.starts_with(b"define") && !self.moves_macros) {
                break;
            }
            let origin = vec![(source.to_owned(), directive.line)];
            let found = directive.include.as_ref().and_then(|include| self.search.find(include, source));
            let may_stay = self.allows(directive.include.as_ref().zip(found.as_ref()));
            if let Some(header) =
                found.as_ref().filter(|found| self.enters(found, may_stay) && !directive.conditional)
            {
                self.descend(source, &header.path, (&prefix, &origin), &mut prefixes);
            }
            if !may_stay {
                break;
            }
            grown |= found.is_some();
            // Spelling it one way lets more sources share it, but whatever follows the name must stay to be warned of.
            let is_bare = |include: &&Include| {
                directive
                    .text
                    .rfind(&include.name)
                    .is_some_and(|at| at + include.name.len() + 1 == directive.text.len())
            };
            let text =
                directive.include.as_ref().filter(is_bare).map_or_else(|| directive.text.clone(), spelled);
            prefix.lines.push(PreambleLine { text, origin, header: found.map(|found| found.path) });
            prefix.skipped = directive.end;
            if !directive.conditional && std::mem::take(&mut grown) {
                prefixes.truncate(MAX_PREFIXES);
                prefixes.push(prefix.clone());
            }
        }
        prefixes
    }

    /// For a directive, with what it includes.
    fn allows(&self, included: Option<(&Include, &FoundHeader)>) -> bool {
        self.closed.is_none_or(|closed| {
            included.is_some_and(|(include, found)| closed.may_include(include, &found.path))
        })
    }

    /// Whether the first includes of a header are worth a prefix of their own.
    fn enters(&self, header: &FoundHeader, is_allowed: bool) -> bool {
        !header.system && (self.closed.is_none() || !is_allowed)
    }

    fn descend(
        &self,
        source: &Path,
        header: &Path,
        (before, origin): (&Prefix, &[(PathBuf, usize)]),
        prefixes: &mut Vec<Prefix>,
    ) {
        let Some(file) =
            self.sources.get(header).filter(|_| origin.len() < MAX_DEPTH && prefixes.len() < MAX_PREFIXES)
        else {
            return;
        };
        let mut prefix = before.clone();
        prefix.entered.push(header.to_owned());
        prefix.pending_guards.extend(if let Some(Guard::Macro(name)) = &file.scan.guard {
            Some(name.clone())
        } else {
            None
        });
        for Leading { include, line, .. } in &file.scan.leading {
            let Some((include, found)) =
                include.as_ref().and_then(|include| Some((include, self.search.find(include, header)?)))
            else {
                return;
            };
            let origin = [origin, &[(header.to_owned(), *line)]].concat();
            let may_move = self.allows(Some((include, &found)));
            if self.enters(&found, may_move) {
                self.descend(source, &found.path, (&prefix, &origin), prefixes);
            }
            if !may_move || prefixes.len() >= MAX_PREFIXES {
                return;
            }
            // From the source's folder, the line must reach the same file under the same name.
            let from_source = bytes_of(&found.path).strip_prefix(bytes_of(&beside(source, b"")));
            let name =
                if found.beside { from_source.unwrap_or(bytes_of(&found.path)) } else { &include.name };
            let moved = Include { name: name.to_vec(), angled: include.angled };
            let is_same = self.search.find(&moved, source).is_some_and(|again| {
                bytes_of(&again.path) == bytes_of(&found.path) && again.system == found.system
            });
            let guard = self.sources.get(&found.path).and_then(|included| included.scan.guard.clone());
            let Some(guard) = guard.filter(|_| is_same && !name.contains(&b'"')) else { return };
            prefix.needed_guards.extend(if let Guard::Macro(name) = guard { Some(name) } else { None });
            prefix.lines.push(PreambleLine { text: spelled(&moved), origin, header: Some(found.path) });
            prefixes.push(prefix.clone());
        }
    }
}

fn spelled(include: &Include) -> Vec<u8> {
    let (open, close) = if include.angled { ("include <", ">") } else { ("include \"", "\"") };
    [open.as_bytes(), &include.name, close.as_bytes()].concat()
}

/// Whether the lexer has nothing to say of text that the compiler is going to skip. It warns of nested and
/// continued comments, of blanks after a backslash, of trigraphs, and of NUL.
fn draws_no_warning(text: &[u8]) -> bool {
    let is_odd_splice = |line: &[u8]| {
        line.trim_ascii_end().ends_with(b"\\")
            && (!line.ends_with(b"\\") || line.contains_str("//") || line.ends_with(b"*\\"))
    };
    text.find_iter("/*").count() <= text.find_iter("*/").count()
        && !text.lines().any(is_odd_splice)
        && !text.contains_str("??")
        && !text.contains(&0)
}
