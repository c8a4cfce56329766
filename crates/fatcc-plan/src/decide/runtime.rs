//! Which GPU runtimes a link adds, and from where.

use std::ffi::OsString;
use std::path::Path;

use fatcc_options::{LinkItem, LinkedRuntime, Request, joined};
use fatcc_target::Vendor;
use fatcc_toolchain::{Cuda, Rocm};

use crate::draft::Report;
use crate::error::refuse;
use crate::setup::Setup;
use crate::{Facts, PlanError};

/// What the static CUDA runtime needs.
const SYSTEM_LIBRARIES: [&str; 3] = ["-ldl", "-lrt", "-lpthread"];

/// The words that add the toolkits' folders and runtimes.
pub(crate) fn link_words(
    setup: Setup<'_>,
    facts: &Facts,
    report: &mut Report,
) -> Result<Vec<OsString>, PlanError> {
    let Setup { request, toolchain } = setup;
    let is_bare = |item: &LinkItem| match item {
        LinkItem::Word(word) => word == "-nostdlib" || word == "-nodefaultlibs",
        _ => false,
    };
    let choice = match request.runtime {
        _ if request.partial_link => LinkedRuntime::None,
        Some(choice) => choice,
        None if request.link.iter().any(is_bare) => LinkedRuntime::None,
        None => LinkedRuntime::Static,
    };

    let mut words = Vec::new();
    if let Some(cuda) = &toolchain.cuda {
        words.extend([joined("-L", &cuda.lib), joined("-L", cuda.lib.join("stubs"))]);
        let may_launch_from_device = request.relocatable || !facts.relocatable.is_empty();
        if may_launch_from_device && !request.partial_link {
            words.extend(cuda.device_runtime.iter().map(Into::into));
        }
        words.extend(cuda_runtime(request, cuda, choice, report)?);
    }
    if let Some(rocm) = &toolchain.rocm {
        words.extend(hip_runtime(request, rocm, choice)?);
    }
    for &vendor in &facts.runtimes {
        let found = match vendor {
            Vendor::Nvidia => toolchain.cuda.is_some(),
            Vendor::Amd => toolchain.rocm.is_some(),
        };
        if !found && choice != LinkedRuntime::None {
            let language = vendor.language();
            report.note(&format!(
                "the objects call the {language} runtime, which was not found; see 'fatcc doctor'"
            ));
        }
    }
    Ok(words)
}

fn cuda_runtime(
    request: &Request,
    cuda: &Cuda,
    choice: LinkedRuntime,
    report: &mut Report,
) -> Result<Vec<OsString>, PlanError> {
    let (is_named, system) = (names_library(request, "cudart"), SYSTEM_LIBRARIES.map(OsString::from));
    let words = match (choice, &cuda.static_runtime, &cuda.shared_runtime) {
        (LinkedRuntime::None, ..) => Vec::new(),
        _ if is_named => system.into(),
        (LinkedRuntime::Static, Some(library), _) => [library.into()].into_iter().chain(system).collect(),
        (_, _, Some(library)) if request.runtime != Some(LinkedRuntime::Static) => with_search_path(library),
        _ => refuse!(
            "'{}' lacks that CUDA runtime; install cuda-cudart-static and cuda-cudart-dev, or change --cudart=",
            cuda.lib.display()
        ),
    };
    let runtime = match choice {
        _ if is_named => "the one on the command line",
        LinkedRuntime::Static => "static",
        LinkedRuntime::Shared => "shared",
        LinkedRuntime::None => "none",
    };
    let reason = "a program that holds its runtime needs only the driver";
    report.explain("CUDA runtime", runtime, reason, "--cudart=static|shared|none");
    Ok(words)
}

fn hip_runtime(request: &Request, rocm: &Rocm, choice: LinkedRuntime) -> Result<Vec<OsString>, PlanError> {
    let folder =
        rocm.runtime.as_deref().and_then(Path::parent).filter(|folder| !folder.starts_with("/usr/lib"));
    let mut words = Vec::from_iter(folder.map(|folder| joined("-L", folder)));
    match &rocm.runtime {
        _ if choice == LinkedRuntime::None || names_library(request, "amdhip64") => {}
        Some(library) => words.extend(with_search_path(library)),
        None => refuse!(
            "'{}' has no libamdhip64.so; install HIP's runtime, or pass -no-hip-rt",
            rocm.root.display()
        ),
    }
    Ok(words)
}

/// A shared library, and the flags that let the program find it when it starts.
fn with_search_path(library: &Path) -> Vec<OsString> {
    let mut words = vec![library.into()];
    if let Some(folder) = library.parent()
        && !folder.starts_with("/usr/lib")
        && !folder.starts_with("/usr/lib64")
    {
        words.extend(["-Xlinker".into(), joined("-rpath=", folder)]);
    }
    words
}

fn names_library(request: &Request, library: &str) -> bool {
    request.link.iter().any(|item| match item {
        LinkItem::Library(name) => name.to_string_lossy().trim_start_matches(":lib").starts_with(library),
        LinkItem::Input(index) => {
            let name = request.inputs[*index].path.file_name().unwrap_or_default();
            name.to_string_lossy().starts_with(&format!("lib{library}"))
        }
        LinkItem::Folder(_) | LinkItem::Word(_) => false,
    })
}
