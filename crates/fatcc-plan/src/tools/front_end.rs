//! clang's command line for one pass of a CUDA or HIP source.

use std::collections::BTreeSet;
use std::path::Path;

use fatcc_exec::Command;
use fatcc_options::{Language, joined};
use fatcc_target::{Side, Target, Vendor, Version};
use fatcc_toolchain::{Clang, OlderFormats, Rocm};

use super::clang::{self, code_object_version};
use super::nvcc;
use crate::error::refuse;
use crate::flags::{NO_DEVICE_LIBRARIES, PassFlags};
use crate::setup::Setup;
use crate::unit::{Part, Passes};
use crate::{Container, Form, PlanError};

/// Everything but the stage and the files.
pub(crate) fn command(
    setup: Setup<'_>,
    passes: &Passes,
    part: &Part,
    nvcc_header: Option<&Path>,
) -> Result<Command, PlanError> {
    let (vendor, is_preprocessed) = (passes.vendor, part.form == Form::Preprocessed);
    let (only, target) = match part.side {
        Side::Host => ("--cuda-host-only", passes.targets.first().copied()),
        Side::Device(target) => ("--cuda-device-only", Some(target)),
    };
    let mut command = clang::command(setup)
        .words([only, "-fuse-cuid=none"])
        .words(target.map(|target| format!("--offload-arch={target}")));
    command = match vendor {
        Vendor::Nvidia if is_preprocessed => with_cuda(command, setup, part.side)?,
        Vendor::Nvidia => {
            let like_nvcc = nvcc_header.into_iter().flat_map(|header| nvcc::flags(setup, part.side, header));
            with_target_list(with_cuda(command, setup, part.side)?.words(like_nvcc), setup, &passes.targets)
        }
        Vendor::Amd => with_rocm(command, setup, part.side)?,
    };
    command = command.word_if(is_preprocessed, "-nogpuinc");
    if let Some(container) = setup.relocatable_container(vendor) {
        command = command.words(["-fgpu-rdc"]).words(format_flag(&setup.toolchain.clang, container)?);
    }
    let language =
        if is_preprocessed { Language::GpuPreprocessed(passes.kind) } else { Language::Gpu(passes.kind) };
    command = command.words(clang::users_flags(setup.request, part.side, &language));
    let hip = setup.toolchain.rocm.as_ref().filter(|_| vendor == Vendor::Amd).and_then(Rocm::own_headers);
    for folder in setup.toolchain.cuda.iter().flat_map(|cuda| &cuda.more_includes).chain(&hip) {
        command = command.words(["-isystem".as_ref(), folder.as_os_str()]);
    }
    Ok(command)
}

/// The flag that makes clang put relocatable code in this container.
fn format_flag(clang: &Clang, container: Container) -> Result<Option<&'static str>, PlanError> {
    Ok(match (container, clang.older_formats) {
        (Container::Offloading, OlderFormats::NvccAbi) if clang.major >= 24 => None,
        (Container::Offloading, _) => Some("--offload-new-driver"),
        (_, OlderFormats::OldDriver) => Some("--no-offload-new-driver"),
        (_, OlderFormats::NvccAbi) => Some("--cuda-emit-nvcc-abi"),
        (_, OlderFormats::None) => refuse!(
            "'{}' cannot make relocatable objects in nvcc's format; name another clang with FATCC_CLANG",
            clang.path.display()
        ),
    })
}

fn with_cuda(mut command: Command, setup: Setup<'_>, side: Side) -> Result<Command, PlanError> {
    if let Some(cuda) = &setup.toolchain.cuda {
        if !cuda.has_curand && !PassFlags::of(setup.request, side).has(&["-nogpuinc", "-nocudainc"]) {
            let root = cuda.root.display();
            refuse!(
                "clang includes a header of cuRAND in every CUDA source, and '{root}' lacks it; \
                 install libcurand-dev (conda, apt) or nvidia-curand (pip)"
            );
        }
        command =
            command.words([joined("--cuda-path=", &cuda.for_clang)]).words(clang::later_ptx(setup, side));
    }
    Ok(command.word_if(setup.request.noopt_device_debug.is_some(), "--cuda-noopt-device-debug"))
}

fn with_target_list(command: Command, setup: Setup<'_>, targets: &[Target]) -> Command {
    let Setup { request, toolchain } = setup;
    // A pass for one target would list only that one, and Thrust puts the list in a namespace's name.
    let mut users_words = request.flags.iter().flat_map(|flag| &flag.args);
    let is_users_own = users_words.any(|word| word.to_string_lossy().contains("__CUDA_ARCH_LIST__"));
    if is_users_own || targets.is_empty() || !(toolchain.clang.defines_arch_list || request.nvcc_source) {
        return command;
    }
    let mut numbers = BTreeSet::new();
    for target in targets {
        if let Target::Sm(sm) = target {
            numbers.insert(sm.number * 10);
        }
    }
    let list = numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    command.words(["-Xclang", "-U__CUDA_ARCH_LIST__", "-Xclang", &format!("-D__CUDA_ARCH_LIST__={list}")])
}

fn with_rocm(mut command: Command, setup: Setup<'_>, side: Side) -> Result<Command, PlanError> {
    let Some(rocm) = &setup.toolchain.rocm else { return Ok(command) };
    let flags = PassFlags::of(setup.request, side);
    command = command.words([joined("--rocm-path=", &rocm.root)]);
    if rocm.own_headers().is_some() {
        // Where only the headers tell the release, as in pip's packages, clang takes it for an ancient one.
        command = command.words([format!("--hip-version={}.0", rocm.version)]);
    }
    match &rocm.device_libraries {
        Some(folder) => command = command.words([joined("--rocm-device-lib-path=", folder)]),
        None if side == Side::Host || flags.has(NO_DEVICE_LIBRARIES) => {}
        None => refuse!(
            "'{}' has no device libraries; install rocm-device-libs, or name them with --rocm-device-lib-path",
            rocm.root.display()
        ),
    }
    if setup.toolchain.clang.major >= 22 && rocm.version < Version::new(6, 3) {
        // These headers need a macro that clang no longer defines.
        let is_rdna = matches!(side, Side::Device(Target::Amd(id)) if id.processor.name.starts_with("gfx1"));
        let size = if is_rdna && !flags.has(&["-mwavefrontsize64"]) { 32 } else { 64 };
        command = command.words([format!("-D__AMDGCN_WAVEFRONT_SIZE={size}")]);
    }
    Ok(command.words(code_object_version(setup, side)))
}
