//! Splitting a source into directives and the code between them.

use bstr::ByteSlice;

/// A piece of a source. Comments and white space between pieces are dropped.
pub(crate) enum Piece<'a> {
    /// A directive without its `#`, comments and line splices.
    Directive { text: Vec<u8>, start: usize, end: usize },
    /// A run of code with no comment, literal or line break in it.
    Code(&'a [u8]),
    /// A string or character literal in code.
    Literal(&'a [u8]),
}

pub(crate) struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    line_is_blank: bool,
}

pub(crate) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { text, at: if text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 }, line_is_blank: true }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// Skips a backslash at the end of a line. clang allows blanks between them.
    fn skip_splice(&mut self) -> bool {
        let Some(after) = self.rest().strip_prefix(b"\\") else { return false };
        let blanks = after.iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
        let length = match after[blanks..] {
            [b'\r', b'\n', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => return false,
        };
        self.at += 1 + blanks + length;
        true
    }

    fn skip_comment(&mut self) -> bool {
        match self.rest() {
            [b'/', b'*', rest @ ..] => self.at += 2 + rest.find("*/").map_or(rest.len(), |end| end + 2),
            [b'/', b'/', ..] => loop {
                self.at += self.rest().find_byteset(b"\\\r\n").unwrap_or(self.rest().len());
                match self.rest().first() {
                    Some(b'\\') => self.at += usize::from(!self.skip_splice()),
                    _ => break,
                }
            },
            _ => return false,
        }
        true
    }

    /// Reads the literal that begins here. One that is never closed ends with its line.
    fn literal(&mut self) -> &'a [u8] {
        let (start, quote) = (self.at, self.text[self.at]);
        let prefix_length =
            self.text[..start].iter().rev().take(32).take_while(|&&byte| is_word(byte)).count();
        let prefix = &self.text[start - prefix_length..start];
        self.at += 1;
        let raw = quote == b'"' && matches!(prefix, b"R" | b"LR" | b"uR" | b"UR" | b"u8R");
        if let Some(open) = self.rest().iter().take(17).position(|&byte| byte == b'(').filter(|_| raw) {
            let close = [b")", &self.rest()[..open], b"\""].concat();
            self.at += self.rest().find(&close).map_or(self.rest().len(), |end| end + close.len());
        } else if !(quote == b'\'' && prefix.first().is_some_and(u8::is_ascii_digit)) {
            while let Some(&byte) = self.rest().first().filter(|byte| !b"\r\n".contains(byte)) {
                if !self.skip_splice() {
                    self.at = (self.at + if byte == b'\\' { 2 } else { 1 }).min(self.text.len());
                }
                if byte == quote {
                    break;
                }
            }
        }
        &self.text[start..self.at]
    }

    fn directive(&mut self, hash_length: usize) -> Piece<'a> {
        let start = self.at;
        self.at += hash_length;
        let mut text = Vec::new();
        while let Some(&byte) = self.rest().first().filter(|byte| !b"\r\n".contains(byte)) {
            match byte {
                b'\\' if self.skip_splice() => {}
                b'/' if self.skip_comment() => text.push(b' '),
                b'"' | b'\'' => text.extend(self.literal()),
                _ => {
                    text.push(byte);
                    self.at += 1;
                }
            }
        }
        self.at += if self.rest().starts_with(b"\r\n") { 2 } else { self.rest().len().min(1) };
        Piece::Directive { text: text.trim_ascii().to_vec(), start, end: self.at }
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        loop {
            match *self.rest() {
                [] => return None,
                [b'\r' | b'\n', ..] => (self.at, self.line_is_blank) = (self.at + 1, true),
                [b' ' | b'\t' | 0x0b | 0x0c, ..] => self.at += 1,
                [b'\\', ..] if self.skip_splice() => {}
                [b'/', ..] if self.skip_comment() => {}
                [b'#', ..] if self.line_is_blank => return Some(self.directive(1)),
                [b'%', b':', ..] if self.line_is_blank => return Some(self.directive(2)),
                [b'"' | b'\'', ..] => {
                    self.line_is_blank = false;
                    return Some(Piece::Literal(self.literal()));
                }
                _ => {
                    let rest = self.rest();
                    let ends = |byte: &u8| matches!(byte, b'\r' | b'\n' | b'/' | b'\\' | b'"' | b'\'');
                    let length = rest[1..].iter().position(ends).map_or(rest.len(), |end| end + 1);
                    (self.at, self.line_is_blank) = (self.at + length, false);
                    return Some(Piece::Code(&rest[..length]));
                }
            }
        }
    }
}
