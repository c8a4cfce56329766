//! The listing for people.

use std::collections::{BTreeMap, BTreeSet};

use fatcc_container::{FormatResult, Image, Unit, UnitRole};

use super::arguments::InspectArgs;
use super::figures::Figures;
use super::ranking;
use super::selection::Selection;
use crate::input::Binary;
use crate::table::{table, table_of_names};
use crate::text::{TextReport, count, percent, size, unit_label};

pub(super) fn list(report: &mut TextReport, binary: &Binary, arguments: &InspectArgs) -> FormatResult<()> {
    // Read before anything is written, so that damage leaves no half of a listing.
    let (mut selection, mut kernels) = (Selection::new(arguments), Vec::new());
    for unit in binary.units.iter().filter(|_| arguments.lists_kernels()) {
        kernels.push(selection.kernels(unit)?);
        binary.release(unit);
    }
    let ranked = arguments.ranks().then(|| ranking::rank(binary, arguments)).transpose()?;

    report.paragraph();
    if binary.units.is_empty() {
        report.line(0, format!("{}: no GPU code", binary.path.display()));
        return Ok(());
    }
    summary(report, binary);
    if arguments.units {
        units(report, &binary.units);
    }
    if arguments.images {
        images(report, &binary.units);
    }
    for (index, (unit, kernels)) in binary.units.iter().zip(kernels).enumerate() {
        let lists = unit.images.iter().zip(kernels).filter_map(|(image, kernels)| Some((image, kernels?)));
        for (image, kernels) in lists.filter(|(_, kernels)| !kernels.is_empty()) {
            report.paragraph();
            report.line(1, format!("unit {}, {} {}", unit_label(index, unit), image.name, image.kind.name()));
            let rows = kernels
                .into_iter()
                .map(|(name, figures)| figures.cells().into_iter().chain([name]).collect());
            table_of_names(report, 2, &[&Figures::HEADINGS[..], &["kernel"]].concat(), rows);
        }
    }
    if let Some((ranking, total)) = &ranked {
        ranking::write(report, ranking, total);
    }
    Ok(())
}

fn is_relocatable(unit: &Unit) -> bool {
    matches!(unit.role, UnitRole::LinkInput | UnitRole::Reserve)
}

fn summary(report: &mut TextReport, binary: &Binary) {
    #[derive(Default)]
    struct Total {
        units: BTreeSet<usize>,
        size: u64,
        stored: u64,
    }
    let mut totals: BTreeMap<_, Total> = BTreeMap::new();
    for (index, unit) in binary.units.iter().enumerate() {
        for image in &unit.images {
            let total = totals.entry((image.kind, image.target, &image.name)).or_default();
            total.units.insert(index);
            total.size = total.size.saturating_add(image.size);
            total.stored += image.stored_size;
        }
    }
    let (code, units) = (binary.units.iter().map(|unit| unit.size).sum(), binary.units.len());
    let (path, whole, share) = (binary.path.display(), size(binary.size), percent(code, binary.size));
    report.line(
        0,
        format!("{path}: {whole}, of which {} ({share}) is GPU code in {}", size(code), count(units, "unit")),
    );
    let rows = totals.into_iter().map(|((kind, _, name), total)| {
        let covered = format!("{}/{units}", total.units.len());
        let relocatable = total.units.iter().filter(|&&index| is_relocatable(&binary.units[index])).count();
        vec![
            name.clone(),
            kind.name().to_owned(),
            covered,
            size(total.size),
            size(total.stored),
            percent(total.stored, binary.size),
            if relocatable > 0 { format!("{relocatable} relocatable") } else { String::new() },
        ]
    });
    table(report, 1, &["target", "kind", ">units", ">size", ">stored", ">share", ""], rows);
}

fn units(report: &mut TextReport, units: &[Unit]) {
    let rows = units.iter().enumerate().map(|(index, unit)| {
        let role = match unit.role {
            UnitRole::Ordinary => "",
            UnitRole::DeviceLink => ", device link",
            UnitRole::LinkInput | UnitRole::Reserve => ", relocatable",
        };
        let targets: Vec<&str> = unit.images.iter().map(|image| image.name.as_str()).collect();
        let (section, offset) =
            (unit.section.as_deref().unwrap_or("-").to_owned(), format!("{:#x}", unit.offset));
        vec![
            unit_label(index, unit),
            format!("{}{role}", unit.form.name()),
            section,
            offset,
            size(unit.size),
            targets.join(" "),
        ]
    });
    report.paragraph();
    table(report, 1, &["unit", "container", "section", ">offset", ">size", "targets"], rows);
}

fn images(report: &mut TextReport, units: &[Unit]) {
    let rows = units.iter().enumerate().flat_map(|(index, unit)| {
        unit.images.iter().map(move |image| {
            let (name, kind) = (image.name.clone(), image.kind.name().to_owned());
            vec![
                unit_label(index, unit),
                name,
                kind,
                size(image.size),
                size(image.stored_size),
                details(image),
            ]
        })
    });
    report.paragraph();
    table(report, 1, &["unit", "target", "kind", ">size", ">stored", "details"], rows);
}

fn details(image: &Image) -> String {
    let details = [
        image.ptx_version.map(|version| format!("PTX {version}")),
        image.debug.then(|| "debug".to_owned()),
        image.compression.map(|method| method.name().to_owned()),
        (!image.is_readable()).then(|| "obfuscated".to_owned()),
        image.ptxas_options.as_ref().map(|options| format!("ptxas {options}")),
    ];
    details.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
