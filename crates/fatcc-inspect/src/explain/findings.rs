//! One GPU's verdicts on one file, with units that fare alike put together.

use std::collections::{BTreeMap, BTreeSet};

use fatcc_container::{Compression, Form, Image, Kind, Result, Unit};
use fatcc_target::Version;
use fatcc_target::select::{Choice, Gpu, Route, Runtime, first_cuda_for_ptx};

use crate::judge::{Verdict, judge, reasons, rebuild_advice};
use crate::text::{Report, count, demangle, some_of, unit_label};

/// The first CUDA release whose driver is believed to read zstd.
const ZSTD_DRIVER: Version = Version::new(12, 4);

#[derive(Default)]
pub struct Findings {
    groups: BTreeMap<Fate, Group>,
    notes: BTreeSet<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fate {
    fails: bool,
    summary: String,
    details: Vec<String>,
}

#[derive(Default)]
struct Group {
    units: Vec<String>,
    /// The kernels that are lost, mangled.
    kernels: BTreeSet<String>,
}

pub fn find(units: &[Unit], gpu: Gpu, runtime: &Runtime) -> Result<Findings> {
    let mut findings = Findings::default();
    for (index, (unit, verdict)) in units.iter().zip(judge(units, gpu, runtime)?).enumerate() {
        let fine = |summary: &str| Fate { fails: false, summary: summary.to_owned(), details: Vec::new() };
        let fate = match &verdict {
            Verdict::OtherVendor => continue,
            Verdict::Loads(choice) => fine(&findings.describe(unit, choice, runtime)?),
            Verdict::Relinks => fine("JIT: the driver links it again from its relocatable inputs"),
            Verdict::Unused(_) => fine("not used: relocatable input of a device link"),
            Verdict::Empty => fine("not needed: no kernels or variables"),
            Verdict::Fails(refusal) => {
                findings.notes.extend(refusal.caveats.iter().map(ToString::to_string));
                let mut details = reasons(unit, refusal);
                details.push(rebuild_advice(refusal.rebuild_for));
                Fate { fails: true, summary: "no image fits".to_owned(), details }
            }
        };
        let lost = if fate.fails { kernel_names(unit)? } else { Vec::new() };
        let group = findings.groups.entry(fate).or_default();
        group.units.push(unit_label(index, unit));
        group.kernels.extend(lost);
    }
    Ok(findings)
}

/// A unit's images have the same kernels as a rule, so the first that reveals any speaks for all.
fn kernel_names(unit: &Unit) -> Result<Vec<String>> {
    let contents = unit.open()?;
    for image in &unit.images {
        let kernels = contents.kernels(image)?;
        if !kernels.is_empty() {
            return Ok(kernels.into_iter().map(|kernel| kernel.name).collect());
        }
    }
    Ok(Vec::new())
}

impl Findings {
    /// Says how an image loads, and notes what that assumes.
    fn describe(&mut self, unit: &Unit, choice: &Choice, runtime: &Runtime) -> Result<String> {
        let image @ Image { name, kind, .. } = &unit.images[choice.index];
        self.notes.extend(choice.caveats.iter().map(ToString::to_string));
        if unit.form == Form::Fatbin {
            // A scan reads only a fatbin's headers, and the driver does not try again if its choice is damaged.
            unit.open()?.kernels(image)?;
            if image.compression == Some(Compression::Zstd)
                && runtime.cuda_driver.is_some_and(|cuda| cuda < ZSTD_DRIVER)
            {
                self.notes.insert(format!(
                    "unconfirmed: zstd is believed to need a driver for CUDA {ZSTD_DRIVER} or later"
                ));
            }
        }
        Ok(match (choice.route, kind, image.ptx_version) {
            (_, Kind::LtoIr | Kind::Bitcode | Kind::Text, _) => {
                format!("{name} {}, once it is linked", kind.name())
            }
            (Route::Native, ..) => format!("native {name}"),
            (Route::Generic, ..) => format!("generic {name}"),
            (Route::Jit, _, None) => format!("JIT from SPIR-V {name}"),
            (Route::Jit, _, Some(isa)) => {
                match first_cuda_for_ptx(isa).filter(|_| runtime.cuda_driver.is_none()) {
                    Some(cuda) => format!("JIT from PTX {name}, given a driver for CUDA {cuda} or later"),
                    None => format!("JIT from PTX {name}"),
                }
            }
        })
    }

    /// The number of units that do not load.
    pub fn failures(&self) -> usize {
        self.groups.iter().filter(|(fate, _)| fate.fails).map(|(_, group)| group.units.len()).sum()
    }

    /// Writes the findings, with at most `limit` units and kernels named in each group.
    pub fn write(&self, report: &mut Report, title: &str, limit: usize) {
        let units = count(self.groups.values().map(|group| group.units.len()).sum(), "unit");
        report.paragraph();
        report.line(
            0,
            match self.failures() {
                0 => format!("{title}: loads"),
                failures => format!("{title}: does not load ({failures} of {units})"),
            },
        );
        for (fate, group) in &self.groups {
            let noun = if group.units.len() == 1 { "unit" } else { "units" };
            report.line(1, format!("{noun} {}: {}", some_of(&group.units, limit), fate.summary));
            fate.details.iter().for_each(|line| report.line(2, line));
            if !group.kernels.is_empty() {
                report.line(2, format!("{} affected:", count(group.kernels.len(), "kernel")));
                group.kernels.iter().take(limit).for_each(|name| report.line(3, demangle(name)));
            }
            if group.kernels.len() > limit {
                report.line(3, format!("and {} more; --all lists them", group.kernels.len() - limit));
            }
        }
        self.notes.iter().for_each(|note| report.line(1, note));
    }
}
