//! `-arch`, `-code` and `-gencode`.

use fatcc_target::{Sm, Suffix, Target};

use crate::parser::target;
use crate::table::WrittenOption;
use crate::{OptionError, TargetEdit};

/// The targets of `-arch` and `-code`. `embeds` is whether the output is a fat binary, or holds one.
pub(super) fn arch_and_codes(
    arch: Option<&WrittenOption>,
    codes: &[WrittenOption],
    embeds: bool,
) -> Result<Vec<TargetEdit>, OptionError> {
    let Some(arch) = arch else {
        return codes
            .first()
            .map_or(Ok(Vec::new()), |code| Err(code.refused("it needs '-arch=compute_XX' as well")));
    };
    if !codes.is_empty() {
        let names: Vec<String> = codes.iter().map(WrittenOption::text).collect();
        return images(arch, &arch.text(), &names.join(","));
    }
    Ok(match arch.text().as_str() {
        "native" => vec![TargetEdit::Native],
        "all" => vec![TargetEdit::All],
        "all-major" => vec![TargetEdit::AllMajor],
        name => match target(arch, name)? {
            Target::Sm(sm) => {
                // Later GPUs cannot use the PTX of sm_90a, so nvcc adds that of sm_90.
                let portable = Sm { suffix: Suffix::None, ..sm };
                let portable = (embeds && portable != sm).then_some(Target::Compute(portable));
                [Target::Sm(sm), Target::Compute(sm)]
                    .into_iter()
                    .chain(portable)
                    .map(TargetEdit::Add)
                    .collect()
            }
            other => vec![TargetEdit::Add(other)],
        },
    })
}

/// The targets of `-gencode arch=compute_80,code=[sm_80,compute_80]`.
pub(super) fn gencode(arg: &WrittenOption) -> Result<Vec<TargetEdit>, OptionError> {
    let text = arg.text().replace(['[', ']', '"', '\'', '\\'], "");
    let forward = text.strip_prefix("arch=").and_then(|rest| rest.split_once(",code="));
    let backward = text
        .strip_prefix("code=")
        .and_then(|rest| rest.split_once(",arch="))
        .map(|(code, arch)| (arch, code));
    let (arch, codes) = forward.or(backward).ok_or_else(|| arg.invalid("'arch=compute_XX,code=sm_XX'"))?;
    images(arg, arch, codes)
}

fn images(arg: &WrittenOption, arch: &str, codes: &str) -> Result<Vec<TargetEdit>, OptionError> {
    let (Target::Compute(arch) | Target::Sm(arch)) = target(arg, arch)? else {
        return Err(arg.invalid("an NVIDIA architecture"));
    };
    let image = |name: &str| {
        // Code for link-time optimisation is built as ordinary machine code.
        match target(arg, &name.replace("lto_", "sm_"))? {
            code @ (Target::Sm(sm) | Target::Compute(sm)) if sm == arch => Ok(TargetEdit::Add(code)),
            Target::Sm(code) if code.number >= arch.number => Ok(TargetEdit::AddFrom { arch, code }),
            _ => Err(arg.invalid(compatible_with(arch))),
        }
    };
    codes.split(',').map(image).collect()
}

fn compatible_with(arch: Sm) -> String {
    format!("code for {}, or for {arch} or later", Target::Compute(arch))
}
