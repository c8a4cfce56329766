//! The results as an SVG bar chart.

use std::fmt::Write;

use crate::Row;

const LEFT: f64 = 450.0;
const BARS: f64 = 300.0;
const ROW: usize = 26;

/// A bar for each row. The scale is logarithmic, and begins where fatcc and the peer are equal.
pub(crate) fn draw(rows: &[Row]) -> String {
    let longest = rows.iter().map(Row::speedup).fold(2.0, f64::max).ln();
    let height = ROW * (rows.len() + 2);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='820' height='{height}' font-family='sans-serif' font-size='12'>\n"
    );
    svg += "<rect width='100%' height='100%' fill='white'/>\n";
    let _ = writeln!(
        svg,
        "<text x='{LEFT}' y='20' font-weight='bold'>Times faster than the peer (logarithmic scale)</text>"
    );
    for (row, y) in rows.iter().zip((ROW + 8..).step_by(ROW)) {
        let width = BARS * row.speedup().ln().max(0.0) / longest;
        let _ = writeln!(
            svg,
            "<text x='{}' y='{}' text-anchor='end'>{}, against {}</text>",
            LEFT - 8.0,
            y + 13,
            row.case,
            row.peer
        );
        let _ = writeln!(svg, "<rect x='{LEFT}' y='{y}' width='{width:.0}' height='18' fill='#2a7ab0'/>");
        let _ =
            writeln!(svg, "<text x='{:.0}' y='{}'>{:.1}x</text>", LEFT + width + 6.0, y + 13, row.speedup());
    }
    svg + "</svg>\n"
}
