//! The last step: a program, a shared or static library, or a partial link.

mod device;
mod registration;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use fatcc_exec::{Command, File};
use fatcc_options::{Dialect, Language, LinkItem, Offloading, Request, Stage, joined};
use fatcc_target::{Side, Vendor};
use fatcc_toolchain::Toolchain;

use crate::decide::{driver, runtime, straight};
use crate::draft::{Jobs, Report};
use crate::error::refuse;
use crate::setup::Setup;
use crate::tools::clang;
use crate::unit::Object;
use crate::{Container, Facts, Pack, PlanError, Step, straight_for};

/// Adds the jobs of the link, and returns its result.
pub(crate) fn link(
    setup: Setup<'_>,
    facts: &Facts,
    objects: &[Object],
    jobs: &mut Jobs,
    report: &mut Report,
) -> Result<File, PlanError> {
    match setup.request.stage {
        Stage::DeviceLink => match device::link(setup, facts, objects, jobs, report)? {
            Some(linked) => Ok(linked.object),
            None => Ok(empty_object(setup, jobs)),
        },
        Stage::Archive => Ok(archive(setup.request, facts, objects, jobs)),
        _ => program(setup, facts, objects, jobs, report),
    }
}

/// The file that stands for an input on the link line; none if it was a part of another unit.
fn linkable(request: &Request, facts: &Facts, objects: &[Object], index: usize) -> Option<File> {
    match objects.binary_search_by_key(&index, |object| object.input) {
        Ok(found) => Some(objects[found].file.clone()),
        Err(_) if facts.staged.contains_key(&index) => None,
        Err(_) => Some(File::Given(request.inputs[index].path.clone())),
    }
}

fn archive(request: &Request, facts: &Facts, objects: &[Object], jobs: &mut Jobs) -> File {
    let output = jobs.scratch("library", "a");
    let members: Vec<File> =
        (0..request.inputs.len()).filter_map(|index| linkable(request, facts, objects, index)).collect();
    let archiver = Command::new(request.paths.archiver.as_deref().unwrap_or(Path::new("ar")));
    let command = archiver.words(&request.tool_args.archiver).words(["qcsD"]).output("", &output);
    jobs.run(Step::Link, None, command.each_input(&members));
    output
}

/// What nvcc's `-dlink` gives when there is nothing to link.
fn empty_object(setup: Setup<'_>, jobs: &mut Jobs) -> File {
    let output = jobs.scratch("empty", "o");
    jobs.run(
        Step::Compile,
        None,
        clang::command(setup).words(["-c", "-x", "c", "/dev/null"]).writing(&output),
    );
    output
}

fn program(
    setup: Setup<'_>,
    facts: &Facts,
    objects: &[Object],
    jobs: &mut Jobs,
    report: &mut Report,
) -> Result<File, PlanError> {
    let (request, is_straight) = (setup.request, straight_for(setup.request).is_some());
    let offloads = facts.driver_offloads(request);
    let languages = || request.inputs.iter().map(|input| &input.language);
    let has_source_for = |kind| languages().any(|language| language.offloading() == Some(kind));
    let driver_links_all = offloads.is_some()
        && (has_source_for(Offloading::Cuda)
            || has_source_for(Offloading::Hip)
            || facts.relocatable.iter().all(|object| object.container == Container::Offloading));
    let linked = if request.no_device_link || is_straight || driver_links_all {
        None
    } else {
        device::link(setup, facts, objects, jobs, report)?
    };
    let mut command = if offloads.is_some() { clang::driver(setup) } else { clang::command(setup) };
    command = command.words([if is_straight { "--driver-mode=gcc" } else { "--driver-mode=g++" }]);
    command = match offloads {
        Some(cause) => command
            .words(driver::offload_flags(setup, facts, cause, report)?)
            .words(clang::flags_for_all_passes(request, &Language::Linker))
            .word_if(request.offload_link || has_source_for(Offloading::Cuda), "--offload-link")
            .word_if(has_source_for(Offloading::Hip), "--hip-link"),
        None => command
            .words(clang::users_flags(request, Side::Host, &Language::Linker))
            .words(if is_straight { driver::unused_options(request) } else { Vec::new() })
            .words(straight::flags(setup, facts, report)?),
    };
    // The script drops `.llvm.offloading`, where OpenMP's device code is too.
    if request.partial_link && (offloads.is_some() || !facts.openmp.is_empty()) {
        if linked.is_some() {
            refuse!(
                "-r cannot link OpenMP's device code together with that of -fgpu-rdc; give each a link of its own"
            );
        }
        command = command.words(["-r"]);
    } else if request.partial_link {
        let suffix = linked.as_ref().map(|linked| linked.suffix.clone()).unwrap_or_default();
        let script = jobs.pack(Pack::PartialLinkScript { suffix }, Vec::new(), "partial", "ld");
        command = command.words(["-r", "-T"]).input("", &script);
    }
    let (first, last) = match linked {
        Some(linked) if linked.comes_first => (Some(linked.object), None),
        linked => (None, linked.map(|linked| linked.object)),
    };
    // nvcc links its libraries as a group, and its Makefiles rely on that.
    let is_grouped = request.dialect == Dialect::Nvcc;
    command = command.each_input(&first).word_if(is_grouped, "-Wl,--start-group");
    for item in &request.link {
        command = match item {
            LinkItem::Input(index) => command.each_input(&linkable(request, facts, objects, *index)),
            LinkItem::Library(name) => command.words([library(setup.toolchain, name)]),
            LinkItem::Folder(folder) => command.words([joined("-L", folder)]),
            LinkItem::Word(word) => command.words([word]),
        };
    }
    command = command.word_if(is_grouped, "-Wl,--end-group").each_input(&last);
    // What clang compiles with -fopenmp needs LLVM's runtime, which is also installed under the name of GCC's.
    if request.dialect == Dialect::Nvcc && request.link.contains(&LinkItem::Library("gomp".into())) {
        command = command.words([joined("-L", setup.toolchain.clang.bin.with_file_name("lib"))]);
    }
    if !is_straight {
        // A toolkit that is there only for OpenMP has no runtime to add.
        let called = &facts.runtimes | &facts.compiles_for(request);
        let mut toolchain = setup.toolchain.clone();
        if offloads.is_some() {
            toolchain.cuda.take_if(|_| !called.contains(&Vendor::Nvidia) && request.runtime.is_none());
            toolchain.rocm.take_if(|_| !called.contains(&Vendor::Amd) && !request.hip_link);
        }
        command =
            command.words(runtime::link_words(Setup { request, toolchain: &toolchain }, facts, report)?);
    }
    let output = jobs.scratch("program", "out");
    jobs.run(if offloads.is_some() { Step::Offloading } else { Step::Link }, None, command.writing(&output));
    Ok(output)
}

fn library(toolchain: &Toolchain, name: &OsStr) -> OsString {
    // pip has libcudart.so.13 but no libcudart.so.
    match toolchain.cuda.as_ref().and_then(|cuda| cuda.shared_runtime.as_ref()) {
        Some(path) if name == "cudart" && !path.ends_with("libcudart.so") => path.into(),
        _ => joined("-l", name),
    }
}
