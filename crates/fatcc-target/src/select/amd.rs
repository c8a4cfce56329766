//! The HIP runtime's choice.

use super::{Caveat, Choice, Code, Mismatch, Refusal, Route, Runtime};
use crate::amd::Feature;
use crate::{Target, TargetId};

/// The processors on which a process can turn xnack on for itself.
const XNACK_PER_PROCESS: [&str; 3] = ["gfx90a", "gfx942", "gfx950"];

pub(super) fn select(images: &[Code], gpu: TargetId, runtime: &Runtime) -> Result<Choice, Refusal> {
    let mut device = gpu;
    // The features that matter here. A new image must name them too, or it could not join the others.
    let mut named = TargetId::any(gpu.processor);
    let mut caveats = Vec::new();
    for &feature in gpu.processor.features {
        let (requested, usual) = match feature {
            Feature::SramEcc => (runtime.sramecc, true),
            Feature::Xnack => (runtime.xnack, false),
        };
        let on = gpu.get(feature).or(requested).unwrap_or(usual);
        device = device.with(feature, Some(on));
        let names_it = |code: &Code| matches!(*code, Code::Amd(id) if route(id, gpu).is_some() && id.get(feature).is_some());
        if images.iter().any(names_it) {
            named = named.with(feature, Some(on));
            let may_ignore = feature == Feature::Xnack && !XNACK_PER_PROCESS.contains(&gpu.processor.name);
            match (gpu.get(feature), requested) {
                (None, None) => caveats.push(Caveat::Assumed { feature, on }),
                (None, Some(true)) if may_ignore => caveats.push(Caveat::XnackRequest),
                _ => {}
            }
        }
    }

    let verdicts = || images.iter().map(|&code| judge(code, device, runtime));
    let candidates = || verdicts().zip(0..).filter_map(|(verdict, index)| Some((verdict.ok()?, index)));
    let Some((route, index)) = candidates().min() else {
        let spirv = || "amdgcnspirv".parse().ok().filter(|_| runtime.force_spirv);
        let rebuild_for = Target::Amd(spirv().unwrap_or(named));
        return Err(Refusal {
            mismatches: verdicts().filter_map(Result::err).collect(),
            rebuild_for,
            caveats,
        });
    };
    let mut rivals = Vec::new();
    if route != Route::Native {
        caveats.push(Caveat::RecentRocm);
    }
    if route == Route::Generic && gpu.processor.name == "gfx906" {
        caveats.push(Caveat::GenericSramEcc);
        rivals.extend(candidates().find(|&(route, _)| route == Route::Jit).map(|(_, index)| index));
    }
    Ok(Choice { index, route, rivals, caveats })
}

/// How code would run on a processor, features aside.
fn route(code: TargetId, gpu: TargetId) -> Option<Route> {
    if code.processor == gpu.processor {
        Some(Route::Native)
    } else if gpu.processor.generic == Some(code.processor.name) {
        Some(Route::Generic)
    } else {
        code.processor.is_spirv().then_some(Route::Jit)
    }
}

fn judge(code: Code, device: TargetId, runtime: &Runtime) -> Result<Route, Mismatch> {
    let Code::Amd(id) = code else { return Err(Mismatch::Foreign) };
    let route = route(id, device).ok_or(Mismatch::OtherProcessor)?;
    for feature in Feature::ALL {
        if let Some(needs) = id.get(feature).filter(|&needs| device.get(feature) != Some(needs)) {
            return Err(Mismatch::Mode { feature, needs });
        }
    }
    if runtime.force_spirv && route != Route::Jit {
        return Err(Mismatch::Variable("HIP_FORCE_SPIRV_CODEOBJECT"));
    }
    Ok(route)
}
