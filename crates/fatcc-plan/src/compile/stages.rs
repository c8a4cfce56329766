//! What each stage writes for a CUDA or HIP unit: one file or many.

use fatcc_options::{Request, Sides};
use fatcc_target::{Side, Target, Vendor};

use super::deliver::Products;
use super::pass::GpuUnit;
use super::{bundle, device, host};
use crate::draft::{Draft, Jobs, Report};
use crate::error::refuse;
use crate::names::extension;
use crate::tools::clang::stage_flags;
use crate::unit::{Part, Passes};
use crate::{Form, PlanError, fat_binary};

pub(super) fn build(
    unit: &GpuUnit<'_>,
    goal: Option<Form>,
    draft: &mut Draft,
) -> Result<Products, PlanError> {
    let Some(goal) = goal else {
        check_passes(unit, &mut draft.jobs)?;
        return Ok(Products::default());
    };
    if unit.setup.request.save_temps.is_some() {
        keep_early_stages(unit, goal, draft)?;
    }
    match (&unit.passes.host, goal) {
        (Some(host), _) if unit.passes.devices.is_empty() => {
            let name = unit.names.whole(extension(goal, unit.passes.kind));
            let file = host::code(unit, host, goal, None, unit.names.destination(&name), &mut draft.jobs)?;
            Ok(Products::one(name, file))
        }
        (Some(host), Form::Object) => whole_object(unit, host, draft),
        (None, Form::Object) => device_objects(unit, draft),
        _ => early_stage(unit, goal, draft),
    }
}

fn check_passes(unit: &GpuUnit<'_>, jobs: &mut Jobs) -> Result<(), PlanError> {
    let parts = unit.passes.devices.iter().map(|(_, part)| part).chain(&unit.passes.host);
    for part in parts.filter(|part| part.is_source()) {
        unit.add_pass(part, unit.clang(part)?.words(stage_flags(None)), None, jobs);
    }
    Ok(())
}

fn whole_object(unit: &GpuUnit<'_>, host: &Part, draft: &mut Draft) -> Result<Products, PlanError> {
    let GpuUnit { setup, names, .. } = *unit;
    let (images, name) = (device::images(unit, draft)?, names.whole("o"));
    if setup.bundles_objects(unit.passes.vendor) && setup.request.bundle == Some(false) && !setup.links() {
        let mut files = vec![(name, host::code_without_devices(unit, host, Form::Object, &mut draft.jobs)?)];
        files.extend(
            images.into_iter().map(|(target, file)| (names.of_pass(Side::Device(target), "bc"), file)),
        );
        return Ok(Products::several(files));
    }
    let object = host::fat_object(unit, host, &images, names.destination(&name), draft)?;
    if setup.links() {
        unit.keep(Side::Host, Form::Object, &object, &mut draft.outputs);
    }
    explain(
        "one object that holds the code for every target",
        "a linker takes nothing else",
        &mut draft.report,
    );
    let relocatable = if setup.request.relocatable { images } else { Vec::new() };
    Ok(Products { files: vec![(name, object)], relocatable })
}

/// Device code alone, as far as it goes without the host.
fn device_objects(unit: &GpuUnit<'_>, draft: &mut Draft) -> Result<Products, PlanError> {
    let (GpuUnit { setup, names, .. }, vendor) = (unit, unit.passes.vendor);
    if setup.links() {
        refuse!(
            "'{}' holds only device code, so it cannot be linked into a program; add the host's file, or -c",
            names.source.display()
        );
    }
    let (form, images) = (device::image_form(unit), device::images(unit, draft)?);
    if wants_one_file(setup.request, vendor == Vendor::Amd && form == Form::Loadable, &mut draft.report) {
        return Ok(if form == Form::Loadable {
            let file =
                fat_binary::pack(*setup, vendor, &images, &unit.name, &mut draft.jobs, &mut draft.report)?;
            Products::one(names.fat_binary(unit.passes.kind), file)
        } else {
            Products::one(
                names.bundle(unit.passes.kind, form),
                bundle::of_stage(unit, form, bundle::parts(&images), draft),
            )
        });
    }
    let has_cubins = |target| {
        unit.passes.devices.iter().any(|(device, _)| device.target == target && !device.cubins.is_empty())
    };
    let mut files = Vec::new();
    for (target, file) in images {
        let name = match target {
            // PTX is a file of its own only where it is all that was asked for.
            Target::Compute(sm) if has_cubins(Target::Sm(sm)) => continue,
            Target::Compute(sm) => names.of_pass(Side::Device(Target::Sm(sm)), "s"),
            _ => names.of_pass(Side::Device(target), extension(form, unit.passes.kind)),
        };
        files.push((name, file));
    }
    Ok(Products::several(files))
}

/// Preprocessed source, IR or assembly.
fn early_stage(unit: &GpuUnit<'_>, goal: Form, draft: &mut Draft) -> Result<Products, PlanError> {
    let GpuUnit { setup, names, passes: &Passes { vendor, ref host, ref devices, .. }, .. } = *unit;
    let name = names.whole(extension(goal, unit.passes.kind));
    if let Some(host) = host
        && host.is_source()
        && vendor == Vendor::Nvidia
        && goal != Form::Preprocessed
        && setup.request.bundle.is_none()
    {
        explain(
            "the host's file, with the fat binary in it",
            "it is clang's default for CUDA",
            &mut draft.report,
        );
        let images = device::images(unit, draft)?;
        let fat_binary = bundle::for_embedding(unit, &images, draft)?;
        let file =
            host::code(unit, host, goal, Some(&fat_binary), names.destination(&name), &mut draft.jobs)?;
        return Ok(Products::one(name, file));
    }

    let device_goal = if goal == Form::Assembly && setup.links_bitcode(vendor) { Form::Ir } else { goal };
    let mut parts = Vec::new();
    for (device, part) in devices {
        parts.push((part.side, device::code(unit, device.target, part, device_goal, draft)?));
    }
    if let Some(host) = host {
        parts.push((Side::Host, host::code_without_devices(unit, host, goal, &mut draft.jobs)?));
    }
    if wants_one_file(setup.request, host.is_some(), &mut draft.report) {
        let (name, form) = if host.is_some() {
            (name, goal)
        } else {
            (names.bundle(unit.passes.kind, device_goal), device_goal)
        };
        return Ok(Products::one(name, bundle::of_stage(unit, form, parts, draft)));
    }
    let name_of = |side| match side {
        Side::Host => name.clone(),
        Side::Device(_) => names.of_pass(side, extension(device_goal, unit.passes.kind)),
    };
    Ok(Products::several(parts.into_iter().map(|(side, file)| (name_of(side), file)).collect()))
}

/// For `-save-temps`: the stages that the real compile passes through without writing them. They are
/// made beside it, so that keeping them cannot change the code.
fn keep_early_stages(unit: &GpuUnit<'_>, goal: Form, draft: &mut Draft) -> Result<(), PlanError> {
    let Passes { vendor, host, devices, .. } = unit.passes;
    // The real compile writes PTX, and bitcode that is linked never becomes assembly.
    let keeps_device_assembly = *vendor == Vendor::Amd && !unit.setup.links_bitcode(*vendor);
    for form in [Form::Preprocessed, Form::Bitcode, Form::Assembly].into_iter().filter(|&form| form < goal) {
        for (device, part) in devices {
            if part.form < form && (form != Form::Assembly || keeps_device_assembly) {
                device::code(unit, device.target, part, form, draft)?;
            }
        }
        if let Some(host) = host.as_ref().filter(|host| host.form < form) {
            let file = host::code_without_devices(unit, host, form, &mut draft.jobs)?;
            unit.keep(Side::Host, form, &file, &mut draft.outputs);
        }
    }
    Ok(())
}

fn wants_one_file(request: &Request, by_default: bool, report: &mut Report) -> bool {
    let one_file = request.bundle.unwrap_or(by_default);
    let reason = match (request.bundle, request.sides) {
        (Some(_), _) => "the command line says so",
        (None, Sides::Both) => "build tools and caches expect one output from a whole compile",
        (None, _) => "it is clang's default for device code at this stage",
    };
    explain(if one_file { "one file that holds every pass" } else { "a file for each pass" }, reason, report);
    one_file
}

fn explain(choice: &str, reason: &str, report: &mut Report) {
    report.explain(
        "outputs",
        choice,
        reason,
        "--gpu-bundle-output, --no-gpu-bundle-output, --offload-device-only",
    );
}
