//! The findings for people: in full, or in a few lines each.

use super::findings::{Fate, Findings, Status, UnitGroup};
use crate::table::fitted;
use crate::text::{TextReport, count, some_of};

const CANNOT_SEE: &str =
    "fatcc cannot see which kernels a program launches; one of these would fail with \"no kernel image\"";

/// A title, and what `body` writes of the units.
pub fn section(
    report: &mut TextReport,
    subject: &str,
    findings: &Findings,
    body: impl Fn(&mut TextReport, &Findings),
) {
    report.paragraph();
    if let Some((fate, _)) = findings.groups.iter().find(|(_, group)| group.units.is_empty()) {
        report.line(0, format!("{subject}: does not load"));
        return [&fate.summary].into_iter().chain(&fate.details).for_each(|line| report.line(1, line));
    }
    let units_with = |status| findings.groups_with(status).map(|(_, group)| group.units.len()).sum::<usize>();
    let all = count(findings.groups.values().map(|group| group.units.len()).sum(), "unit");
    let verdict = match findings.status() {
        Status::Loads => "loads".to_owned(),
        status @ Status::ForOtherGpus => format!(
            "loads, if it picks its units at run time ({} of {all} for other GPUs)",
            units_with(status)
        ),
        status @ Status::Unknown => format!("unknown ({} of {all})", units_with(status)),
        status @ Status::DoesNotLoad => format!("does not load ({} of {all})", units_with(status)),
    };
    report.line(0, format!("{subject}: {verdict}"));
    body(report, findings);
}

fn labels<'a>(groups: impl Iterator<Item = &'a UnitGroup>, most: usize) -> String {
    let label = |(number, origin): &(usize, Option<String>)| {
        origin.as_ref().map_or_else(|| number.to_string(), |origin| format!("{number} ({origin})"))
    };
    let labels: Vec<String> = groups.flat_map(|group| &group.units).map(label).collect();
    format!("{} {}", if labels.len() == 1 { "unit" } else { "units" }, some_of(&labels, most))
}

/// With at most `most` units and kernels named in each group.
pub fn in_full(report: &mut TextReport, findings: &Findings, most: usize) {
    for (fate, group) in &findings.groups {
        report.line(1, format!("{}: {}", labels([group].into_iter(), most), fate.summary));
        fate.details.iter().for_each(|line| report.line(2, line));
        if !group.kernels.is_empty() {
            report.line(2, format!("{} affected:", count(group.kernels.len(), "kernel")));
        }
        for name in group.kernels.iter().take(most) {
            report.line(3, fitted(report, 6, name));
        }
        if group.kernels.len() > most {
            report.line(3, format!("and {} more; --all lists them", group.kernels.len() - most));
        }
    }
    if findings.status() == Status::ForOtherGpus {
        report.line(1, CANNOT_SEE);
    }
    findings.notes.iter().for_each(|note| report.line(1, note));
}

/// A line or two for each status.
pub fn in_brief(report: &mut TextReport, findings: &Findings) {
    let tally = |status: Status| {
        let mut groups: Vec<(&Fate, &UnitGroup)> = findings.groups_with(status).collect();
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.units.len()));
        let parts: Vec<String> =
            groups.iter().map(|(fate, group)| format!("{} {}", group.units.len(), fate.summary)).collect();
        let rest: usize = groups.iter().skip(2).map(|(_, group)| group.units.len()).sum();
        parts
            .into_iter()
            .take(2)
            .chain((rest > 0).then(|| format!("{rest} others")))
            .collect::<Vec<_>>()
            .join("; ")
    };
    for line in [Status::Loads, Status::ForOtherGpus, Status::Unknown]
        .map(tally)
        .into_iter()
        .filter(|line| !line.is_empty())
    {
        report.line(1, line);
    }
    let failing = || findings.groups_with(Status::DoesNotLoad);
    if let Some((fate, _)) = failing().next() {
        let kernels = count(failing().map(|(_, group)| group.kernels.len()).sum(), "kernel");
        report.line(
            1,
            format!("no image fits {}, with {kernels}", labels(failing().map(|(_, group)| group), 2)),
        );
        fate.details.last().into_iter().for_each(|advice| report.line(1, advice));
    }
}
