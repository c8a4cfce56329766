//! What tools print, and what fatcc does.

use std::io::{self, Write};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

/// What a tool printed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Printed {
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
pub(crate) fn print_stderr(text: &[u8]) {
    let _ = io::stderr().write_all(text);
}

pub(crate) fn without_color(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split_str("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let code_length = piece.iter().position(u8::is_ascii_alphabetic).map_or(0, |end| end + 1);
        plain.extend(&piece[code_length..]);
    }
    plain
}

/// A line from fatcc itself.
pub(crate) fn own_message(severity: &str, text: &str, color: bool) -> Vec<u8> {
    let code = match severity {
        "error" => 31,
        "warning" => 35,
        _ => 36,
    };
    let line = if color {
        format!("fatcc: \x1b[1;{code}m{severity}:\x1b[0m {text}\n")
    } else {
        format!("fatcc: {severity}: {text}\n")
    };
    line.into_bytes()
}
