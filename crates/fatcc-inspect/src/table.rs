//! Text in aligned columns.

use crate::text::{Report, printable};

/// No column is padded beyond this, so that one long name cannot widen every row.
const MAX_WIDTH: usize = 60;

/// Adds a table to a report. A heading that starts with `>` aligns its column to the right.
pub fn table<const N: usize>(
    report: &mut Report,
    depth: usize,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) {
    let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let rows: Vec<[String; N]> =
        [titles].into_iter().chain(rows).map(|row| row.map(|cell| printable(&cell))).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).min(MAX_WIDTH));
    for row in &rows {
        let cells = row.iter().zip(widths).zip(headings).map(|((cell, width), heading)| {
            if heading.starts_with('>') { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        report.line(depth, cells.collect::<Vec<_>>().join("  "));
    }
}
