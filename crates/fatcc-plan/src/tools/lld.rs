//! lld, which links objects and bitcode into one of AMD's code objects.

use std::ffi::OsString;

use fatcc_exec::{Command, File};
use fatcc_options::joined;
use fatcc_target::{Side, Target, TargetId};
use fatcc_toolchain::Missing;

use super::folder::folder_given;
use crate::PlanError;
use crate::flags::{PassFlags, WAVE_SIZES};
use crate::setup::Setup;

pub(crate) fn command(
    setup: Setup<'_>,
    id: TargetId,
    inputs: &[File],
    output: &File,
) -> Result<Command, PlanError> {
    let (clang, flags) =
        (&setup.toolchain.clang, PassFlags::of(setup.request, Side::Device(Target::Amd(id))));
    let missing = || Missing::new("HIP needs lld", format!("install it ('apt install lld-{}')", clang.major));
    let mut command = Command::new(clang.lld.as_ref().ok_or_else(missing)?)
        .words(["-flavor", "gnu", "-m", "elf64_amdgpu"])
        .words(["--no-undefined", "-shared", "-plugin-opt=-amdgpu-internalize-symbols"])
        .word_if(clang.major >= 21, "--lto-partitions=8")
        .words([format!("-plugin-opt=mcpu={}", id.processor.name)]);
    if let Some(flag) = flags.optimization() {
        let level = match flag {
            "-O0" => 0,
            "-O" | "-O1" | "-Og" => 1,
            "-O2" | "-Os" | "-Oz" => 2,
            _ => 3,
        };
        command = command.words([format!("-plugin-opt=O{level}"), format!("--lto-CGO{level}")]);
    }
    let features = features(id, flags).join(",");
    let mut users: Vec<OsString> =
        flags.llvm_options().iter().map(|option| joined("-plugin-opt=", option)).collect();
    users.extend_from_slice(&setup.request.tool_args.device_linker);
    Ok(command
        .word_if(!features.is_empty(), format!("-plugin-opt=-mattr={features}"))
        .word_if(flags.has(&["-ffunction-sections"]), "-plugin-opt=-function-sections=1")
        .word_if(flags.has(&["-fdata-sections"]), "-plugin-opt=-data-sections=1")
        .words(&users)
        .words(["--whole-archive"])
        .writing(output)
        .each_input(inputs)
        .words(["--no-whole-archive"])
        .in_folder(folder_given(&users)))
}

fn features(id: TargetId, flags: PassFlags<'_>) -> Vec<String> {
    let mut features: Vec<String> = id.settings().map(|(feature, sign)| format!("{sign}{feature}")).collect();
    for ([on, off], feature) in [
        (WAVE_SIZES, "+wavefrontsize64"),
        (["-mcumode", "-mno-cumode"], "+cumode"),
        (["-mtgsplit", "-mno-tgsplit"], "+tgsplit"),
    ] {
        if flags.last_of(&[on, off]) == Some(on) {
            features.push(feature.to_owned());
        }
    }
    features
}
