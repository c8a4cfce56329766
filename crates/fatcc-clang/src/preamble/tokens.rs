//! The output of the preprocessor, as tokens that know their file.

use std::collections::HashMap;
use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_headers::LineMarker;

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub text: &'a [u8],
    /// An index into [`Preprocessed::files`].
    pub file: usize,
}

impl Token<'_> {
    pub(super) fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub(super) fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// A name, a keyword or a number.
    pub(super) fn is_word(&self) -> bool {
        self.text.last().is_some_and(|&byte| is_word(byte))
    }
}

pub(super) struct Entered {
    pub path: PathBuf,
    pub is_system: bool,
}

#[derive(Default)]
pub(super) struct Preprocessed<'a> {
    /// The main file is the first.
    pub files: Vec<Entered>,
    pub tokens: Vec<Token<'a>>,
    /// Each as one token, without `#pragma`.
    pub pragmas: Vec<Token<'a>>,
}

pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| !is_word(byte)).filter(|word| !word.is_empty())
}

impl<'a> Preprocessed<'a> {
    pub(super) fn read(text: &'a [u8]) -> Self {
        let mut read = Self::default();
        let mut numbers: HashMap<&[u8], usize> = HashMap::new();
        let (mut file, mut at) = (0, 0);
        while let Some(&byte) = text.get(at) {
            let rest = &text[at..];
            if byte.is_ascii_whitespace() {
                at += 1;
                continue;
            }
            if byte != b'#' || (at > 0 && text[at - 1] != b'\n') {
                let length = token_length(rest);
                read.tokens.push(Token { text: &rest[..length], file });
                at += length;
                continue;
            }
            let directive = rest.lines().next().unwrap_or(rest);
            at += directive.len();
            let Some(marker) = LineMarker::parse(directive) else {
                let text = directive.strip_prefix(b"#pragma").unwrap_or(directive).trim_ascii();
                read.pragmas.push(Token { text, file });
                continue;
            };
            file = *numbers.entry(marker.name).or_insert(read.files.len());
            if file == read.files.len() {
                let path = path_of(&marker.path()).to_owned();
                read.files.push(Entered { path, is_system: marker.is_system });
            }
        }
        read
    }
}

/// For each of `files`, the line of the main file that first led to it in this output; 0 for the flags. A file that
/// was never entered, because it was only asked about or has another name too, goes with the one before it.
pub(super) fn first_lines(files: &[PathBuf], text: &[u8]) -> Vec<usize> {
    let (mut entered, mut unplaced, mut main_file) = (HashMap::new(), Vec::new(), None);
    for marker in LineMarker::all_in(text) {
        if *main_file.get_or_insert(marker.name) != marker.name {
            unplaced.push(marker);
        } else if marker.returns {
            for inner in unplaced.drain(..) {
                entered.entry(inner.path()).or_insert(marker.line.saturating_sub(1));
            }
        }
    }
    let mut line = 0;
    let place = |file: &PathBuf| {
        line = entered.get(bytes_of(file)).copied().unwrap_or(line);
        line
    };
    files.iter().map(place).collect()
}

/// `>` always stands alone unless `=` follows, so that `>>` closes two lists of template arguments.
fn token_length(text: &[u8]) -> usize {
    let is_number = text[0].is_ascii_digit();
    let word = text.iter().take_while(|&&byte| is_word(byte) || (is_number && b"'.".contains(&byte))).count();
    match (&text[..word], &text[word..]) {
        (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', raw @ ..]) => {
            let close = [b")", &raw[..raw.find_byte(b'(').unwrap_or(0)], b"\""].concat();
            word + 1 + raw.find(&close).map_or(raw.len(), |end| end + close.len())
        }
        ([_, ..], _) => word,
        (_, [quote @ (b'"' | b'\''), ..]) => {
            let mut end = 1;
            while text.get(end).is_some_and(|byte| byte != quote && *byte != b'\n') {
                end += if text[end] == b'\\' { 2 } else { 1 };
            }
            text.len().min(end + 1)
        }
        (_, [b':', b':', ..] | [b'-', b'>', ..] | [b'<', b'<', ..]) => 2,
        (
            _,
            [b'<' | b'>' | b'=' | b'!' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..],
        ) => 2,
        _ => 1,
    }
}
