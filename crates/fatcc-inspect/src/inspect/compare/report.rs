//! A comparison for people.

use super::pairing::{Comparison, KernelDiff, TargetTotals};
use crate::inspect::figures::{Figure, Figures};
use crate::table::{table, table_of_names};
use crate::text::{TextReport, count, size};

/// With at most `most` kernels in each list.
pub(super) fn write(report: &mut TextReport, comparison: &Comparison, most: usize) {
    let Comparison { lost_targets, gained_targets, targets, lost, gained, changed, .. } = comparison;
    for (verb, names) in [("lost", lost_targets), ("gained", gained_targets)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
    {
        report.line(0, format!("{} {verb}: {}", count(names.len(), "target"), names.join(", ")));
    }
    if !targets.is_empty() {
        report.paragraph();
        let rows = targets.iter().map(|TargetTotals { target, old, new, .. }| {
            let [lost, gained, changed] = [lost, gained, changed]
                .map(|list| list.iter().filter(|change| change.target == *target).count().to_string());
            let growth = if old.code_size == 0 {
                "-".to_owned()
            } else {
                format!("{:+.1}%", 100.0 * (new.code_size as f64 / old.code_size as f64 - 1.0))
            };
            vec![
                target.clone(),
                new.kernels.to_string(),
                lost,
                gained,
                changed,
                size(old.code_size),
                size(new.code_size),
                growth,
            ]
        });
        table(
            report,
            1,
            &["target", ">kernels", ">lost", ">gained", ">changed", ">old code", ">new code", ">growth"],
            rows,
        );
    }
    for partial in targets.iter().filter(|target| !target.complete) {
        report.line(
            1,
            format!(
                "{}: some of its code does not reveal its kernels, so none counts as lost or gained",
                partial.target
            ),
        );
    }
    for target in targets.iter().filter(|target| target.rest_differs) {
        report.line(1, format!("{}: code or data outside the kernels differs", target.target));
    }

    for (verb, list) in [("lost", lost), ("changed", changed), ("gained", gained)]
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
    {
        report.paragraph();
        report.line(0, format!("{} {verb}", count(list.len(), "kernel")));
        table_of_names(
            report,
            1,
            &[&Figures::HEADINGS[..], &["target", "kernel"]].concat(),
            list.iter().take(most).map(row),
        );
        if list.len() > most {
            report.line(1, format!("and {} more; --top lists them", list.len() - most));
        }
    }
    report.paragraph();
    report.line(0, verdict(comparison));
}

fn row(change: &KernelDiff) -> Vec<String> {
    let [old, new] = [change.old.or(change.new), change.new.or(change.old)]
        .map(|figures| figures.unwrap_or_default().cells());
    let cells =
        old.into_iter().zip(new).map(|(old, new)| if old == new { new } else { format!("{old} -> {new}") });
    let mut cells: Vec<String> = cells.collect();
    // Rounding could hide a small change.
    match (change.both(Figure::Size), cells.last_mut()) {
        (Some((old, new)), Some(cell)) if old != new => {
            *cell = format!("{} ({:+.1}%)", size(new), 100.0 * (new as f64 / old.max(1) as f64 - 1.0))
        }
        (_, Some(cell)) if change.code_differs => *cell += " (other code)",
        _ => {}
    }
    [cells, vec![change.target.clone(), change.name.clone()]].concat()
}

fn verdict(comparison: &Comparison) -> String {
    let Comparison { lost_targets, gained_targets, targets, lost, gained, changed, passes } = comparison;
    if *passes {
        let is_same = gained_targets.is_empty()
            && gained.is_empty()
            && changed.is_empty()
            && !targets.iter().any(|target| target.rest_differs);
        return if is_same { "no difference" } else { "nothing is lost" }.to_owned();
    }
    let mut limits: Vec<&String> = changed.iter().flat_map(|change| &change.exceeds).collect();
    limits.sort();
    let exceeded = limits
        .chunk_by(PartialEq::eq)
        .map(|alike| format!("{} beyond {}", count(alike.len(), "kernel"), alike[0]));
    let losses = [(lost_targets.len(), "target"), (lost.len(), "kernel")]
        .into_iter()
        .filter(|(number, _)| *number > 0);
    let reasons: Vec<String> =
        losses.map(|(number, noun)| format!("{} lost", count(number, noun))).chain(exceeded).collect();
    format!("failed: {}", reasons.join(", "))
}
