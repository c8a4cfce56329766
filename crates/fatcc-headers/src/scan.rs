//! What a source says about other files. Conditions are not evaluated, so every branch counts.

use bstr::ByteSlice;

use crate::lex::{Lexer, Piece, is_word};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Include {
    /// Without its quotes or brackets.
    pub name: Vec<u8>,
    /// `<name>` rather than `"name"`.
    pub angled: bool,
}

/// What makes a second inclusion of a header do nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Guard {
    Once,
    /// `#ifndef NAME`, `#define NAME`, around the whole file.
    Macro(Vec<u8>),
}

/// A reason why the contents of the files that a compile read do not determine its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    /// `__DATE__` or `__TIME__`.
    Clock,
    /// `__TIMESTAMP__` or `#pragma GCC dependency`.
    FileDate,
}

impl Hazard {
    pub fn name(self) -> &'static str {
        match self {
            Self::Clock => "__DATE__ or __TIME__",
            Self::FileDate => "the date of a file, as in __TIMESTAMP__",
        }
    }
}

/// A directive that comes before any code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leading {
    /// Without its `#`, comments and line splices.
    pub text: Vec<u8>,
    /// What it includes, if it is a plain `#include`.
    pub include: Option<Include>,
    /// Whether a condition is still open after it.
    pub conditional: bool,
    /// Its line, from 1.
    pub line: usize,
    /// The offset of the next line.
    pub end: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scan {
    pub includes: Vec<Include>,
    pub computes_include: bool,
    /// Whether it asks if a header exists, or embeds a file.
    pub probes: bool,
    pub hazard: Option<Hazard>,
    pub guard: Option<Guard>,
    /// The includes, macros and conditions that it begins with, after any guard.
    pub leading: Vec<Leading>,
    /// Whether it means something else when included from another file, or sets what a precompiled header forgets.
    pub resists_precompiling: bool,
}

/// The worst hazard in a text. Most have no sign of one, and are not scanned.
pub fn hazard(text: &[u8]) -> Option<Hazard> {
    ["__TIME", "__DATE__", "GCC dependency"]
        .iter()
        .any(|sign| text.contains_str(sign))
        .then(|| scan(text).hazard)?
}

pub fn scan(text: &[u8]) -> Scan {
    let mut scanner = Scanner { at_top: true, line: 1, ..Scanner::default() };
    // Most files have none of these anywhere, and then their code need not be searched.
    let suspicious = ["__TIME", "__DATE__", "__BASE_FILE__", "__INCLUDE_LEVEL__"]
        .iter()
        .any(|name| text.contains_str(name));
    for piece in Lexer::new(text) {
        match piece {
            Piece::Directive { text: directive, start, end } => {
                scanner.directive(&directive, &text[..start], end);
                if suspicious {
                    scanner.builtins(&directive);
                }
            }
            Piece::Code(code) => {
                scanner.code();
                if suspicious {
                    scanner.builtins(code);
                }
            }
            Piece::Literal(literal) => {
                scanner.code();
                // The operand of _Pragma.
                if ["\"GCC ", "\"clang "].iter().any(|start| literal.starts_with(start.as_bytes())) {
                    scanner.pragma(&literal[1..]);
                }
            }
        }
    }
    scanner.finish()
}

/// How much of a guard has been seen.
#[derive(Default, PartialEq)]
enum GuardState {
    #[default]
    Possible,
    Tested(Vec<u8>),
    Open(Vec<u8>),
    Closed(Vec<u8>),
    Impossible,
}

#[derive(Default)]
struct Scanner {
    scan: Scan,
    guard: GuardState,
    once: bool,
    depth: usize,
    at_top: bool,
    /// The line at the offset `counted`.
    line: usize,
    counted: usize,
}

fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(text.iter().take_while(|&&byte| is_word(byte)).count());
    (word, rest.trim_ascii_start())
}

fn header_name(text: &[u8]) -> Option<Include> {
    let (angled, close) = match text.first()? {
        b'<' => (true, b'>'),
        b'"' => (false, b'"'),
        _ => return None,
    };
    let length = text[1..].iter().take(4096).position(|&byte| byte == close).filter(|&length| length > 0)?;
    Some(Include { name: text[1..=length].to_vec(), angled })
}

impl Scanner {
    fn hazard(&mut self, hazard: Hazard) {
        self.scan.hazard = self.scan.hazard.max(Some(hazard));
    }

    fn code(&mut self) {
        self.at_top = false;
        if !matches!(self.guard, GuardState::Open(_)) {
            self.guard = GuardState::Impossible;
        }
    }

    fn builtins(&mut self, code: &[u8]) {
        for word in code.split(|&byte| !is_word(byte)) {
            match word {
                b"__TIME__" | b"__DATE__" => self.hazard(Hazard::Clock),
                b"__TIMESTAMP__" => self.hazard(Hazard::FileDate),
                b"__BASE_FILE__" | b"__INCLUDE_LEVEL__" => self.scan.resists_precompiling = true,
                _ => {}
            }
        }
    }

    fn directive(&mut self, text: &[u8], before: &[u8], end: usize) {
        let (name, rest) = split_word(text);
        let mut include = None;
        match name {
            b"include" | b"include_next" | b"import" => {
                include = header_name(rest);
                self.scan.includes.extend(include.clone());
                self.scan.computes_include |= include.is_none();
            }
            b"embed" => self.scan.probes = true,
            b"if" | b"elif" | b"define" => {
                self.scan.probes |= rest.contains_str("__has_include") || rest.contains_str("__has_embed")
            }
            b"pragma" if rest == b"once" => {
                self.once |= self.depth == 0;
                return;
            }
            b"pragma" => self.pragma(rest),
            _ => {}
        }
        match name {
            b"if" | b"ifdef" | b"ifndef" => self.depth += 1,
            b"endif" => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.follow_guard(name, rest);

        let conditions: [&[u8]; 6] = [b"if", b"ifdef", b"ifndef", b"elif", b"else", b"endif"];
        let movable = name == b"define"
            || name == b"undef"
            || (name == b"include" && include.is_some())
            || conditions.contains(&name);
        self.at_top &= movable
            && !(name != b"define" && rest.contains_str("__LINE__"))
            && text.find_byteset(b"\r\n").is_none();
        if self.at_top {
            self.line += before[self.counted..].find_iter("\n").count();
            self.counted = before.len();
            self.scan.leading.push(Leading {
                text: text.to_vec(),
                include,
                conditional: self.depth > 0,
                line: self.line,
                end,
            });
        }
    }

    fn pragma(&mut self, text: &[u8]) {
        for word in text.split(|&byte| !is_word(byte)).take(3) {
            match word {
                b"section" | b"redefine_extname" | b"include_alias" => self.scan.resists_precompiling = true,
                b"dependency" => self.hazard(Hazard::FileDate),
                _ => {}
            }
        }
    }

    fn follow_guard(&mut self, name: &[u8], rest: &[u8]) {
        let tested = || match name {
            b"ifndef" => Some(rest.to_vec()),
            b"if" => {
                let operand =
                    rest.strip_prefix(b"!")?.trim_ascii_start().strip_prefix(b"defined")?.trim_ascii();
                Some(
                    operand
                        .strip_prefix(b"(")
                        .and_then(|inner| inner.strip_suffix(b")"))
                        .unwrap_or(operand)
                        .trim_ascii()
                        .to_vec(),
                )
            }
            _ => None,
        };
        self.guard = match std::mem::take(&mut self.guard) {
            GuardState::Possible => tested().map_or(GuardState::Impossible, GuardState::Tested),
            GuardState::Tested(guard) if name == b"define" && split_word(rest).0 == guard => {
                GuardState::Open(guard)
            }
            GuardState::Open(guard) if self.depth == 0 => GuardState::Closed(guard),
            GuardState::Open(guard)
                if !((self.depth == 1 && name.starts_with(b"el")) || (name == b"undef" && rest == guard)) =>
            {
                GuardState::Open(guard)
            }
            _ => GuardState::Impossible,
        };
    }

    fn finish(mut self) -> Scan {
        if let GuardState::Closed(name) = self.guard {
            self.scan.guard = Some(Guard::Macro(name));
            self.scan.leading.drain(..self.scan.leading.len().min(2));
        } else if self.once {
            self.scan.guard = Some(Guard::Once);
        }
        self.scan
    }
}
