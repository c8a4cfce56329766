//! The report as one page. It has no script and loads nothing, so it can be mailed or kept by CI.

use html_escape::encode_text as escaped;

use crate::advice::Advice;
use crate::record::CommandRecord;
use crate::summary::{Summary, seconds};
use crate::tables::{Table, duration, overview, tables};
use crate::timeline::place;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>fatcc: build report</title>
"#;
const STYLE: &str = include_str!("page.css");

/// For the costliest steps, in their order. The rest are grey.
const COLORS: [&str; 8] =
    ["#2a7ab0", "#e08a1e", "#3a9a5c", "#c8453c", "#8565b5", "#1fa5a5", "#b5892a", "#c9609f"];
const WIDTH: f64 = 1000.0;
const AXIS_HEIGHT: f64 = 18.0;
/// The width of a letter of a label, in the units of [`WIDTH`].
const LETTER: f64 = 6.2;

pub fn page(commands: &[CommandRecord], summary: &Summary, advice: &[Advice]) -> String {
    let facts: String = overview(summary)
        .iter()
        .map(|(label, fact)| format!("<dt>{label}</dt><dd>{}</dd>\n", escaped(fact)))
        .collect();
    let mut page = format!("{HEAD}<style>\n{STYLE}</style>\n<h1>Build report</h1>\n<dl>\n{facts}</dl>\n");
    page += &timeline(commands, summary);
    if !advice.is_empty() {
        let item = |advice: &Advice| {
            format!("<li><b>{}</b> {}</li>\n", duration(advice.saves), escaped(&advice.text))
        };
        page += &format!(
            "<h2>What would save most</h2>\n<ol>\n{}</ol>\n",
            advice.iter().map(item).collect::<String>()
        );
    }
    page + &format!(
        "<div class='tables'>\n{}</div>\n</html>\n",
        tables(summary, usize::MAX).iter().map(table).collect::<String>()
    )
}

fn table(Table { headings, rows }: &Table) -> String {
    let head: String = headings.iter().map(|heading| format!("<th>{heading}</th>")).collect();
    let row = |cells: &Vec<String>| {
        format!(
            "<tr>{}</tr>\n",
            cells.iter().map(|cell| format!("<td>{}</td>", escaped(cell))).collect::<String>()
        )
    };
    format!(
        "<section><table>\n<tr>{head}</tr>\n{}</table></section>\n",
        rows.iter().map(row).collect::<String>()
    )
}

fn timeline(commands: &[CommandRecord], summary: &Summary) -> String {
    let work = place(commands);
    let Some(lanes) = work.iter().map(|placed| placed.lane + 1).max() else { return String::new() };
    let (lane_height, scale) = ((480.0 / lanes as f64).clamp(2.0, 34.0), WIDTH / summary.wall_time);
    let colors = || summary.steps.iter().map(|step| &step.name).zip(COLORS);

    let mut shapes = String::new();
    for placed in &work {
        let (x, width) = (seconds(placed.start) * scale, seconds(placed.span.duration) * scale);
        let y = AXIS_HEIGHT + placed.lane as f64 * lane_height;
        let color =
            colors().find(|(step, _)| **step == placed.span.activity).map_or("#999", |(_, color)| color);
        let tip = format!("{}: {}", placed.name(), duration(seconds(placed.span.duration)));
        shapes += &format!(
            "<rect x='{x:.2}' y='{y:.1}' width='{width:.2}' height='{:.1}' fill='{color}'><title>{}</title></rect>\n",
            lane_height * 0.9,
            escaped(&tip)
        );
        let file = placed
            .command
            .source_of(placed.task)
            .and_then(|source| source.rsplit('/').next())
            .unwrap_or_default();
        if lane_height >= 14.0 && width > LETTER * (file.chars().count() + 1) as f64 {
            let (x, y) = (x + 3.0, y + lane_height * 0.45 + 4.0);
            shapes += &format!("<text class='file' x='{x:.1}' y='{y:.1}'>{}</text>\n", escaped(file));
        }
    }
    for tick in (0..10).map(|tenth| f64::from(tenth) / 10.0) {
        shapes +=
            &format!("<text x='{:.0}' y='12'>|{}</text>\n", tick * WIDTH, duration(tick * summary.wall_time));
    }
    let legend: String = colors()
        .map(|(step, color)| format!("<span><i style='background:{color}'></i>{}</span>", escaped(step)))
        .collect();
    let height = AXIS_HEIGHT + lanes as f64 * lane_height;
    format!(
        "<h2>Timeline</h2>\n<svg viewBox='0 0 {WIDTH} {height:.0}' role='img' aria-label='Timeline'>\n{shapes}</svg>\n<p class='legend'>{legend}</p>\n"
    )
}
