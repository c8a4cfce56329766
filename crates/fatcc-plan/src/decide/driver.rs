//! What clang's own driver is told where fatcc does not take a command apart: for OpenMP's offloading and its kin,
//! and for sources that have no device passes.

use std::ffi::OsString;

use fatcc_options::{Request, SaveTemps, Scope, joined};

use crate::decide::targets;
use crate::draft::Report;
use crate::error::refuse;
use crate::setup::Setup;
use crate::{Facts, PlanError};

/// The targets, toolkits and options of a command that the driver offloads, because of the flag `cause`.
pub(crate) fn offload_flags(
    setup: Setup<'_>,
    facts: &Facts,
    cause: &str,
    report: &mut Report,
) -> Result<Vec<OsString>, PlanError> {
    let Setup { request, toolchain } = setup;
    let is_for_one_target = |(scope, _): &(Scope, OsString)| matches!(scope, Scope::Target(_));
    for (is_given, what) in [
        (request.nvcc_source, "nvcc's flags"),
        (request.jit_matches_ptxas, "--jit-matches-ptxas"),
        (request.tool_args.ptxas.iter().any(is_for_one_target), "-Xcuda-ptxas for one target"),
    ] {
        if is_given {
            refuse!(
                "with '{cause}', clang's own driver builds the device code, and it cannot take {what}; drop one of the two"
            );
        }
    }
    report.explain(
        "offloading",
        "by clang's own driver",
        format!("'{cause}' asks for a kind that only it has"),
        "dropping that flag",
    );

    let mut flags: Vec<OsString> = targets::for_driver(setup, facts, report)?
        .iter()
        .map(|target| format!("--offload-arch={target}").into())
        .collect();
    // What fatcc finds incomplete for CUDA or HIP may do for OpenMP.
    let (cuda, rocm, paths) = (toolchain.cuda.as_ref(), toolchain.rocm.as_ref(), &request.paths);
    for (flag, path) in [
        ("--cuda-path=", cuda.map(|cuda| &cuda.for_clang).or(paths.cuda.as_ref())),
        ("--ptxas-path=", paths.ptxas.as_ref()),
        ("--rocm-path=", rocm.map(|rocm| &rocm.root).or(paths.rocm.as_ref())),
        ("--hip-path=", paths.hip.as_ref()),
        (
            "--rocm-device-lib-path=",
            rocm.and_then(|rocm| rocm.device_libraries.as_ref()).or(paths.device_libraries.as_ref()),
        ),
    ] {
        flags.extend(path.map(|path| joined(flag, path)));
    }
    flags.extend(request.offload_options.iter().cloned().chain(ptxas_words(request)));
    flags.extend(request.nvcc_abi.then(|| "--cuda-emit-nvcc-abi".into()));
    flags.extend(save_temps(request).map(Into::into));
    Ok(flags)
}

/// The options that fatcc has taken and does not act on for a source without device passes.
pub(crate) fn unused_options(request: &Request) -> Vec<OsString> {
    let are_used =
        request.nvcc_source || request.inputs.iter().any(|input| input.language.offloading().is_some());
    let options = request.offload_options.iter().filter(|_| !are_used).cloned();
    options.chain(save_temps(request).map(Into::into)).collect()
}

/// The flag that has the driver keep its temporary files, which it then names by itself.
pub(crate) fn save_temps(request: &Request) -> Option<&'static str> {
    match request.save_temps.as_ref().filter(|_| !request.nvcc_source)? {
        SaveTemps::In(_) => Some("-save-temps"),
        SaveTemps::BesideOutput => Some("-save-temps=obj"),
    }
}

pub(crate) fn ptxas_words(request: &Request) -> impl Iterator<Item = OsString> {
    request.tool_args.ptxas.iter().flat_map(|(_, word)| ["-Xcuda-ptxas".into(), word.clone()])
}
