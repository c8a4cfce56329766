//! The host pass, and getting the device code into what it writes.

use std::path::PathBuf;

use fatcc_exec::File;
use fatcc_options::{Flag, FlagRole, Language};
use fatcc_target::{Side, Vendor};

use super::bundle;
use super::pass::{self, GpuUnit};
use crate::draft::{Draft, Jobs, UNUSED};
use crate::error::refuse;
use crate::flags::PassFlags;
use crate::names::extension;
use crate::setup::Setup;
use crate::tools::clang::{self, stage_flags};
use crate::tools::nvcc;
use crate::unit::{Part, PlannedImage};
use crate::{Container, Form, Pack, PlanError, Step};

/// Adds the jobs that bring the host pass to the form `goal`, with `embedded` in it, and returns the file.
/// `destination` is given if that file is one of the user's outputs.
pub(super) fn code(
    unit: &GpuUnit<'_>,
    part: &Part,
    goal: Form,
    embedded: Option<&File>,
    destination: Option<PathBuf>,
    jobs: &mut Jobs,
) -> Result<File, PlanError> {
    if part.form == goal {
        return Ok(part.file.clone());
    }
    if !part.can_become(goal) {
        refuse!("the host code of '{}' is already past the stage that was asked for", unit.name);
    }
    let (setup, vendor, stem) = (unit.setup, unit.passes.vendor, format!("{}-host", unit.name));
    let (output, side_outputs) =
        pass::output(setup, &stem, extension(goal, unit.passes.kind), destination, jobs);
    if part.is_source() {
        let clang = unit.clang(part)?.words(side_outputs).words(stage_flags(Some(goal)));
        let clang = match (embedded, setup.embedded(vendor).0) {
            (None, _) => clang,
            (Some(file), Container::Offloading) => {
                clang.words(["-Xclang"]).input("-fembed-offload-object=", file)
            }
            (Some(file), Container::Fatbin | Container::Bundle) => {
                clang.words(["-Xclang", "-fcuda-include-gpubinary", "-Xclang"]).input("", file)
            }
        };
        unit.add_pass(part, clang, Some(output.clone()), jobs);
    } else {
        let flags = clang::users_flags(setup.request, Side::Host, &Language::Other("ir".into()));
        let clang = clang::command(setup).words(flags).words(stage_flags(Some(goal)));
        let clang = match part.form {
            Form::Assembly => clang.words(["-g0", "-x", "assembler"]),
            // The IR has been optimised already, and a second round would change the code.
            _ => clang.words(["-Xclang", "-disable-llvm-passes", "-x", "ir"]),
        };
        jobs.run(Step::Assemble, Some(Side::Host), clang.input("", &part.file).writing(&output));
    }
    Ok(output)
}

/// The host pass at an early stage. If the object will embed device code, this embeds an empty fat binary
/// for a later stage to fill in.
pub(super) fn code_without_devices(
    unit: &GpuUnit<'_>,
    part: &Part,
    goal: Form,
    jobs: &mut Jobs,
) -> Result<File, PlanError> {
    let (setup, vendor) = (unit.setup, unit.passes.vendor);
    let embeds =
        goal != Form::Preprocessed && !unit.passes.devices.is_empty() && !setup.bundles_objects(vendor);
    let placeholder = embeds.then(|| jobs.placeholder(setup.embedded(vendor).0));
    code(unit, part, goal, placeholder.as_ref(), None, jobs)
}

/// The object that holds a whole unit.
pub(super) fn fat_object(
    unit: &GpuUnit<'_>,
    host: &Part,
    images: &[PlannedImage],
    destination: Option<PathBuf>,
    draft: &mut Draft,
) -> Result<File, PlanError> {
    let (setup, vendor) = (unit.setup, unit.passes.vendor);
    if setup.request.relocatable && setup.request.last_value("-flto").is_some() {
        let text = "'-flto' has no effect on sources built with -fgpu-rdc; -foffload-lto optimises their device code";
        draft.report.warn(setup.request, UNUSED, text)?;
    }
    if setup.request.new_driver == Some(false)
        && setup.relocatable_container(vendor) == Some(Container::Offloading)
    {
        let text = "'--no-offload-new-driver' has no effect, since this clang has no other driver; \
                    for CUDA, --cuda-emit-nvcc-abi gives nvcc's format";
        draft.report.warn(setup.request, UNUSED, text)?;
    }
    if setup.bundles_objects(vendor) {
        let mut parts = bundle::parts(images);
        parts.push((Side::Host, code_without_devices(unit, host, Form::Object, &mut draft.jobs)?));
        return Ok(bundle::of_stage(unit, Form::Object, parts, draft));
    }

    let fat_binary = bundle::for_embedding(unit, images, draft)?;
    let Draft { jobs, report, .. } = draft;
    let object = match flag_against_placeholder(setup) {
        Some(flag) if host.is_source() => {
            let reason = format!("with {flag} it cannot be filled in afterwards");
            report.explain("host pass", "waits for the fat binary", reason, "dropping that flag");
            code(unit, host, Form::Object, Some(&fat_binary), destination, jobs)?
        }
        _ => {
            let reason = "the fat binary is put into its object afterwards";
            report.explain("host pass", "runs beside the device passes", reason, "--offload-jobs=1");
            let object = code_without_devices(unit, host, Form::Object, jobs)?;
            let embed = Pack::Embed(setup.embedded(vendor).1.to_owned());
            jobs.pack(embed, vec![object, fat_binary], &unit.name, "o")
        }
    };
    let object = with_nvccs_linkage(unit, object, jobs)?;
    Ok(with_own_module_id(unit, object, jobs))
}

fn with_nvccs_linkage(unit: &GpuUnit<'_>, mut object: File, jobs: &mut Jobs) -> Result<File, PlanError> {
    let (setup, request) = (unit.setup, unit.setup.request);
    if unit.passes.vendor != Vendor::Nvidia || is_stream(&object) {
        return Ok(object);
    }
    let lto = PassFlags::of(request, Side::Host)
        .iter()
        .map(Flag::text)
        .rfind(|flag| !request.relocatable && (flag.starts_with("-flto") || *flag == "-fno-lto"));
    for (edit, flag) in nvcc::linkage_edits(setup) {
        if lto.is_some_and(|flag| flag != "-fno-lto") {
            refuse!("clang cannot give '{flag}=true' with -flto; drop -flto, or pass {flag}=false");
        }
        object = jobs.pack(Pack::Edit(edit), vec![object], &format!("{}-edited", unit.name), "o");
    }
    Ok(object)
}

fn is_stream(file: &File) -> bool {
    matches!(file, File::Given(path) if path.starts_with("/dev") && !path.starts_with("/dev/shm"))
}

/// In nvcc's format, clang ignores the unit id when it names the module, so names can collide.
fn with_own_module_id(unit: &GpuUnit<'_>, object: File, jobs: &mut Jobs) -> File {
    let has_module = unit.setup.relocatable_container(unit.passes.vendor) == Some(Container::Fatbin);
    match &unit.passes.id {
        // With the user's own id, the object stays equal to clang's.
        Some(id) if has_module && !is_stream(&object) && unit.setup.request.unit_id.is_none() => jobs.pack(
            Pack::ModuleId(id.to_string_lossy().into_owned()),
            vec![object],
            &format!("{}-module", unit.name),
            "o",
        ),
        _ => object,
    }
}

/// The flag, if any, under which filling in a placeholder would not give the object that clang gives.
fn flag_against_placeholder(setup: Setup<'_>) -> Option<String> {
    let mut flags = PassFlags::of(setup.request, Side::Host).iter();
    if let Some(flag) =
        flags.find(|flag| matches!(flag.role, FlagRole::Instrumentation | FlagRole::SideOutput))
    {
        return Some(flag.text().to_owned());
    }
    let triple = setup.host_triple();
    let is_elf64 =
        triple.contains("linux") && triple.split('-').next().is_some_and(|arch| arch.contains("64"));
    (!is_elf64).then(|| format!("--target={triple}"))
}
