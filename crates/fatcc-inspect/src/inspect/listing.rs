//! The listing for people.

use std::collections::{BTreeMap, BTreeSet};

use fatcc_container::kernels::Kernel;
use fatcc_container::{Image, Result, Role, Unit};

use super::Arguments;
use crate::input::Binary;
use crate::table::table;
use crate::text::{Report, count, demangle, percent, size, unit_label};

pub fn list(report: &mut Report, binary: &Binary, arguments: &Arguments) -> Result<()> {
    // Read before anything is written, so that damage leaves no half of a listing.
    let kernels_of = |unit: &Unit| {
        let contents = unit.open()?;
        unit.images.iter().map(|image| contents.kernels(image)).collect::<Result<Vec<_>>>()
    };
    let kernels =
        binary.units.iter().filter(|_| arguments.kernels).map(kernels_of).collect::<Result<Vec<_>>>()?;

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
        for (image, kernels) in unit.images.iter().zip(kernels).filter(|(_, kernels)| !kernels.is_empty()) {
            report.paragraph();
            report.line(1, format!("unit {}, {} {}", unit_label(index, unit), image.name, image.kind.name()));
            table(
                report,
                2,
                [">registers", ">shared", ">stack", ">spills", "kernel"],
                kernels.iter().map(kernel_row),
            );
        }
    }
    Ok(())
}

fn summary(report: &mut Report, binary: &Binary) {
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
        [
            name.clone(),
            kind.name().to_owned(),
            covered,
            size(total.size),
            size(total.stored),
            percent(total.stored, binary.size),
        ]
    });
    table(report, 1, ["target", "kind", ">units", ">size", ">stored", ">share"], rows);
}

fn units(report: &mut Report, units: &[Unit]) {
    let rows = units.iter().enumerate().map(|(index, unit)| {
        let role = match unit.role {
            Role::Ordinary => "",
            Role::DeviceLink => ", device link",
            Role::LinkInput | Role::Reserve => ", relocatable",
        };
        let targets: Vec<&str> = unit.images.iter().map(|image| image.name.as_str()).collect();
        let (section, offset) =
            (unit.section.as_deref().unwrap_or("-").to_owned(), format!("{:#x}", unit.offset));
        [
            unit_label(index, unit),
            format!("{}{role}", unit.form.name()),
            section,
            offset,
            size(unit.size),
            targets.join(" "),
        ]
    });
    report.paragraph();
    table(report, 1, ["unit", "container", "section", ">offset", ">size", "targets"], rows);
}

fn images(report: &mut Report, units: &[Unit]) {
    let rows = units.iter().enumerate().flat_map(|(index, unit)| {
        unit.images.iter().map(move |image| {
            let (name, kind) = (image.name.clone(), image.kind.name().to_owned());
            [unit_label(index, unit), name, kind, size(image.size), size(image.stored_size), details(image)]
        })
    });
    report.paragraph();
    table(report, 1, ["unit", "target", "kind", ">size", ">stored", "details"], rows);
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

fn kernel_row(kernel: &Kernel) -> [String; 5] {
    let figure = |figure: Option<u64>| figure.map_or("-".to_owned(), |figure| figure.to_string());
    let registers = match kernel.scalar_registers {
        Some(scalar) => format!("{}v {scalar}s", figure(kernel.registers)),
        None => figure(kernel.registers),
    };
    [
        registers,
        figure(kernel.shared_memory),
        figure(kernel.stack),
        figure(kernel.spills),
        demangle(&kernel.name),
    ]
}
