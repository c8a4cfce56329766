//! Names and figures for people to read.

use std::fmt;

use bytesize::ByteSize;
use fatcc_container::Unit;

/// A mangled name can expand exponentially; beyond this it stays mangled.
const MAX_DEMANGLED_LENGTH: usize = 1 << 16;

/// Text from a file, with everything that could steer a terminal written as an escape.
pub fn printable(text: &str) -> String {
    let escape = |c: char| if steers_terminal(c) { c.escape_default().to_string() } else { c.to_string() };
    if text.contains(steers_terminal) { text.chars().map(escape).collect() } else { text.to_owned() }
}

/// Control characters, and those that reorder or break a line.
pub fn steers_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn demangle(name: &str) -> String {
    struct Bounded(String);
    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_DEMANGLED_LENGTH { Err(fmt::Error) } else { Ok(()) }
        }
    }
    // Without the prefix, a kernel called `f` would be taken for the type `float`.
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let mut output = Bounded(String::new());
    match symbol.map(|symbol| symbol.structured_demangle(&mut output, &Default::default())) {
        Some(Ok(())) => output.0,
        _ => name.to_owned(),
    }
}

/// A number of bytes for people: `512 B` or `1.3 GB`.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// `1 unit` or `2 units`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of(items: &[String], limit: usize) -> String {
    match items.split_at_checked(limit) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

/// A unit's number, from 1, and where it came from if that is known.
pub fn unit_label(index: usize, unit: &Unit) -> String {
    match unit.member.as_ref().or(unit.source.as_ref()) {
        Some(origin) => format!("{} ({origin})", index + 1),
        None => (index + 1).to_string(),
    }
}

/// Lines on their way to a terminal. Nothing enters without passing through [`printable`].
#[derive(Default)]
pub struct Report(String);

impl Report {
    /// Adds a line at a depth of indentation.
    pub fn line(&mut self, depth: usize, line: impl AsRef<str>) {
        self.0.extend(["  ".repeat(depth), printable(line.as_ref().trim_end()), "\n".to_owned()]);
    }

    /// Sets what follows apart from what came before.
    pub fn paragraph(&mut self) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
    }
}

impl AsRef<[u8]> for Report {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}
