//! What takes the space: the kernels of a file in one table, the greatest first, alone or in groups.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fatcc_container::FormatResult;
use serde::Serialize;

use super::arguments::{Grouping, InspectArgs};
use super::figures::{Figure, Figures};
use super::selection::Selection;
use crate::input::Binary;
use crate::names::{demangle, template_of};
use crate::table::table_of_names;
use crate::text::{TextReport, count, origin_of, percent, size};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ranking {
    Kernels(Vec<RankedKernel>),
    Groups(Vec<KernelGroup>),
}

#[derive(Serialize)]
pub(super) struct RankedKernel {
    name: String,
    demangled: String,
    target: String,
    unit: usize,
    source: Option<String>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Default, Serialize)]
pub(super) struct KernelGroup {
    name: String,
    /// A kernel counts once for each image that has it.
    kernels: usize,
    #[serde(flatten)]
    figures: Figures,
}

/// Of all that were chosen, and not only of those that are shown.
#[derive(Default)]
pub(super) struct Total {
    kernels: usize,
    code_size: u64,
}

pub(super) fn rank(binary: &Binary, arguments: &InspectArgs) -> FormatResult<(Ranking, Total)> {
    let (mut selection, mut total) = (Selection::new(arguments), Total::default());
    let (mut kernels, mut groups) = (Vec::new(), BTreeMap::<String, KernelGroup>::new());
    for (index, unit) in binary.units.iter().enumerate() {
        for (image, list) in unit.images.iter().zip(selection.kernels(unit)?) {
            // PTX has no figures to rank by.
            for (name, figures) in
                list.into_iter().flatten().filter(|(_, figures)| *figures != Figures::default())
            {
                total.kernels += 1;
                total.code_size = total.code_size.saturating_add(figures.code_size.unwrap_or(0));
                let key = match arguments.group_by {
                    Some(Grouping::Template) => template_of(&name).0,
                    Some(Grouping::Source) => {
                        origin_of(unit).map_or_else(|| format!("unit {}", index + 1), str::to_owned)
                    }
                    None => {
                        kernels.push((name, figures, index, image));
                        continue;
                    }
                };
                let group = groups.entry(key).or_default();
                (group.kernels, group.figures) = (group.kernels + 1, group.figures.with(figures));
            }
        }
        binary.release(unit);
    }

    let (figure, most) = (arguments.sort.unwrap_or(Figure::Size), arguments.top.unwrap_or(usize::MAX));
    let rank = |figures: &Figures| Reverse((figures.get(figure), figures.code_size));
    if arguments.group_by.is_some() {
        let mut groups: Vec<KernelGroup> =
            groups.into_iter().map(|(name, group)| KernelGroup { name, ..group }).collect();
        groups.sort_by_key(|group| rank(&group.figures));
        groups.truncate(most);
        return Ok((Ranking::Groups(groups), total));
    }
    kernels.sort_by_key(|(_, figures, ..)| rank(figures));
    let ranked = kernels.into_iter().take(most).map(|(name, figures, index, image)| RankedKernel {
        demangled: if arguments.json { demangle(&name) } else { String::new() },
        name,
        target: image.name.clone(),
        unit: index + 1,
        source: origin_of(&binary.units[index]).map(str::to_owned),
        figures,
    });
    Ok((Ranking::Kernels(ranked.collect()), total))
}

pub(super) fn write(report: &mut TextReport, ranking: &Ranking, total: &Total) {
    report.paragraph();
    report.line(
        1,
        format!("{} with {} of machine code", count(total.kernels, "kernel"), size(total.code_size)),
    );
    match ranking {
        Ranking::Kernels(kernels) => {
            let headings = [&Figures::HEADINGS[..], &["target", "source", "kernel"]].concat();
            let rows = kernels.iter().map(|kernel| {
                let source = kernel.source.clone().unwrap_or_else(|| format!("unit {}", kernel.unit));
                [&kernel.figures.cells()[..], &[kernel.target.clone(), source, kernel.name.clone()]].concat()
            });
            table_of_names(report, 1, &headings, rows);
        }
        Ranking::Groups(groups) => {
            let headings = [&Figures::HEADINGS[..], &[">share", ">kernels", "name"]].concat();
            let rows = groups.iter().map(|KernelGroup { name, kernels, figures }| {
                let share = percent(figures.code_size.unwrap_or(0), total.code_size);
                [&figures.cells()[..], &[share, kernels.to_string(), name.clone()]].concat()
            });
            table_of_names(report, 1, &headings, rows);
        }
    }
}
