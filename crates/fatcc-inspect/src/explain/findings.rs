//! One GPU's verdicts on one file, with units that fare alike put together.

use std::collections::{BTreeMap, BTreeSet};

use fatcc_container::{Compression, FormatResult, Image, ImageKind, Unit, UnitFormat};
use fatcc_target::select::{Choice, Gpu, Route, Runtime, first_cuda_for_ptx};
use fatcc_target::{Target, Version};
use serde::Serialize;

use super::specialised::are_for_other_gpus;
use crate::input::Binary;
use crate::judge::{LoadVerdict, judge, reasons, rebuild_advice};
use crate::text::origin_of;

/// The first CUDA release whose driver is believed to read zstd.
const ZSTD_DRIVER: Version = Version::new(12, 4);
/// Where the driver is unknown, it goes without saying that it is for this major release of CUDA at least.
const USUAL_DRIVER: u32 = 12;

/// What becomes of a unit, or of a file, which fares as its worst unit does. The best is first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Loads,
    /// It has no image for this GPU, and does not seem meant to.
    ForOtherGpus,
    Unknown,
    DoesNotLoad,
}

#[derive(Default)]
pub struct Findings {
    pub groups: BTreeMap<Fate, UnitGroup>,
    pub notes: BTreeSet<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Fate {
    pub status: Status,
    pub summary: String,
    pub details: Vec<String>,
    pub rebuild_for: Option<Target>,
}

#[derive(Default)]
pub struct UnitGroup {
    /// The number of each, and where it came from if that is known.
    pub units: Vec<(usize, Option<String>)>,
    /// The kernels that are lost, mangled.
    pub kernels: BTreeSet<String>,
}

impl Fate {
    fn new(status: Status, summary: impl Into<String>) -> Self {
        Self { status, summary: summary.into(), details: Vec::new(), rebuild_for: None }
    }
}

pub fn find(binary: &mut Binary, gpu: Gpu, runtime: &Runtime) -> FormatResult<Findings> {
    let verdicts = judge(&binary.units, gpu, runtime)?;
    if verdicts.iter().any(|verdict| matches!(verdict, LoadVerdict::Fails(_) | LoadVerdict::Unknown)) {
        binary.name_sources();
    }
    let (mut findings, picks_at_run_time) =
        (Findings::default(), are_for_other_gpus(&binary.units, &verdicts));
    for (index, (unit, verdict)) in binary.units.iter().zip(verdicts).enumerate() {
        let fine = |summary: &str| Fate::new(Status::Loads, summary);
        let fate = match &verdict {
            LoadVerdict::OtherVendor => continue,
            LoadVerdict::Loads(choice) => match findings.check_driver(unit, choice, runtime)? {
                Some(failure) => failure,
                None => fine(&findings.describe(unit, choice, runtime)?),
            },
            LoadVerdict::Relinks => fine("JIT: the driver links it again from its relocatable inputs"),
            LoadVerdict::Unused(_) => fine("not used: relocatable input of a device link"),
            LoadVerdict::Empty => fine("not needed: no kernels or variables"),
            LoadVerdict::Unknown => Fate::new(
                Status::Unknown,
                "no image that fatcc knows fits, but the driver may know the others",
            ),
            LoadVerdict::Fails(_) if picks_at_run_time => {
                Fate::new(Status::ForOtherGpus, format!("only for {}", targets_of(unit)))
            }
            LoadVerdict::Fails(refusal) => {
                findings.notes.extend(refusal.caveats.iter().map(ToString::to_string));
                let details = [reasons(unit, refusal), vec![rebuild_advice(refusal.rebuild_for)]].concat();
                Fate {
                    details,
                    rebuild_for: Some(refusal.rebuild_for),
                    ..Fate::new(Status::DoesNotLoad, "no image fits")
                }
            }
        };
        let (is_lost, is_fine) =
            (matches!(fate.status, Status::ForOtherGpus | Status::DoesNotLoad), fate.status == Status::Loads);
        let group = findings.groups.entry(fate).or_default();
        let origin = if is_fine { unit.member.as_deref() } else { origin_of(unit) };
        group.units.push((index + 1, origin.map(str::to_owned)));
        if is_lost {
            group.kernels.extend(kernel_names(unit)?);
        }
        binary.release(unit);
    }
    Ok(findings)
}

fn targets_of(unit: &Unit) -> String {
    let names: BTreeSet<_> = unit.images.iter().map(|image| (image.target, image.name.as_str())).collect();
    Vec::from_iter(names.into_iter().map(|(_, name)| name)).join(", ")
}

/// A unit's images have the same kernels as a rule, so the first that reveals any speaks for all.
fn kernel_names(unit: &Unit) -> FormatResult<Vec<String>> {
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
    /// The fate of a unit whose chosen cubin is too new for the driver. The driver chooses by the headers of the
    /// entries, which do not tell that, and it does not choose again.
    fn check_driver(
        &mut self,
        unit: &Unit,
        choice: &Choice,
        runtime: &Runtime,
    ) -> FormatResult<Option<Fate>> {
        let image = &unit.images[choice.index];
        if image.kind != ImageKind::Cubin {
            return Ok(None);
        }
        let Some(toolkit) = unit.open()?.toolkit(image)? else { return Ok(None) };
        let major = toolkit.major;
        Ok(match runtime.cuda_driver {
            Some(driver) if driver.major < major => {
                let details = vec![
                    format!(
                        "{}: a cubin of CUDA {toolkit} is newer than a driver for CUDA {driver} can load",
                        image.name
                    ),
                    format!(
                        "install a driver for CUDA {major} or its forward-compatibility package, or rebuild with CUDA {}",
                        driver.major
                    ),
                ];
                Some(Fate { details, ..Fate::new(Status::DoesNotLoad, "the driver is too old") })
            }
            None if major > USUAL_DRIVER => {
                self.notes
                    .insert(format!("assumed: the driver is for CUDA {major} or later; say with --driver"));
                None
            }
            _ => None,
        })
    }

    /// Says how an image loads, and notes what that assumes.
    fn describe(&mut self, unit: &Unit, choice: &Choice, runtime: &Runtime) -> FormatResult<String> {
        let image @ Image { name, kind, .. } = &unit.images[choice.index];
        self.notes.extend(choice.caveats.iter().map(ToString::to_string));
        if unit.form == UnitFormat::Fatbin {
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
            (_, ImageKind::LtoIr | ImageKind::Bitcode | ImageKind::Text, _) => {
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

    /// Of a file that has code only for the other vendor: one group with no units.
    pub fn of_wrong_vendor(gpu: Gpu) -> Self {
        let (vendor, target) = (gpu.vendor(), gpu.target());
        let summary = format!(
            "wrong vendor: it has no code for {vendor} GPUs, which need {} source",
            vendor.language()
        );
        let fate = Fate {
            details: vec![rebuild_advice(target)],
            rebuild_for: Some(target),
            ..Fate::new(Status::DoesNotLoad, summary)
        };
        Self { groups: [(fate, UnitGroup::default())].into(), ..Self::default() }
    }

    pub fn status(&self) -> Status {
        self.groups.keys().map(|fate| fate.status).max().unwrap_or_default()
    }

    pub fn groups_with(&self, status: Status) -> impl Iterator<Item = (&Fate, &UnitGroup)> {
        self.groups.iter().filter(move |(fate, _)| fate.status == status)
    }
}
