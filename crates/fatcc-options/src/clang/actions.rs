//! What those of clang's options do that take more than a line.

use fatcc_target::Target;

use crate::parser::{Parser, additions, target, target_names};
use crate::table::WrittenOption;
use crate::{FlagRole, OptionError, PtxRule, Scope, TargetEdit};

pub(super) fn add_targets(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    // CMake takes its probe's words, "No CUDA devices found.", for an architecture.
    if arg.text().starts_with("sm_No") {
        return Err(
            arg.refused("CMake found no GPU for 'native'; name one, as in -DCMAKE_CUDA_ARCHITECTURES=90")
        );
    }
    parser.request.targets.extend(additions(arg)?);
    parser.request.has_offload_arch = true;
    parser.uses_older_spelling |= arg.name == "--cuda-gpu-arch";
    Ok(())
}

pub(super) fn remove_targets(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    for name in target_names(arg)? {
        let edit = if name == "all" { TargetEdit::Clear } else { TargetEdit::Remove(target(arg, &name)?) };
        parser.request.targets.push(edit);
    }
    Ok(())
}

pub(super) fn ptx_rule(parser: &mut Parser, arg: &WrittenOption) -> Result<(), OptionError> {
    for name in target_names(arg)? {
        let architecture = match (name != "all").then(|| target(arg, &name)).transpose()? {
            Some(Target::Sm(sm) | Target::Compute(sm)) => Some(sm),
            Some(Target::Amd(_)) => return Err(arg.invalid("an NVIDIA architecture or 'all'")),
            None => None,
        };
        parser.request.ptx_rules.push(PtxRule { architecture, include: !arg.name.starts_with("--no-") });
    }
    Ok(())
}

/// CMake writes `90-real;80` as `--cuda-gpu-arch` for both and `--no-cuda-include-ptx` for the first,
/// since clang used to embed all PTX. The others must then keep theirs, or there might be none.
pub(crate) fn settle(parser: &mut Parser) {
    let rules = &mut parser.request.ptx_rules;
    if parser.uses_older_spelling && rules.iter().any(|rule| rule.architecture.is_some() && !rule.include) {
        rules.insert(0, PtxRule { architecture: None, include: true });
    }
}

/// `-G`: full debugging on the device.
pub(crate) fn device_debug(parser: &mut Parser, scope: Scope) {
    parser.scoped(scope, |parser| parser.flag(FlagRole::Debug, ["-g"]));
    parser.request.noopt_device_debug = Some("-G");
    parser.request.offload_options.push("--cuda-noopt-device-debug".into());
}
