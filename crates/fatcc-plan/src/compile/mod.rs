//! The jobs and outputs of each source.

mod bundle;
mod deliver;
mod device;
mod host;
mod pass;
mod stages;
mod units;

use deliver::Products;
use fatcc_exec::File;
use fatcc_options::{Dialect, Language, Offloading, Sides, Stage};
use fatcc_target::Side;
use pass::GpuUnit;
pub(crate) use units::units;

use crate::decide::{driver, straight};
use crate::draft::Draft;
use crate::error::refuse;
use crate::names::{Names, extension};
use crate::setup::Setup;
use crate::tools::{clang, nvcc};
use crate::unit::{Object, SourceUnit, UnitKind};
use crate::{Action, Facts, Form, PlanError, Step};

/// Adds the jobs and outputs of one unit. Returns its object, if there is a link to come.
pub(crate) fn build(
    setup: Setup<'_>,
    facts: &Facts,
    unit: &SourceUnit,
    draft: &mut Draft,
) -> Result<Option<Object>, PlanError> {
    let (names, goal) = (Names { setup, source: &unit.path, stem: &unit.stem }, goal(setup)?);
    let Products { mut files, relocatable } = match &unit.kind {
        UnitKind::Plain(language) => plain(names, facts, language, goal, draft)?,
        UnitKind::Gpu(passes) => {
            let (name, nvcc_header) =
                (unit.stem.to_string_lossy().into_owned(), facts.nvcc_header.as_deref());
            stages::build(&GpuUnit { setup, passes, names, name, nvcc_header }, goal, draft)?
        }
    };
    let mut object = None;
    if setup.links() && !files.is_empty() {
        object = Some(Object { input: unit.input, file: files.remove(0).1, relocatable });
    } else {
        deliver::products(names, files, &mut draft.outputs)?;
    }
    deliver::depfile(names, &mut draft.jobs, &mut draft.outputs);
    Ok(object)
}

/// The form that the request stops at; `None` if it writes no code.
fn goal(setup: Setup<'_>) -> Result<Option<Form>, PlanError> {
    Ok(match (setup.request.stage, setup.request.emit_llvm) {
        (Stage::Dependencies | Stage::Syntax, _) => None,
        (Stage::Preprocess, _) => Some(Form::Preprocessed),
        (Stage::Assembly, true) => Some(Form::Ir),
        (Stage::Assembly, false) => Some(Form::Assembly),
        (_, true) if setup.links() => refuse!("-emit-llvm cannot be used when linking; add -c or -S"),
        (_, true) => Some(Form::Bitcode),
        (_, false) => Some(Form::Object),
    })
}

/// A source that takes one run of clang.
fn plain(
    names: Names<'_>,
    facts: &Facts,
    language: &Language,
    goal: Option<Form>,
    draft: &mut Draft,
) -> Result<Products, PlanError> {
    let (setup, request) = (names.setup, names.setup.request);
    let extension = match goal {
        _ if language.name().ends_with("-header") => "pch",
        Some(Form::Preprocessed) | None => "i",
        Some(form) => extension(form, Offloading::Cuda),
    };
    let name = names.whole(extension);
    let (stem, destination) = (names.stem.to_string_lossy(), names.destination(&name));
    let offloads = facts.driver_offloads(request);
    let keeps_temps = driver::save_temps(request).is_some();
    let (output, side_outputs) = match destination {
        // clang names what it keeps after its output.
        Some(path) if keeps_temps => (File::Given(path), Vec::new()),
        _ => pass::output(setup, &stem, extension, destination, &mut draft.jobs),
    };
    // Unless -o asks for one file, the driver writes one for each target.
    let is_named_by_clang = offloads.is_some() && request.sides == Sides::Device && request.output.is_none();
    let output = goal.filter(|&goal| !is_named_by_clang || goal == Form::Preprocessed).map(|_| output);
    let clang = match offloads {
        Some(cause) => clang::driver(setup)
            .words(driver::offload_flags(setup, facts, cause, &mut draft.report)?)
            .words(clang::flags_for_all_passes(request, language)),
        None => clang::command(setup)
            .words(if request.dialect == Dialect::Nvcc { nvcc::release_macros(setup) } else { Vec::new() })
            .words(clang::users_flags(request, Side::Host, language))
            .words(driver::unused_options(request))
            .words(straight::flags(setup, facts, &mut draft.report)?)
            .words(clang::toolkit_headers(setup)),
    };
    let clang = clang.words(side_outputs).words(clang::stage_flags(goal));
    let source = File::Given(names.source.to_owned());
    let mut pass = pass::new(request, clang, language, source, output.clone(), &mut draft.jobs);
    pass.verbatim = pass.verbatim.or(keeps_temps.then_some("-save-temps"));
    match offloads {
        Some(_) => draft.jobs.run(Step::Offloading, None, pass.command()),
        None => draft.jobs.add(Step::Compile, None, Action::Pass(pass)),
    }
    Ok(output.map_or_else(Products::default, |file| Products::one(name, file)))
}
