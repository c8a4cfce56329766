//! Names and figures for people to read.

use bytesize::ByteSize;
use fatcc_container::Unit;

/// The width of a report that goes to no terminal.
const USUAL_WIDTH: usize = 160;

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

/// A number of bytes for people: `512 B` or `1.3 GB`.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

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

/// Where a unit came from, if that is known.
pub fn origin_of<'a>(unit: &'a Unit) -> Option<&'a str> {
    unit.member.as_deref().or(unit.source.as_deref())
}

/// A unit's number, from 1, and its origin.
pub fn unit_label(index: usize, unit: &Unit) -> String {
    origin_of(unit).map_or_else(|| (index + 1).to_string(), |origin| format!("{} ({origin})", index + 1))
}

/// Lines on their way to a terminal. Nothing enters without passing through [`printable`].
#[derive(Default)]
pub struct TextReport {
    text: String,
    /// What the names of kernels are shortened to fit; `None` leaves them whole.
    pub width: Option<usize>,
}

impl TextReport {
    pub fn for_terminal(columns: Option<usize>, keeps_names_whole: bool) -> Self {
        let width = columns.unwrap_or(USUAL_WIDTH);
        Self { text: String::new(), width: (!keeps_names_whole).then_some(width) }
    }

    pub fn lines(&self) -> usize {
        self.text.lines().count()
    }

    pub fn line(&mut self, depth: usize, line: impl AsRef<str>) {
        self.text.extend(["  ".repeat(depth), printable(line.as_ref().trim_end()), "\n".to_owned()]);
    }

    /// Sets what follows apart from what came before.
    pub fn paragraph(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }
}

impl AsRef<[u8]> for TextReport {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}
