//! Linking relocatable device code, every target at once.

use std::collections::BTreeSet;

use fatcc_exec::File;
use fatcc_target::{Side, Target, Vendor};

use super::registration::{self, Linked};
use crate::decide::targets::{self, list};
use crate::draft::{Jobs, Report};
use crate::error::refuse;
use crate::setup::Setup;
use crate::tools::lld;
use crate::tools::nvidia::{self, Packed};
use crate::unit::{Object, PlannedImage};
use crate::{Container, Facts, Pack, PlanError, Relocatable, RelocatableImage, Step, fat_binary};

struct DeviceCode<'a> {
    /// From the sources of this command.
    compiled: Vec<&'a Object>,
    given: &'a [Relocatable],
}

impl DeviceCode<'_> {
    fn compiled_images(&self) -> impl Iterator<Item = &PlannedImage> {
        self.compiled.iter().flat_map(|object| &object.relocatable)
    }

    /// The targets of the machine code that was compiled, or is in the given objects that `counts` picks.
    fn targets(&self, counts: impl Fn(&Relocatable) -> bool) -> BTreeSet<Target> {
        let mut targets: BTreeSet<Target> = self.compiled_images().map(|(target, _)| *target).collect();
        for object in self.given.iter().filter(|object| counts(object)) {
            targets.extend(object.images.iter().map(|image| image.target));
        }
        targets.retain(|target| !matches!(target, Target::Compute(_)));
        targets
    }

    /// The objects and archives that hold it.
    fn files(&self) -> Vec<File> {
        let mut files: Vec<File> = self.compiled.iter().map(|object| object.file.clone()).collect();
        files.extend(self.given.iter().map(|object| File::Given(object.path.clone())));
        files.dedup();
        files
    }
}

/// `None` if the link has no relocatable device code.
pub(super) fn link(
    setup: Setup<'_>,
    facts: &Facts,
    objects: &[Object],
    jobs: &mut Jobs,
    report: &mut Report,
) -> Result<Option<Linked>, PlanError> {
    let compiled = objects.iter().filter(|object| !object.relocatable.is_empty()).collect();
    let code = DeviceCode { compiled, given: &facts.relocatable };
    // Only NVIDIA's code can be PTX alone.
    let vendor = code.targets(|_| true).first().map_or(Vendor::Nvidia, |target| target.vendor());
    let own_container = setup.relocatable_container(vendor).filter(|_| !code.compiled.is_empty());
    let Some(container) = own_container.or(code.given.first().map(|object| object.container)) else {
        return Ok(None);
    };
    if let Some(odd) = code.given.iter().find(|object| object.container != container) {
        refuse!(
            "'{}' holds its device code in another format than the other inputs, so they cannot be linked together; \
             compile them all with one compiler, and the same --[no-]offload-new-driver",
            odd.path.display()
        );
    }

    let targets = choose_targets(setup, facts, vendor, &code, report)?;
    if container == Container::Fatbin {
        return link_whole_objects(setup, &targets, &code, jobs, report).map(Some);
    }
    let mut images = Vec::new();
    for target in targets {
        images.push((target, link_images(setup, target, &code, jobs, report)?));
    }
    let fat_binary = fat_binary::pack(setup, vendor, &images, "linked", jobs, report)?;
    Ok(Some(if container == Container::Bundle {
        registration::for_bundles(setup, code.files(), fat_binary, jobs)
    } else {
        registration::for_entries(setup, &facts.folder, vendor, fat_binary, jobs)
    }))
}

/// Those that the user names, or else those of the loose objects, or else those of the archives.
fn choose_targets(
    setup: Setup<'_>,
    facts: &Facts,
    vendor: Vendor,
    code: &DeviceCode<'_>,
    report: &mut Report,
) -> Result<Vec<Target>, PlanError> {
    let mut targets: BTreeSet<Target> =
        targets::named(setup, facts, vendor, report)?.into_iter().map(|(target, _)| target).collect();
    targets.retain(|target| !matches!(target, Target::Compute(_)));
    if targets.is_empty() {
        targets = code.targets(|object| object.member.is_none());
    }
    if targets.is_empty() {
        targets = code.targets(|_| true);
    }
    if targets.is_empty() {
        refuse!("the inputs hold only PTX; name the GPUs to link it for, as in --offload-arch=sm_90");
    }
    let mut targets = Vec::from_iter(targets);
    targets.sort_by_key(Target::to_string);
    targets::check_ids(setup.request, targets.iter().copied(), report)?;
    let reason = "the inputs hold relocatable device code";
    report.explain("device link", list(targets.iter().copied()), reason, "--offload-arch=, -fno-gpu-rdc");
    Ok(targets)
}

/// The image of an object for a target. An archive's member may lack one, since it may not be used.
fn image_for(object: &Relocatable, target: Target) -> Result<Option<&RelocatableImage>, PlanError> {
    let found = object.images.iter().find(|image| match (image.target, target) {
        (Target::Amd(held), Target::Amd(id)) => held.covers(id),
        (held, _) => held == target,
    });
    if found.is_none() && object.member.is_none() {
        let held = list(object.images.iter().map(|image| image.target));
        refuse!(
            "'{}' has device code for {held}, but not for {target}; compile it with --offload-arch={target}, \
             or link without that target",
            object.path.display()
        );
    }
    Ok(found)
}

/// Takes the code for one target out of each object, and links it.
fn link_images(
    setup: Setup<'_>,
    target: Target,
    code: &DeviceCode<'_>,
    jobs: &mut Jobs,
    report: &mut Report,
) -> Result<File, PlanError> {
    let mut has_bitcode = setup.links_bitcode(target.vendor());
    let compiled = code.compiled_images().filter(|(held, _)| *held == target);
    let mut inputs: Vec<File> = compiled.map(|(_, file)| file.clone()).collect();
    for object in code.given {
        let Some(image) = image_for(object, target)? else { continue };
        has_bitcode |= image.bitcode;
        let extract = Pack::Extract { member: object.member, entry: image.entry.clone() };
        let stem = format!("{}-{target}", object.path.file_stem().unwrap_or_default().display());
        let extension = if image.bitcode { "bc" } else { "cubin" };
        inputs.push(jobs.pack(extract, vec![File::Given(object.path.clone())], &stem, extension));
    }
    let extension = if target.vendor() == Vendor::Amd { "out" } else { "cubin" };
    let output = jobs.scratch(&format!("linked-{target}"), extension);
    let command = match target {
        Target::Amd(id) if id.processor.is_spirv() => {
            refuse!("fatcc cannot link relocatable code for {id}; drop that target, or -fgpu-rdc")
        }
        Target::Amd(id) => lld::command(setup, id, &inputs, &output)?,
        Target::Sm(sm) | Target::Compute(sm) if has_bitcode => {
            nvidia::link_bitcode(setup, sm, &inputs, &output, report)?
        }
        Target::Sm(sm) | Target::Compute(sm) => nvidia::nvlink(setup, sm, &inputs, &output, report)?,
    };
    jobs.run(Step::DeviceLink, Some(Side::Device(target)), command);
    Ok(output)
}

/// Links objects in nvcc's format, which nvlink reads itself.
fn link_whole_objects(
    setup: Setup<'_>,
    targets: &[Target],
    code: &DeviceCode<'_>,
    jobs: &mut Jobs,
    report: &mut Report,
) -> Result<Linked, PlanError> {
    let mut inputs = code.files();
    inputs.extend(setup.cuda()?.device_runtime.clone().map(File::Given));
    let (mut images, mut modules) = (Vec::new(), None);
    for &target in targets {
        let Target::Sm(sm) = target else { continue };
        let output = jobs.scratch(&format!("linked-{sm}"), "cubin");
        let list = jobs.scratch(&format!("linked-{sm}-units"), "h");
        let command = nvidia::nvlink(setup, sm, &inputs, &output, report)?;
        jobs.run(
            Step::DeviceLink,
            Some(Side::Device(target)),
            command.output("--register-link-binaries=", &list),
        );
        images.push((target, output));
        modules = Some(list);
    }
    let source = jobs.scratch("linked-fatbin", "h");
    jobs.run(
        Step::Fatbinary,
        None,
        nvidia::fatbinary(setup, &images, Packed::LinkedSource(&source), report)?,
    );
    registration::for_modules(setup, &source, modules.as_ref(), jobs)
}
