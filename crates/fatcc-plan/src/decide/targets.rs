//! Which targets are built, and whose PTX is embedded.

use std::collections::{BTreeMap, BTreeSet};

use fatcc_options::{Dialect, Offloading, PtxRule, Request, TargetEdit};
use fatcc_target::amd::check_compatible;
use fatcc_target::{Processor, Side, Sm, Suffix, Target, TargetId, Vendor};
use fatcc_toolchain::Toolchain;

use crate::draft::Report;
use crate::error::refuse;
use crate::facts::offload_triples;
use crate::flags::{NO_DEVICE_LIBRARIES, PassFlags};
use crate::setup::Setup;
use crate::{Facts, PlanError, wants_gpus};

/// The HIP runtime looks for a bundle's entries in its first 4096 bytes.
const MAX_BUNDLE_TABLE: usize = 4096;

/// One device pass, and the images that are made from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Device {
    /// What clang compiles for; never `Target::Compute`.
    pub target: Target,
    /// What ptxas assembles its PTX for.
    pub cubins: Vec<Sm>,
    pub embeds_ptx: bool,
}

/// A target to build, with the architecture of the PTX that it comes from if that is an older one.
type Wanted = (Target, Option<Sm>);

/// The device passes of a source, in clang's order.
pub(crate) fn devices(
    setup: Setup<'_>,
    facts: &Facts,
    vendor: Vendor,
    report: &mut Report,
) -> Result<Vec<Device>, PlanError> {
    let mut wanted = named(setup, facts, vendor, report)?;
    if wanted.is_empty() {
        wanted.push((default_target(setup, vendor, report)?, None));
    }
    devices_for(setup, &wanted, report)
}

/// The targets that the command line or `FATCC_ARCHS` names.
pub(crate) fn named(
    setup: Setup<'_>,
    facts: &Facts,
    vendor: Vendor,
    report: &mut Report,
) -> Result<Vec<Wanted>, PlanError> {
    let Setup { request, toolchain } = setup;
    let mut wanted = apply(&request.targets, Some(vendor), toolchain, facts)?;
    let mut reason = "the command line names them".to_owned();
    if let Some((foreign, _)) = wanted.iter().find(|(target, _)| target.vendor() != vendor) {
        let (language, other) = (vendor.language(), foreign.vendor());
        let other_language = other.language().to_lowercase();
        refuse!(
            "{foreign} is an {other} target, and this is {language} code; drop the target, or pass '-x {other_language}'"
        );
    }
    if wanted.is_empty() {
        let defaults = apply(&request.default_targets, Some(vendor), toolchain, facts)?.into_iter();
        let removed = |target: Target| request.targets.contains(&TargetEdit::Remove(target));
        wanted = defaults.filter(|&(target, _)| target.vendor() == vendor && !removed(target)).collect();
        reason = "FATCC_ARCHS names them".into();
    }
    if wants_gpus(request) {
        reason += ", and 'native' is each distinct visible GPU";
    }
    if !wanted.is_empty() {
        report.explain(
            "targets",
            list(wanted.iter().map(|(target, _)| *target)),
            reason,
            "--offload-arch=, --no-offload-arch=",
        );
    }
    Ok(wanted)
}

/// The targets of a command that clang's driver offloads, where they may be of both vendors. If there are
/// none, that driver chooses.
pub(crate) fn for_driver(
    setup: Setup<'_>,
    facts: &Facts,
    report: &mut Report,
) -> Result<Vec<Target>, PlanError> {
    let Setup { request, toolchain } = setup;
    let languages =
        request.inputs.iter().filter_map(|input| input.language.offloading()).map(Offloading::vendor);
    let vendors: BTreeSet<Option<Vendor>> = offload_triples(request).chain(languages.map(Some)).collect();
    let vendor = vendors.first().copied().flatten().filter(|_| vendors.len() == 1);
    let mut wanted = apply(&request.targets, vendor, toolchain, facts)?;
    let mut reason = "the command line names them";
    if vendor.is_some() && request.targets.is_empty() && request.last_value("-Xopenmp-target").is_none() {
        wanted = apply(&request.default_targets, vendor, toolchain, facts)?;
        wanted.retain(|(target, _)| Some(target.vendor()) == vendor);
        reason = "FATCC_ARCHS names them";
    }
    let (mut targets, mut ids) = (Vec::new(), Vec::new());
    for &(target, _) in &wanted {
        match target {
            // `all` and FATCC_ARCHS bring PTX for the sake of CUDA.
            Target::Compute(sm)
                if wanted.contains(&(Target::Sm(sm), None))
                    && !request.targets.contains(&TargetEdit::Add(target)) =>
            {
                continue;
            }
            Target::Compute(sm) => {
                refuse!("clang's driver cannot build {target}, which is PTX alone; name only {sm}")
            }
            Target::Sm(_) => {}
            Target::Amd(id) => ids.push(id),
        }
        toolchain.check_tools(target)?;
        targets.push(target);
    }
    check_compatible(&ids).map_err(|error| PlanError(error.to_string()))?;
    if !targets.is_empty() {
        report.explain(
            "targets",
            list(targets.iter().copied()),
            reason,
            "--offload-arch=, --no-offload-arch=",
        );
    }
    Ok(targets)
}

/// Without a `vendor`, `native` is the GPUs of both.
fn apply(
    edits: &[TargetEdit],
    vendor: Option<Vendor>,
    toolchain: &Toolchain,
    facts: &Facts,
) -> Result<Vec<Wanted>, PlanError> {
    let mut wanted: Vec<Wanted> = Vec::new();
    for &edit in edits {
        let alone = |target: Target| (target, None);
        match edit {
            TargetEdit::Add(target) => wanted.push(alone(target)),
            TargetEdit::AddFrom { arch, code } => wanted.push((Target::Sm(code), Some(arch))),
            TargetEdit::Native => {
                wanted.extend(visible_gpus(facts, vendor, "--offload-arch=")?.into_iter().map(alone))
            }
            TargetEdit::All | TargetEdit::AllMajor => {
                let Some(vendor) = vendor else {
                    refuse!(
                        "'all' needs one vendor; name the targets, or add -fopenmp-targets=nvptx64 or =amdgcn"
                    )
                };
                wanted.extend(all(toolchain, vendor, edit == TargetEdit::AllMajor).into_iter().map(alone))
            }
            TargetEdit::Remove(target) => wanted.retain(|(other, _)| *other != target),
            TargetEdit::Clear => wanted.clear(),
        }
    }
    wanted.sort();
    wanted.dedup();
    Ok(wanted)
}

/// This machine's GPUs, of one vendor if that is given; never none. `flag` is how to name one instead.
pub(crate) fn visible_gpus(
    facts: &Facts,
    vendor: Option<Vendor>,
    flag: &str,
) -> Result<Vec<Target>, PlanError> {
    let mut gpus = facts.gpus.clone();
    gpus.retain(|gpu| vendor.is_none_or(|vendor| gpu.vendor() == vendor));
    if gpus.is_empty() {
        let whose = vendor.map(|vendor| format!("{vendor} ")).unwrap_or_default();
        let why = facts.gpu_trouble.clone().unwrap_or_else(|| format!("no {whose}GPU is visible"));
        let example = if vendor == Some(Vendor::Amd) { "gfx90a" } else { "sm_90" };
        refuse!("cannot build for 'native': {why}; name the GPU instead, as in {flag}{example}");
    }
    Ok(gpus)
}

fn all(toolchain: &Toolchain, vendor: Vendor, major_only: bool) -> Vec<Target> {
    let general = |target: &Target| match target {
        Target::Sm(sm) | Target::Compute(sm) => sm.suffix == Suffix::None,
        Target::Amd(id) => !id.processor.is_generic() && !id.processor.is_spirv(),
    };
    let mut targets: Vec<Target> = toolchain.targets(vendor).into_iter().filter(general).collect();
    if major_only {
        targets.dedup_by(|later, first| match (later, first) {
            (Target::Sm(later), Target::Sm(first)) => later.number / 10 == first.number / 10,
            _ => false,
        });
    }
    if let Some(&Target::Sm(newest)) = targets.last() {
        targets.push(Target::Compute(newest));
    }
    targets
}

fn default_target(setup: Setup<'_>, vendor: Vendor, report: &mut Report) -> Result<Target, PlanError> {
    let Setup { request, toolchain } = setup;
    let (target, reason) = match vendor {
        Vendor::Amd => (
            Processor::named("gfx906").map(|processor| Target::Amd(TargetId::any(processor))),
            "it is clang's default",
        ),
        Vendor::Nvidia => {
            let oldest = if request.dialect == Dialect::Nvcc || toolchain.cuda.is_none() { 52 } else { 0 };
            let fits = |target: &Target| matches!(target, Target::Sm(sm) if sm.number >= oldest);
            (toolchain.targets(vendor).into_iter().find(fits), "it is the oldest that the toolkit supports")
        }
    };
    let Some(target) = target else {
        refuse!("this toolchain builds no {vendor} target; see 'fatcc doctor'")
    };
    if request.dialect != Dialect::Nvcc {
        report.note(&format!(
            "no target named, so building for {target}; choose with --offload-arch= or FATCC_ARCHS"
        ));
    }
    report.explain(
        "targets",
        target.to_string(),
        format!("none is named, and {reason}"),
        "--offload-arch=, FATCC_ARCHS",
    );
    Ok(target)
}

pub(crate) fn devices_for(
    setup: Setup<'_>,
    wanted: &[Wanted],
    report: &mut Report,
) -> Result<Vec<Device>, PlanError> {
    let Setup { request, toolchain } = setup;
    check_ids(request, wanted.iter().map(|(target, _)| *target), report)?;
    // clang sorts targets by name, so sm_100 comes before sm_80.
    let mut devices: BTreeMap<String, Device> = BTreeMap::new();
    for &(image, from) in wanted {
        let target = match image {
            Target::Sm(sm) | Target::Compute(sm) => Target::Sm(from.unwrap_or(sm)),
            amd => amd,
        };
        check(setup, target)?;
        let device = devices.entry(target.to_string()).or_insert(Device {
            target,
            cubins: Vec::new(),
            embeds_ptx: false,
        });
        match image {
            Target::Sm(sm) => {
                toolchain.check_assembler(sm)?;
                device.cubins.push(sm);
            }
            Target::Compute(_) => device.embeds_ptx = true,
            Target::Amd(_) => {}
        }
    }
    let mut devices: Vec<Device> = devices.into_values().collect();
    choose_ptx(&request.ptx_rules, &mut devices, report);
    Ok(devices)
}

/// Checks that the toolchain builds a target, with the device libraries if its pass uses them.
pub(crate) fn check(setup: Setup<'_>, target: Target) -> Result<(), PlanError> {
    let is_bare = PassFlags::of(setup.request, Side::Device(target)).has(NO_DEVICE_LIBRARIES);
    Ok(if is_bare { setup.toolchain.check_tools(target) } else { setup.toolchain.check(target) }?)
}

/// A name that the tables lack is a slip unless clang knows it, even where no code is built for it.
pub(crate) fn check_unlisted(setup: Setup<'_>) -> Result<(), PlanError> {
    let named = setup.request.targets.iter().filter_map(|edit| match *edit {
        TargetEdit::Add(target) | TargetEdit::Remove(target) => Some(target),
        _ => None,
    });
    let mut unlisted = named.filter(|target| target.to_string().parse::<Target>().is_err());
    Ok(unlisted.try_for_each(|target| setup.toolchain.check_tools(target))?)
}

pub(crate) fn check_ids(
    request: &Request,
    targets: impl Iterator<Item = Target>,
    report: &mut Report,
) -> Result<(), PlanError> {
    let ids: Vec<TargetId> =
        targets.filter_map(|target| if let Target::Amd(id) = target { Some(id) } else { None }).collect();
    check_compatible(&ids).map_err(|error| PlanError(error.to_string()))?;
    let entry_size = |id: &TargetId| 24 + "hipv4-amdgcn-amd-amdhsa--".len() + id.to_string().len();
    if 96 + ids.iter().map(entry_size).sum::<usize>() > MAX_BUNDLE_TABLE && !request.compress {
        refuse!(
            "the HIP runtime cannot find {} targets in one fat binary; use generic targets, or --offload-compress",
            ids.len()
        );
    }
    if !ids.is_empty() {
        let choice = format!("a code object each for {}", list(ids.iter().copied().map(Target::Amd)));
        report.explain(
            "target IDs",
            choice,
            "each ID in canonical form; a feature that is not named may be on or off",
            "--offload-arch=gfx90a:xnack+",
        );
    }
    Ok(())
}

fn choose_ptx(rules: &[PtxRule], devices: &mut [Device], report: &mut Report) {
    let architecture = |device: &Device| if let Target::Sm(sm) = device.target { Some(sm) } else { None };
    if devices.iter().all(|device| architecture(device).is_none()) {
        return;
    }
    let newest = devices.iter().filter_map(architecture).filter(|sm| sm.suffix == Suffix::None).max();
    for device in devices.iter_mut() {
        let sm = architecture(device);
        let rule = rules.iter().rev().find(|rule| rule.architecture.is_none() || rule.architecture == sm);
        device.embeds_ptx |= rule.map_or(sm == newest, |rule| rule.include);
    }
    let embedded: Vec<Target> = devices
        .iter()
        .filter(|device| device.embeds_ptx)
        .filter_map(architecture)
        .map(Target::Compute)
        .collect();
    let reason = match (rules.is_empty(), newest) {
        (false, _) => "the command line says so",
        (true, Some(_)) => "later GPUs can compile the PTX of the newest target without a suffix",
        (true, None) => "every target has a suffix, so no later GPU could use its PTX",
    };
    let choice = if embedded.is_empty() { "none".into() } else { list(embedded) };
    report.explain(
        "embedded PTX",
        choice,
        reason,
        "--cuda-include-ptx=, --no-cuda-include-ptx=, --offload-arch=compute_90",
    );
}

pub(crate) fn list(targets: impl IntoIterator<Item = Target>) -> String {
    targets.into_iter().map(|target| target.to_string()).collect::<Vec<_>>().join(", ")
}
