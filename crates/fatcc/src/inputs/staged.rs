//! Recognising what an earlier stage wrote: a bundle of passes, or the file of one.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::path_of;
use fatcc_container::bundle::{self, EntryId};
use fatcc_container::{bitcode, elf};
use fatcc_headers::LineMarker;
use fatcc_options::{Input, Offloading, Request, Stage};
use fatcc_plan::{Form, Staged, StagedPart};
use fatcc_target::amd::Feature;
use fatcc_target::{Side, Target, Vendor};

use crate::report::Result;

pub(super) fn recognize(request: &Request, input: &Input, bytes: &[u8]) -> Result<Option<Staged>> {
    let text_form = match input.language.name() {
        "cuda-cpp-output" | "hip-cpp-output" => Some(Form::Preprocessed),
        "ir" => Some(Form::Ir),
        "assembler" => Some(Form::Assembly),
        // The link takes objects as they are, bundled or not.
        "none" if request.stage <= Stage::Object && bytes.starts_with(elf::MAGIC) => None,
        _ => return Ok(None),
    };
    let kind = input.language.offloading();

    if let Some(entries) = text_form.map(|_| bundle::read(bytes)).transpose()?.flatten() {
        let mut parts = Vec::new();
        for entry in entries.iter().filter(|entry| !entry.bytes.is_empty()) {
            let side = if entry.is_host() {
                Side::Host
            } else {
                Side::Device(Target::parse_or_unlisted(&EntryId::parse(&entry.id).target)?)
            };
            parts.extend(form_of(&entry.bytes, text_form).map(|form| StagedPart {
                side,
                form,
                entry: Some(entry.id.clone()),
            }));
        }
        let source = entries.first().and_then(|entry| source_of(&entry.bytes));
        let of_devices = parts.iter().find_map(|part| {
            if let Side::Device(target) = part.side { Some(kind_for(target)) } else { None }
        });
        return Ok(of_devices.or(kind).map(|kind| Staged { kind, parts, source }));
    }

    let Some(form) = form_of(bytes, text_form) else { return Ok(None) };
    let found = match target_in_name(&input.path)
        .filter(|_| form <= Form::Bitcode)
        .or_else(|| target_in(bytes, form))
    {
        Some(target) => Some((kind_for(target), Side::Device(target))),
        None if form == Form::Preprocessed => kind.zip(side_of_pass(request, &input.path)),
        None if bytes.contains_str("__cuda_fatbin_wrapper") && !bytes.starts_with(elf::MAGIC) => {
            Some((Offloading::Cuda, Side::Host))
        }
        None if bytes.contains_str("__hip_fatbin_wrapper") && !bytes.starts_with(elf::MAGIC) => {
            Some((Offloading::Hip, Side::Host))
        }
        // Bitcode does not show its target without being decoded.
        None => match side_of_pass(request, &input.path).filter(|_| form == Form::Bitcode) {
            Some(side @ Side::Device(target)) => Some((kind_for(target), side)),
            _ => None,
        },
    };
    Ok(found.map(|(kind, side)| Staged {
        kind,
        parts: vec![StagedPart { side, form, entry: None }],
        source: source_of(bytes),
    }))
}

fn kind_for(target: Target) -> Offloading {
    Offloading::usual_for(target.vendor())
}

/// The one pass that a file with no target in its name is for, if the command line tells.
fn side_of_pass(request: &Request, path: &Path) -> Option<Side> {
    match (request.sides, &request.targets[..]) {
        (
            fatcc_options::Sides::Device,
            [fatcc_options::TargetEdit::Add(target @ (Target::Sm(_) | Target::Amd(_)))],
        ) => Some(Side::Device(*target)),
        (fatcc_options::Sides::Host, _) => Some(Side::Host),
        _ => path.to_string_lossy().contains("-host-").then_some(Side::Host),
    }
}

/// `text_form` is what the file's name says, which the bytes of a binary form outrank.
fn form_of(bytes: &[u8], text_form: Option<Form>) -> Option<Form> {
    match bytes {
        _ if bytes.starts_with(bitcode::MAGIC) => Some(Form::Bitcode),
        _ if bytes.starts_with(elf::MAGIC)
            && matches!(fatcc_container::target_of(bytes), Some(Target::Sm(_))) =>
        {
            Some(Form::Loadable)
        }
        _ if bytes.starts_with(elf::MAGIC) => {
            Some(if elf::is_object(bytes) { Form::Object } else { Form::Loadable })
        }
        // With -fgpu-rdc, HIP's assembly stage holds IR for the device.
        _ if bytes.starts_with(b"; ModuleID") => Some(Form::Ir),
        _ => text_form,
    }
}

/// The target in clang's name for the file of one pass.
fn target_in_name(path: &Path) -> Option<Target> {
    let stem = path.file_stem()?.to_str()?;
    let (_, pass) = stem.rsplit_once("-cuda-nvptx").or(stem.rsplit_once("-hip-amd"))?;
    let (_, target) = pass.split_once("-nvidia-cuda-").or(pass.split_once("-amd-amdhsa-"))?;
    Target::parse_or_unlisted(target).ok()
}

fn target_in(bytes: &[u8], form: Form) -> Option<Target> {
    let between =
        |start: &str, end: &str| bytes.split_once_str(start)?.1.split_once_str(end)?.0.to_str().ok();
    let target = match form {
        Form::Source | Form::Preprocessed | Form::Bitcode => None,
        Form::Ir => {
            let architecture =
                between("\ntarget triple = \"", "-").filter(|name| Vendor::of_triple(name).is_some())?;
            // clang 24 has the processor in the triple, and the features in flags of the module.
            let mut id = between("\"target-cpu\"=\"", "\"").unwrap_or(architecture).to_owned();
            let features = between("\"target-features\"=\"", "\"").unwrap_or_default();
            for name in Feature::ALL.map(Feature::name) {
                let flagged = between(&format!("!\"amdgpu.{name}\", i32 "), "}")
                    .map(|on| if on == "0" { "-" } else { "+" });
                let sign = flagged.or(features.split(',').find_map(|feature| feature.strip_suffix(name)));
                id.extend(sign.map(|sign| format!(":{name}{sign}")));
            }
            Target::parse_or_unlisted(&id).ok()
        }
        Form::Assembly => between(".amdgcn_target \"", "\"")
            .and_then(|id| Target::parse_or_unlisted(&EntryId::parse(&format!("hip-{id}")).target).ok())
            .or_else(|| fatcc_container::target_of(bytes)),
        Form::Object | Form::Loadable => fatcc_container::target_of(bytes),
    };
    target.map(|target| if let Target::Compute(sm) = target { Target::Sm(sm) } else { target })
}

/// The source that preprocessed text came from, by its first line marker.
fn source_of(bytes: &[u8]) -> Option<PathBuf> {
    let marker = LineMarker::parse(bytes.lines().next()?).filter(|marker| marker.line == 1)?;
    Some(path_of(&marker.path()).to_owned())
}
