//! What tools print, and what fatcc does.

use std::io::{self, Write};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Printed {
    #[serde(with = "serde_bytes")]
    pub stdout: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub stderr: Vec<u8>,
}

impl Printed {
    pub(crate) fn map(&self, change: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        Self { stdout: change(&self.stdout), stderr: change(&self.stderr) }
    }
}

/// A closed pipe must not stop a build, so what cannot be printed is dropped.
pub fn print_stderr(text: &[u8]) {
    let _ = io::stderr().write_all(text);
}

pub fn without_color(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split_str("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let code_length = piece.iter().position(u8::is_ascii_alphabetic).map_or(0, |end| end + 1);
        plain.extend(&piece[code_length..]);
    }
    plain
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }

    pub fn of(self, text: impl Into<String>) -> Remark {
        Remark { severity: self, text: text.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub severity: Severity,
    pub text: String,
}

impl Remark {
    pub fn line(&self, color: bool) -> Vec<u8> {
        let (name, text) = (self.severity.name(), &self.text);
        let code = match self.severity {
            Severity::Error => 31,
            Severity::Warning => 35,
            Severity::Note => 36,
        };
        let label = if color { format!("\x1b[1;{code}m{name}:\x1b[0m") } else { format!("{name}:") };
        format!("fatcc: {label} {text}\n").into_bytes()
    }

    pub fn print(&self, color: bool) {
        print_stderr(&self.line(color));
    }
}
