//! The manual's results as an SVG bar chart.

use std::fmt::Write;

const LEFT: f64 = 620.0;
const BARS: f64 = 240.0;
const ROW: usize = 22;

/// The label and the speed-up in a row of a table as the benchmark prints it.
fn result(line: &str) -> Option<(String, f64)> {
    let [_, case, _, peer, _, speedup, ..] = Vec::from_iter(line.split('|').map(str::trim))[..] else {
        return None;
    };
    Some((format!("{case}, against {peer}").replace('`', ""), speedup.strip_suffix('x')?.parse().ok()?))
}

/// A bar for each result. The scale is logarithmic, and begins where fatcc and the peer are equal.
pub(crate) fn draw(page: &str) -> String {
    let results = Vec::from_iter(page.lines().filter_map(result));
    let longest = results.iter().map(|(_, speedup)| *speedup).fold(2.0, f64::max).ln();
    let (width, height) = (LEFT + BARS + 70.0, ROW * (results.len() + 2));
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' font-family='sans-serif' font-size='12'>\n"
    );
    svg += "<rect width='100%' height='100%' fill='white'/>\n";
    let _ =
        writeln!(svg, "<text x='{LEFT}' y='20' font-weight='bold'>Times as fast (logarithmic scale)</text>");
    for ((label, speedup), y) in results.iter().zip((ROW + 8..).step_by(ROW)) {
        let length = BARS * speedup.ln().max(0.0) / longest;
        let _ = writeln!(svg, "<text x='{}' y='{}' text-anchor='end'>{label}</text>", LEFT - 8.0, y + 12);
        let _ = writeln!(svg, "<rect x='{LEFT}' y='{y}' width='{length:.0}' height='16' fill='#2a7ab0'/>");
        let _ = writeln!(svg, "<text x='{:.0}' y='{}'>{speedup:.1}x</text>", LEFT + length + 6.0, y + 12);
    }
    svg + "</svg>\n"
}
