//! Which images a trim keeps.

use std::collections::HashSet;

use fatcc_container::{Image, ImageKind, Unit};
use fatcc_target::select::{Code, Gpu, Runtime};

use super::TrimArgs;
use crate::error::{About, InspectError, InspectResult};
use crate::judge::{LoadVerdict, is_for, judge, link_time_choice, reasons, rebuild_advice};
use crate::text::unit_label;

/// Whether an image is compiled when it is loaded.
fn is_portable(image: &Image) -> bool {
    matches!(image.kind, ImageKind::Ptx | ImageKind::Spirv)
}

/// What is not understood may be needed.
fn is_unknown(image: &Image) -> bool {
    image.vendor.is_none() || (image.kind == ImageKind::Other && image.code() == Code::Other)
}

pub fn keep<'a>(units: &[Unit<'a>], arguments: &TrimArgs) -> InspectResult<Vec<Unit<'a>>> {
    let mut loaded = HashSet::new();
    for &gpu in &arguments.gpus {
        loaded.extend(loaded_by(gpu, units, arguments)?);
    }
    let mut kept = units.to_vec();
    for (index, unit) in kept.iter_mut().enumerate() {
        if let Some(vendor) = unit.images.iter().find_map(|image| image.vendor)
            && !arguments.gpus.iter().any(|&gpu| is_for(unit, gpu))
        {
            let label = unit_label(index, unit);
            let cause = format!(
                "unit {label} would lose all its code, which is for {vendor} GPUs; name one with --gpu"
            );
            return Err(InspectError::about(&arguments.file, cause));
        }
        if unit.images.iter().any(Image::may_refer_to_others) {
            continue;
        }
        let smallest =
            unit.images.iter().min_by_key(|image| (is_portable(image), image.stored_size)).cloned();
        let mut positions = 0..;
        unit.images.retain(|image| {
            let is_loaded = positions.next().is_some_and(|position| loaded.contains(&(index, position)));
            match is_portable(image) {
                true => arguments.keep_ptx || (is_loaded && !arguments.drop_ptx),
                false => is_loaded || is_unknown(image),
            }
        });
        // No GPU needs this unit, but the runtime is still given it, and may not take an empty one.
        if unit.images.is_empty() {
            unit.images.extend(smallest);
        }
    }
    Ok(kept)
}

/// The positions of the unit and the image for all that a GPU may load, in any of its modes.
fn loaded_by(gpu: Gpu, units: &[Unit], arguments: &TrimArgs) -> InspectResult<Vec<(usize, usize)>> {
    // The variables of this process say nothing about those of the one that will load the file.
    let modes = gpu.modes().into_iter().map(|mode| judge(units, mode, &Runtime::default()));
    let modes = modes.collect::<fatcc_container::FormatResult<Vec<_>>>().about(&arguments.file)?;
    let mut loaded = Vec::new();
    for (index, unit) in units.iter().enumerate() {
        let verdicts = || modes.iter().map(|verdicts| &verdicts[index]);
        let obstacle = |verdict: &LoadVerdict| match verdict {
            LoadVerdict::Fails(refusal) if !arguments.allow_missing => {
                let advice =
                    format!("{}, or accept it with --allow-missing", rebuild_advice(refusal.rebuild_for));
                Some([reasons(unit, refusal), vec![advice]].concat())
            }
            LoadVerdict::Loads(choice) if arguments.drop_ptx && is_portable(&unit.images[choice.index]) => {
                Some(vec![format!("it needs {}; leave out --drop-ptx", unit.images[choice.index].name)])
            }
            _ => None,
        };
        if let Some(mut obstacles) = verdicts().map(obstacle).collect::<Option<Vec<_>>>() {
            let cause = format!("unit {} would have no code for {gpu}", unit_label(index, unit));
            return Err(InspectError::about(&arguments.file, cause).with_details(obstacles.swap_remove(0)));
        }
        let choices = verdicts().filter_map(|verdict| match verdict {
            LoadVerdict::Loads(choice) | LoadVerdict::Unused(Some(choice)) => Some(choice.clone()),
            _ => None,
        });
        for choice in choices.chain(link_time_choice(unit, gpu)) {
            loaded.extend(choice.rivals.into_iter().chain([choice.index]).map(|position| (index, position)));
        }
    }
    Ok(loaded)
}
