//! Text in aligned columns.

use crate::names::{demangle, shortened};
use crate::text::{TextReport, printable};

/// No column is padded beyond this, so that one long name cannot widen every row.
const MAX_WIDTH: usize = 60;
/// However narrow the terminal, a name has this much room.
const LEAST_NAME_WIDTH: usize = 32;

/// Adds a table to a report. A heading that starts with `>` aligns its column to the right.
pub fn table(
    report: &mut TextReport,
    depth: usize,
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) {
    for (start, last) in aligned(headings, rows) {
        report.line(depth, start + &last);
    }
}

/// The same, with the mangled names of kernels in its last column.
pub fn table_of_names(
    report: &mut TextReport,
    depth: usize,
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) {
    for (start, name) in aligned(headings, rows) {
        let line = format!("{start}{}", fitted(report, 2 * depth + start.chars().count(), &name));
        report.line(depth, line);
    }
}

/// A kernel's name, for a line that has `used` characters already.
pub fn fitted(report: &TextReport, used: usize, name: &str) -> String {
    report.width.map_or_else(
        || demangle(name),
        |width| shortened(name, width.saturating_sub(used).max(LEAST_NAME_WIDTH)),
    )
}

/// The headings and each row, in two parts: all the cells but the last, and the last.
fn aligned(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Vec<(String, String)> {
    let titles = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
    let rows: Vec<Vec<String>> = [titles]
        .into_iter()
        .chain(rows)
        .map(|row: Vec<String>| row.iter().map(|cell| printable(cell)).collect())
        .collect();
    let widest =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(MAX_WIDTH);
    let widths: Vec<usize> = (0..headings.len()).map(widest).collect();
    let parts = |row: Vec<String>| {
        let mut cells = row.into_iter().zip(&widths).zip(headings).map(|((cell, &width), heading)| {
            if heading.starts_with('>') { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        let last = cells.next_back().unwrap_or_default();
        (cells.map(|cell| cell + "  ").collect(), last.trim_end().to_owned())
    };
    rows.into_iter().map(parts).collect()
}
