//! A pure function from a [`Request`] and a [`Toolchain`] to a [`Plan`]: jobs as plain data, with
//! symbolic paths. Every decision about offloading is made here, and nothing here does I/O.

// No module uses one from a group below its own.

// What goes in and comes out.
mod error;

mod facts;
mod job;
mod pack;
mod script;

// Views of the request, and the plan under construction.
mod draft;
mod flags;
mod names;
mod setup;

// Choices, and what they make of each source.
mod decide;
mod unit;

// Commands, which know nothing of the jobs around them.
mod tools;

// Jobs.
mod compile;
mod fat_binary;
mod link;

use std::path::{Path, PathBuf};

use draft::{Draft, Report, UNUSED};
pub use error::PlanError;
use error::refuse;
pub use facts::*;
use fatcc_options::{Language, LinkItem, Request};
use fatcc_toolchain::Toolchain;
pub use job::*;
pub use pack::*;
use setup::Setup;

pub fn plan(request: &Request, toolchain: &Toolchain, facts: &Facts) -> Result<Plan, PlanError> {
    let names_libraries =
        request.link.iter().any(|item| matches!(item, LinkItem::Library(_) | LinkItem::Word(_)));
    if request.inputs.is_empty() && !names_libraries {
        refuse!("no input files");
    }
    if facts.compiles_for(request).len() > 1 {
        refuse!(
            "CUDA and HIP code cannot be built by one command; compile each with -c, then link the objects"
        );
    }

    let (setup, mut draft) = (Setup { request, toolchain }, Draft::default());
    warn_of_other_architectures(setup, &mut draft.report)?;
    decide::targets::check_unlisted(setup)?;
    let units = compile::units(setup, facts, &mut draft.jobs, &mut draft.report)?;
    let mut objects = Vec::new();
    for (number, unit) in units.iter().enumerate() {
        draft.jobs.unit = Some(number);
        objects.extend(compile::build(setup, facts, unit, &mut draft)?);
    }
    draft.jobs.unit = None;
    if setup.links() {
        let file = link::link(setup, facts, &objects, &mut draft.jobs, &mut draft.report)?;
        draft.outputs.deliver(file, names::link_output(request));
    } else {
        warn_of_unused_objects(request, facts, &mut draft.report)?;
    }

    Ok(Plan {
        jobs: draft.jobs.into_list(),
        outputs: draft.outputs.into_list(),
        units: units.into_iter().map(|unit| unit.path).collect(),
        roots: roots(setup, facts),
        decisions: draft.report.decisions,
        remarks: draft.report.remarks,
    })
}

/// The parser hands clang each `-Xarch_` whose name it does not know, and clang is told not to warn.
fn warn_of_other_architectures(setup: Setup<'_>, report: &mut Report) -> Result<(), PlanError> {
    let (request, host) = (setup.request, setup.host_triple().split('-').next());
    for name in request.flags.iter().filter_map(|flag| flag.text().strip_prefix("-Xarch_")) {
        if Some(name) != host && !request.has(&["-Qunused-arguments"]) {
            let text = format!("'-Xarch_{name}' has no effect, since nothing is built for '{name}'");
            report.warn(request, UNUSED, &text)?;
        }
    }
    Ok(())
}

fn warn_of_unused_objects(request: &Request, facts: &Facts, report: &mut Report) -> Result<(), PlanError> {
    for (index, input) in request.inputs.iter().enumerate() {
        if input.language == Language::Linker && !facts.staged.contains_key(&index) {
            let text = format!("'{}' is not used, since nothing is linked", input.path.display());
            report.warn(request, UNUSED, &text)?;
        }
    }
    Ok(())
}

fn roots(setup: Setup<'_>, facts: &Facts) -> Vec<(String, PathBuf)> {
    let Toolchain { clang, cuda, rocm } = setup.toolchain;
    let mut roots = Vec::new();
    for (name, folder) in [
        ("clang", clang.bin.parent()),
        ("cuda", cuda.as_ref().map(|cuda| cuda.root.as_path())),
        ("cuda-view", cuda.as_ref().map(|cuda| cuda.for_clang.as_path())),
        ("rocm", rocm.as_ref().map(|rocm| rocm.root.as_path())),
        ("device-libraries", rocm.as_ref().and_then(|rocm| rocm.device_libraries.as_deref())),
        ("fatcc", facts.nvcc_header.as_deref().and_then(Path::parent)),
    ] {
        roots.extend(folder.map(|folder| (name.to_owned(), folder.to_owned())));
    }
    for (index, (old, _)) in flags::prefix_maps(setup.request).enumerate() {
        roots.push((format!("map{index}"), old.to_owned()));
    }
    // Everything lies below / and most things below /usr, so those say nothing of an installation.
    roots.retain(|(_, folder)| folder.is_absolute() && folder != "/" && folder != "/usr");
    roots
}
