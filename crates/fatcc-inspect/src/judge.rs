//! What becomes of each unit of a file on one GPU.
//!
//! [`select`] judges one unit alone. This adds what only the whole file shows: the units that nvcc's
//! device link leaves behind stand in for one another, and some hold nothing that could be missed.

use fatcc_container::{FormatResult, Image, ImageKind, Unit, UnitRole};
use fatcc_target::Target;
use fatcc_target::select::{Choice, Code, Gpu, Refusal, Runtime, select};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoadVerdict {
    Loads(Choice),
    /// A device link with no image for this GPU. The driver links its inputs again.
    Relinks,
    /// An input of a device link that this GPU does not need, with the image that it would use.
    Unused(Option<Choice>),
    /// It has no image for this GPU, but neither has it kernels or variables.
    Empty,
    OtherVendor,
    /// No image fits of those whose kind is known, but it has others.
    Unknown,
    Fails(Refusal),
}

pub fn judge(units: &[Unit], gpu: Gpu, runtime: &Runtime) -> FormatResult<Vec<LoadVerdict>> {
    let mut verdicts =
        units.iter().map(|unit| judge_alone(unit, gpu, runtime)).collect::<FormatResult<Vec<_>>>()?;
    let failures = |roles: &[UnitRole]| -> Vec<bool> {
        let judged = units.iter().zip(&verdicts).filter(|(unit, _)| roles.contains(&unit.role));
        judged.map(|(_, verdict)| matches!(verdict, LoadVerdict::Fails(_))).collect()
    };
    // Which inputs belong to which link is settled only at run time, so all of them must serve.
    let inputs = failures(&[UnitRole::LinkInput, UnitRole::Reserve]);
    let relinks =
        failures(&[UnitRole::DeviceLink]).contains(&true) && !inputs.is_empty() && !inputs.contains(&true);
    for (unit, verdict) in units.iter().zip(&mut verdicts) {
        match (unit.role, &*verdict) {
            (UnitRole::DeviceLink, LoadVerdict::Fails(_)) if relinks => *verdict = LoadVerdict::Relinks,
            (UnitRole::Reserve, LoadVerdict::Loads(choice)) if !relinks => {
                *verdict = LoadVerdict::Unused(Some(choice.clone()))
            }
            (UnitRole::Reserve, LoadVerdict::Fails(_)) => *verdict = LoadVerdict::Unused(None),
            _ => {}
        }
    }
    Ok(verdicts)
}

fn judge_alone(unit: &Unit, gpu: Gpu, runtime: &Runtime) -> FormatResult<LoadVerdict> {
    if !is_for(unit, gpu) {
        return Ok(LoadVerdict::OtherVendor);
    }
    let codes: Vec<Code> = unit.images.iter().map(Image::code).collect();
    let linked_later = || link_time_choice(unit, gpu).filter(|_| unit.role == UnitRole::LinkInput);
    Ok(match select(&codes, gpu, runtime).or_else(|refusal| linked_later().ok_or(refusal)) {
        Ok(choice) => LoadVerdict::Loads(choice),
        Err(_) if unit.images.iter().any(Image::is_of_unknown_kind) => LoadVerdict::Unknown,
        Err(_) if unit.is_empty()? => LoadVerdict::Empty,
        Err(refusal) => LoadVerdict::Fails(refusal),
    })
}

pub fn is_for(unit: &Unit, gpu: Gpu) -> bool {
    unit.images.iter().any(|image| image.vendor == Some(gpu.vendor()))
}

/// The LTO IR that a device link for this GPU would take. It fits the GPUs that PTX would fit.
pub fn link_time_choice(unit: &Unit, gpu: Gpu) -> Option<Choice> {
    let code = |image: &Image| match (image.kind, image.target) {
        (ImageKind::LtoIr, Some(Target::Compute(sm))) => Code::Ptx { sm, isa: None },
        _ => Code::Other,
    };
    select(&unit.images.iter().map(code).collect::<Vec<_>>(), gpu, &Runtime::default()).ok()
}

/// What is wrong with a unit's images: a line for each reason, with the targets that share it.
pub fn reasons(unit: &Unit, refusal: &Refusal) -> Vec<String> {
    let mut groups: Vec<(_, Vec<&str>)> = Vec::new();
    for (image, mismatch) in unit.images.iter().zip(&refusal.mismatches) {
        match groups.iter_mut().find(|(reason, _)| *reason == mismatch) {
            Some((_, targets)) => targets.push(&image.name),
            None => groups.push((mismatch, vec![&image.name])),
        }
    }
    groups.into_iter().map(|(reason, targets)| format!("{}: {reason}", targets.join(", "))).collect()
}

pub fn rebuild_advice(target: Target) -> String {
    let (Target::Sm(sm) | Target::Compute(sm)) = target else {
        return format!("rebuild with --offload-arch={target}");
    };
    format!(
        "rebuild with --offload-arch={target} (nvcc: -gencode arch={},code={target})",
        Target::Compute(sm)
    )
}
