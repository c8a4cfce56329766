//! The object that holds linked device code, and registers it when the program starts.

use std::path::Path;

use fatcc_exec::{Arg, File};
use fatcc_options::{Offloading, joined};
use fatcc_target::Vendor;

use crate::decide::unit_id;
use crate::draft::Jobs;
use crate::error::refuse;
use crate::setup::Setup;
use crate::tools::clang;
use crate::{Pack, PlanError, Step};

pub(super) struct Linked {
    /// An ordinary object that holds the linked code.
    pub object: File,
    /// Whether it must come before the other objects.
    pub comes_first: bool,
    /// For `-r`: what the link must add to the names of the sections whose entries it registers.
    pub suffix: String,
}

/// For bundled HIP objects, which register themselves and only need the fat binary's symbols defined.
pub(super) fn for_bundles(setup: Setup<'_>, objects: Vec<File>, fat_binary: File, jobs: &mut Jobs) -> Linked {
    let source = jobs.pack(Pack::HipSymbols, objects, "linked", "s");
    let object = compile_around(setup, Vendor::Amd, &source, fat_binary, jobs);
    Linked { object, comes_first: false, suffix: String::new() }
}

/// For objects that list their kernels and variables in sections. `folder` is the working folder.
pub(super) fn for_entries(
    setup: Setup<'_>,
    folder: &Path,
    vendor: Vendor,
    fat_binary: File,
    jobs: &mut Jobs,
) -> Linked {
    let (request, mut suffix) = (setup.request, String::new());
    if request.partial_link {
        // Its entries must not be registered again with the code of a later link.
        let output = folder.join(request.output.clone().unwrap_or_default());
        suffix = format!("_{}", unit_id::hash(request, &output, 0).display());
    }
    let pack = Pack::Registration { kind: Offloading::usual_for(vendor), suffix: suffix.clone() };
    let source = jobs.pack(pack, Vec::new(), "linked", "c");
    Linked { object: compile_around(setup, vendor, &source, fat_binary, jobs), comes_first: false, suffix }
}

fn compile_around(
    setup: Setup<'_>,
    vendor: Vendor,
    source: &File,
    fat_binary: File,
    jobs: &mut Jobs,
) -> File {
    let stub = jobs.scratch("linked-stub", "o");
    let command = clang::for_stubs(setup).words(["--driver-mode=gcc"]).input("", source).writing(&stub);
    jobs.run(Step::Compile, None, command);
    let section = if vendor == Vendor::Nvidia { ".nv_fatbin" } else { ".hip_fatbin" };
    jobs.pack(Pack::Embed(section.to_owned()), vec![stub, fat_binary], "linked", "o")
}

/// For objects in nvcc's format. The toolkit's stub includes fatbinary's `code` and nvlink's list of `modules`.
pub(super) fn for_modules(
    setup: Setup<'_>,
    code: &File,
    modules: Option<&File>,
    jobs: &mut Jobs,
) -> Result<Linked, PlanError> {
    let cuda = setup.cuda()?;
    let Some(stub) = &cuda.link_stub else {
        refuse!("'{}' has no crt/link.stub; install cuda-crt-tools", cuda.root.display())
    };
    let mut command = clang::for_stubs(setup).words([
        "-D__NV_EXTRA_INITIALIZATION=",
        "-D__NV_EXTRA_FINALIZATION=",
        "-D__CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__",
    ]);
    for (name, file) in [("FATBINFILE", Some(code)), ("REGISTERLINKBINARYFILE", modules)] {
        if let Some(file @ File::Scratch(file_name)) = file {
            command = command
                .words([format!("-D{name}=<{file_name}>"), "-I".into()])
                .arg(Arg::FolderOf(file.clone()));
        }
    }
    let includes = [&cuda.include].into_iter().chain(&cuda.more_includes);
    command = command.words(includes.map(|folder| joined("-idirafter", folder)));
    let object = jobs.scratch("linked", "o");
    jobs.run(
        Step::Compile,
        None,
        command.words(["-x", "c++"]).input("", &File::Given(stub.clone())).writing(&object),
    );
    // The stub refers to archive members that nothing else may.
    Ok(Linked { object, comes_first: true, suffix: String::new() })
}
