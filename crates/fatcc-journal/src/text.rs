//! The report for a terminal.

use crate::advice::Advice;
use crate::summary::Summary;
use crate::tables::{Table, duration, overview, tables};

pub fn report(summary: &Summary, advice: &[Advice], most: usize) -> String {
    let mut lines: Vec<String> =
        overview(summary).iter().map(|(label, fact)| format!("{label:<14} {fact}")).collect();
    for table in tables(summary, most) {
        lines.push(String::new());
        lines.extend(aligned(&table));
    }
    if !advice.is_empty() {
        lines.extend([String::new(), "What would save most, in the time of one core".to_owned()]);
        lines.extend(advice.iter().map(|advice| format!("{:>9}  {}", duration(advice.saves), advice.text)));
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// What `fatcc run` ends with.
pub fn one_line(summary: &Summary) -> String {
    let rest =
        summary.commonest_reason.as_ref().map(|(reason, count)| format!("; {count} of the rest: {reason}"));
    printable(&format!(
        "{}, {} saved{}",
        summary.compiles,
        duration(summary.saved_by_cache),
        rest.unwrap_or_default()
    ))
}

/// The figures come first, so that a long name displaces nothing.
fn aligned(Table { headings, rows }: &Table) -> Vec<String> {
    let headings: Vec<String> = headings.iter().map(|&heading| heading.to_owned()).collect();
    let line = |row: &Vec<String>| {
        let figures = row
            .iter()
            .zip(&headings)
            .skip(1)
            .map(|(cell, heading)| format!("{cell:>0$}  ", heading.len().max(9)));
        figures.chain([row[0].clone()]).collect()
    };
    [&headings].into_iter().chain(rows).map(line).collect()
}

/// A file's name must not steer the terminal.
fn printable(line: &str) -> String {
    line.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}
