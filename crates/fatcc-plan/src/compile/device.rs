//! Taking a device pass from any form to a later one.

use std::ffi::OsString;

use fatcc_exec::File;
use fatcc_options::{Stage, joined};
use fatcc_target::{Side, Sm, Target, Vendor};

use super::pass::GpuUnit;
use crate::decide::ptxas;
use crate::draft::Draft;
use crate::error::refuse;
use crate::flags::PassFlags;
use crate::names::extension;
use crate::tools::clang::{self, stage_flags};
use crate::tools::{lld, nvcc, nvidia};
use crate::unit::{Part, PlannedImage};
use crate::{Edit, Form, Pack, PlanError, Step};

/// The form of the unit's images, other than embedded PTX.
pub(super) fn image_form(unit: &GpuUnit<'_>) -> Form {
    let (request, vendor) = (unit.setup.request, unit.passes.vendor);
    match vendor {
        _ if request.relocatable && unit.setup.links_bitcode(vendor) => Form::Bitcode,
        Vendor::Amd if request.emit_relocatable && unit.passes.host.is_none() => Form::Object,
        _ => Form::Loadable,
    }
}

/// What a GPU or the device linker is given: machine code, PTX to embed, or bitcode.
pub(super) fn images(unit: &GpuUnit<'_>, draft: &mut Draft) -> Result<Vec<PlannedImage>, PlanError> {
    let (form, mut images) = (image_form(unit), Vec::new());
    for (device, part) in &unit.passes.devices {
        match device.target {
            target @ Target::Sm(sm) if form == Form::Loadable && part.form <= Form::Assembly => {
                let ptx = code(unit, target, part, Form::Assembly, draft)?;
                for &sm in &device.cubins {
                    images.push((Target::Sm(sm), cubin(unit, target, &ptx, sm, draft)?));
                }
                images.extend(device.embeds_ptx.then_some((Target::Compute(sm), ptx)));
            }
            target => images.push((target, code(unit, target, part, form, draft)?)),
        }
    }
    Ok(images)
}

/// Adds the jobs that bring a device pass to the form `goal`, and returns the file. NVIDIA's machine
/// code comes from [`cubin`] instead, since one pass can give several.
pub(super) fn code(
    unit: &GpuUnit<'_>,
    target: Target,
    part: &Part,
    goal: Form,
    draft: &mut Draft,
) -> Result<File, PlanError> {
    if part.form == goal {
        return Ok(part.file.clone());
    }
    if !part.can_become(goal) {
        refuse!("the {target} code of '{}' is already past the stage that was asked for", unit.name);
    }
    let (setup, vendor, stem) = (unit.setup, unit.passes.vendor, format!("{}-{target}", unit.name));
    let mut output;
    if let (Form::Loadable, Target::Amd(id)) = (goal, target)
        && !id.processor.is_spirv()
    {
        let stays_bitcode = setup.links_bitcode(vendor) && part.form <= Form::Bitcode;
        let input =
            code(unit, target, part, if stays_bitcode { Form::Bitcode } else { Form::Object }, draft)?;
        output = draft.jobs.scratch(&stem, extension(goal, unit.passes.kind));
        draft.jobs.run(Step::Lld, Some(part.side), lld::command(setup, id, &[input], &output)?);
    } else if part.is_source() {
        output = draft.jobs.scratch(&stem, extension(goal, unit.passes.kind));
        let clang = unit
            .clang(part)?
            .words(report_flags(unit, part.side))
            .words(stage_flags(Some(goal)))
            .word_if(setup.request.device_lto && setup.links_bitcode(vendor), "-foffload-lto")
            .word_if(vendor == Vendor::Amd, "--no-gpu-bundle-output")
            .word_if(vendor == Vendor::Amd && goal == Form::Object, "-fhip-emit-relocatable");
        unit.add_pass(part, clang, Some(output.clone()), &mut draft.jobs);
        if vendor == Vendor::Nvidia && goal == Form::Assembly && nvcc::edits_ptx(setup) {
            let stem = format!("{stem}-edited");
            output = draft.jobs.pack(
                Pack::Edit(Edit::Ptx),
                vec![output],
                &stem,
                extension(goal, unit.passes.kind),
            );
        }
    } else {
        output = draft.jobs.scratch(&stem, extension(goal, unit.passes.kind));
        let language = if part.form == Form::Assembly { "assembler" } else { "ir" };
        let clang = clang::back_end(setup, target).words(stage_flags(Some(goal))).words(["-x", language]);
        draft.jobs.run(Step::Assemble, Some(part.side), clang.input("", &part.file).writing(&output));
    }
    if goal != Form::Ir && (goal != Form::Preprocessed || setup.request.stage != Stage::Preprocess) {
        unit.keep(part.side, goal, &output, &mut draft.outputs);
    }
    Ok(output)
}

/// Assembles the PTX of the pass for `target` into machine code for `sm`.
fn cubin(
    unit: &GpuUnit<'_>,
    target: Target,
    ptx: &File,
    sm: Sm,
    draft: &mut Draft,
) -> Result<File, PlanError> {
    let options = ptxas::choose(unit.setup.request, target, &mut draft.report)?;
    let (side, output) =
        (Side::Device(Target::Sm(sm)), draft.jobs.scratch(&format!("{}-{sm}", unit.name), "cubin"));
    draft.jobs.run(Step::Ptxas, Some(side), nvidia::ptxas(unit.setup, &options, sm, ptx, &output)?);
    unit.keep(side, Form::Loadable, &output, &mut draft.outputs);
    Ok(output)
}

/// Asks a pass for the reports that the user wants, under names that tell the targets apart.
fn report_flags(unit: &GpuUnit<'_>, side: Side) -> Vec<OsString> {
    let flags = PassFlags::of(unit.setup.request, side);
    let named = |flag: &str, extension: &str| {
        let mut word = joined(flag, unit.names.report(side));
        word.push(extension);
        word
    };
    let mut words = Vec::new();
    if flags.wants_optimization_record() {
        words.push(named("-foptimization-record-file=", ".opt.yaml"));
    }
    // clang's driver profiles only the host pass.
    if flags.has(&["-ftime-trace"]) || flags.last_value("-ftime-trace=").is_some() {
        const GRANULARITY: &str = "-ftime-trace-granularity=";
        let granularity = flags.last_value(GRANULARITY).map(|value| joined(GRANULARITY, value));
        for word in [named("-ftime-trace=", ".json")].into_iter().chain(granularity) {
            words.extend(["-Xclang".into(), word]);
        }
    }
    words
}
