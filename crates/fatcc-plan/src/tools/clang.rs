//! What all of clang's command lines share, and those that read no CUDA or HIP source.

use std::ffi::OsString;

use fatcc_exec::Command;
use fatcc_options::{Flag, FlagRole, Language, Request, Scope};
use fatcc_target::{Side, Target, Vendor};

use crate::flags::{NO_DEVICE_LIBRARIES, PassFlags, WAVE_SIZES, reaches};
use crate::names::device_triple;
use crate::setup::Setup;
use crate::{Form, straight_for};

/// clang, told not to mind the flags that are meant for another pass.
pub(crate) fn command(setup: Setup<'_>) -> Command {
    let Setup { request, toolchain } = setup;
    let mut command = Command::new(&toolchain.clang.path);
    if straight_for(request).is_some() {
        command = command.searching(toolchain.cuda.as_ref().map(|cuda| &*cuda.bin));
    }
    command.words(["-Qunused-arguments", "-Wno-unknown-cuda-version"]).word_if(request.verbose, "-v")
}

/// clang as the driver of all passes, which runs NVIDIA's tools too. Some toolkits keep those apart from their headers.
pub(crate) fn driver(setup: Setup<'_>) -> Command {
    command(setup).searching(setup.toolchain.cuda.as_ref().map(|cuda| &*cuda.bin))
}

/// The flags that stop clang at `goal`; `None` checks the source and writes nothing.
pub(crate) fn stage_flags(goal: Option<Form>) -> &'static [&'static str] {
    match goal {
        None => &["-fsyntax-only"],
        Some(Form::Source | Form::Preprocessed) => &["-E"],
        Some(Form::Ir) => &["-S", "-emit-llvm"],
        Some(Form::Bitcode) => &["-c", "-emit-llvm"],
        Some(Form::Assembly) => &["-S"],
        Some(Form::Object | Form::Loadable) => &["-c"],
    }
}

fn suitable<'a>(request: &'a Request, language: &Language) -> impl Iterator<Item = &'a Flag> + use<'a> {
    let is_cxx = |name: &str| ["++", "cuda", "hip"].iter().any(|part| name.contains(part));
    let for_cxx = is_cxx(language.name());
    let mut sources = request.inputs.iter().filter(|input| input.language != Language::Linker);
    let mixes_languages =
        request.nvcc_source || sources.any(|input| is_cxx(input.language.name()) != for_cxx);
    let (is_straight, is_preprocessed) =
        (straight_for(request).is_some(), language.name().ends_with("cpp-output"));
    request.flags.iter().filter(move |flag| {
        let text = flag.text();
        let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        let other_standard = mixes_languages && begins(&["-std="]) && is_cxx(text) != for_cxx;
        let replaced = is_straight && begins(&["-march=", "-mcpu="]);
        let applied =
            is_preprocessed && begins(&["-D", "-include", "-imacros", "--include=", "--define-macro"]);
        !(other_standard || replaced || applied)
    })
}

/// The user's flags for all passes of a source in `language`, each confined as it was written.
pub(crate) fn flags_for_all_passes(request: &Request, language: &Language) -> Vec<OsString> {
    let mut words = Vec::new();
    for flag in suitable(request, language) {
        let place = match flag.scope {
            Scope::All => None,
            Scope::Host => Some("host".to_owned()),
            Scope::Device => Some("device".to_owned()),
            Scope::Vendor(Vendor::Nvidia) => Some("nvptx64".to_owned()),
            Scope::Vendor(Vendor::Amd) => Some("amdgcn".to_owned()),
            Scope::Target(target) => Some(target.to_string()),
        };
        for word in &flag.args {
            words.extend(place.iter().map(|place| format!("-Xarch_{place}").into()).chain([word.clone()]));
        }
    }
    words
}

pub(crate) fn users_flags(request: &Request, side: Side, language: &Language) -> Vec<OsString> {
    let is_relocatable = request.relocatable && language.offloading().is_some();
    let mut words = Vec::new();
    for flag in
        suitable(request, language).filter(|flag| !(is_relocatable && flag.text().starts_with("-flto")))
    {
        let text = flag.text();
        match (side, reaches(flag.scope, side)) {
            (Side::Device(_), true) if flag.role == FlagRole::SideOutput => {}
            // A device pass parses host code too, with the macros of the host's CPU.
            (Side::Device(_), false) if flag.scope == Scope::Host && is_cpu_flag(flag) => {
                words.extend(["-Xarch_host".into(), text.into()])
            }
            (Side::Device(_), true) if flag.scope != Scope::All && is_cpu_flag(flag) => {
                words.extend(["-Xarch_device".into(), text.into()])
            }
            (_, true) => words.extend(flag.args.iter().cloned()),
            (_, false) if straight_for(request).map(Scope::Vendor) == Some(flag.scope) => {
                words.extend(flag.args.iter().cloned())
            }
            (_, false) => {}
        }
    }
    words
}

fn is_cpu_flag(flag: &Flag) -> bool {
    flag.args.len() == 1 && flag.text().starts_with("-m") && !flag.text().starts_with("-mllvm")
}

/// The flags that let C and C++ files beside CUDA or HIP ones call the runtime.
pub(crate) fn toolkit_headers(setup: Setup<'_>) -> Vec<OsString> {
    let Setup { request, toolchain } = setup;
    if straight_for(request).is_some() {
        return Vec::new();
    }
    let mut folders = Vec::new();
    if let Some(cuda) = &toolchain.cuda {
        folders.push(cuda.include.clone());
        folders.extend(cuda.more_includes.iter().cloned());
    }
    folders.extend(toolchain.rocm.iter().map(|rocm| rocm.root.join("include")));
    let mut words = Vec::new();
    for folder in folders.into_iter().filter(|folder| folder.as_os_str() != "/usr/include") {
        words.extend(["-isystem".into(), folder.into()]);
    }
    words.extend(toolchain.rocm.is_some().then(|| "-D__HIP_PLATFORM_AMD__".into()));
    words
}

/// The flag for a code object version, where clang's default would fail. The user's own comes later and wins.
pub(super) fn code_object_version(setup: Setup<'_>, side: Side) -> Option<&'static str> {
    let generic = matches!(side, Side::Device(Target::Amd(id)) if id.processor.is_generic());
    let lacks_6 =
        setup.toolchain.rocm.as_ref().is_some_and(|rocm| rocm.device_libraries.is_some() && !rocm.has_abi_6);
    match setup.toolchain.clang.major {
        ..=20 if generic => Some("-mcode-object-version=6"),
        21.. if lacks_6 && !PassFlags::of(setup.request, side).has(NO_DEVICE_LIBRARIES) => {
            Some("-mcode-object-version=5")
        }
        _ => None,
    }
}

/// The flag for a version of PTX, where the one that clang 22 chooses would crash its own back end.
pub(super) fn later_ptx(setup: Setup<'_>, side: Side) -> Option<&'static str> {
    let needs_9 = matches!(side, Side::Device(Target::Sm(sm)) if [88, 110].contains(&sm.number));
    (needs_9 && setup.toolchain.clang.ptx_feature.as_deref() == Some("+ptx88"))
        .then_some("--cuda-feature=+ptx90")
}

/// clang, set up to finish IR that a device pass has already optimised.
pub(crate) fn back_end(setup: Setup<'_>, target: Target) -> Command {
    let side = Side::Device(target);
    let flags = PassFlags::of(setup.request, side);
    let mut command = command(setup)
        .words([format!("--target={}", device_triple(target))])
        .words(flags.optimization())
        .words(["-Xclang", "-disable-llvm-passes", "-nogpulib"]);
    if let Target::Amd(id) = target {
        let version = flags.last_value("-mcode-object-version=");
        command = command
            .words([format!("-mcpu={id}")])
            .words(code_object_version(setup, side))
            .words(version.map(|version| format!("-mcode-object-version={version}")))
            .words(flags.last_of(&WAVE_SIZES));
    } else {
        let ptx = setup.toolchain.clang.ptx_feature.as_ref();
        command = command
            .words([format!("-march={target}")])
            .words(ptx.map(|feature| format!("--cuda-feature={feature}")))
            .words(later_ptx(setup, side));
        // CUDA lets the back end fuse any multiply and add, which IR has no way to say.
        if flags.last_value("-ffp-contract=").is_none_or(|mode| mode == "fast")
            && flags.optimization().is_some_and(|level| level != "-O0")
        {
            command = command.words(["-mllvm", "-nvptx-fma-level=2"]);
        }
    }
    for option in flags.llvm_options() {
        command = command.words(["-mllvm".into(), option]);
    }
    command
}

/// clang, set up for the small sources that register linked device code.
pub(crate) fn for_stubs(setup: Setup<'_>) -> Command {
    let triple = setup.request.triple.as_ref().map(|triple| format!("--target={triple}"));
    command(setup).words(triple).words(["-c", "-w", "-O1", "-fPIC"])
}
