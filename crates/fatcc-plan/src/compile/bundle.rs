//! Putting the passes of a unit into one file.

use fatcc_exec::File;
use fatcc_target::{Side, Target};

use super::pass::GpuUnit;
use crate::decide::compression;
use crate::draft::Draft;
use crate::error::refuse;
use crate::names::{device_triple, extension, offload_kind};
use crate::unit::PlannedImage;
use crate::{BundleLayout, Container, Form, Pack, PlanError, fat_binary};

/// The file that the unit's host object embeds.
pub(super) fn for_embedding(
    unit: &GpuUnit<'_>,
    images: &[PlannedImage],
    draft: &mut Draft,
) -> Result<File, PlanError> {
    let (setup, vendor) = (unit.setup, unit.passes.vendor);
    if setup.relocatable_container(vendor) != Some(Container::Offloading) {
        let file = fat_binary::pack(setup, vendor, images, &unit.name, &mut draft.jobs, &mut draft.report)?;
        draft.outputs.keep(&file, unit.names.kept_fat_binary(unit.passes.kind));
        return Ok(file);
    }
    let (targets, files): (Vec<Target>, Vec<File>) =
        images.iter().filter(|(target, _)| !matches!(target, Target::Compute(_))).cloned().unzip();
    let Some(&first) = targets.first() else {
        refuse!(
            "relocatable device code cannot be PTX alone; name a real target such as sm_90, or drop -fgpu-rdc"
        );
    };
    let (triple, targets) =
        (device_triple(first).to_owned(), targets.iter().map(Target::to_string).collect());
    Ok(draft.jobs.pack(Pack::Offloading { triple, targets }, files, &unit.name, "offload"))
}

/// A bundle of several passes at the same stage.
pub(super) fn of_stage(unit: &GpuUnit<'_>, form: Form, parts: Vec<(Side, File)>, draft: &mut Draft) -> File {
    let layout = match form {
        Form::Source | Form::Preprocessed => BundleLayout::Text("//".into()),
        Form::Ir => BundleLayout::Text(";".into()),
        Form::Assembly => BundleLayout::Text("#".into()),
        Form::Object if unit.passes.host.is_some() => BundleLayout::Object,
        Form::Bitcode | Form::Object | Form::Loadable => BundleLayout::Binary(1),
    };
    let compression = match layout {
        BundleLayout::Binary(_) => compression::choose(unit.setup, &mut draft.report),
        BundleLayout::Text(_) | BundleLayout::Object => None,
    };
    let host = unit.setup.host_triple();
    let id = |side| match side {
        Side::Host if host.matches('-').count() < 3 => format!("host-{host}--"),
        Side::Host => format!("host-{host}-"),
        Side::Device(target) => format!("{}-{}--{target}", offload_kind(target), device_triple(target)),
    };
    let (ids, files) = parts.into_iter().map(|(side, file)| (id(side), file)).unzip();
    let stem = format!("{}-bundle", unit.name);
    draft.jobs.pack(
        Pack::Bundle { ids, layout, compression },
        files,
        &stem,
        extension(form, unit.passes.kind),
    )
}

pub(super) fn parts(images: &[PlannedImage]) -> Vec<(Side, File)> {
    images.iter().map(|(target, file)| (Side::Device(*target), file.clone())).collect()
}
