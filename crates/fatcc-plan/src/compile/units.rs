//! Sorting the inputs into units.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use fatcc_exec::File;
use fatcc_options::{Language, Offloading, Request, Sides};
use fatcc_target::{Side, Vendor};

use crate::decide::targets::{self, list};
use crate::decide::{ptxas, unit_id};
use crate::draft::{Jobs, Report};
use crate::error::refuse;
use crate::names::extension;
use crate::setup::Setup;
use crate::unit::{Part, Passes, SourceUnit, UnitKind};
use crate::{Facts, Form, Pack, PlanError, Staged};

/// A file that an earlier stage wrote, and what it holds.
type StagedFile<'a> = (&'a Path, &'a Staged);

/// The units, in the order of their first inputs. The only jobs that it adds take bundles apart.
pub(crate) fn units(
    setup: Setup<'_>,
    facts: &Facts,
    jobs: &mut Jobs,
    report: &mut Report,
) -> Result<Vec<SourceUnit>, PlanError> {
    let (mut units, groups) = (Vec::new(), staged_groups(setup.request, facts));
    let is_drivers = facts.driver_offloads(setup.request).is_some();
    for (index, input) in setup.request.inputs.iter().enumerate() {
        let (path, is_staged) = (&input.path, facts.staged.contains_key(&index));
        let stem = if is_staged { source_stem(path) } else { path.file_stem().unwrap_or_default() };
        let mut kind = match input.language {
            _ if input.language != Language::Linker && is_drivers => UnitKind::Plain(input.language.clone()),
            _ if is_staged => match groups.get(&index) {
                Some(files) => UnitKind::Gpu(staged_passes(setup, facts, files, jobs, report)?),
                None => continue,
            },
            Language::Gpu(kind) => {
                UnitKind::Gpu(source_passes(setup, facts, path, kind, Form::Source, report)?)
            }
            Language::GpuPreprocessed(kind) => {
                UnitKind::Gpu(source_passes(setup, facts, path, kind, Form::Preprocessed, report)?)
            }
            Language::Other(_) => UnitKind::Plain(input.language.clone()),
            Language::Linker if input.is_stdin() => {
                refuse!("name the language of standard input, as in '-x cuda -'")
            }
            Language::Linker => continue,
        };
        if let UnitKind::Gpu(passes) = &mut kind {
            keep_wanted_sides(setup.request, passes, stem, report)?;
        }
        units.push(SourceUnit { input: index, path: path.clone(), stem: stem.to_owned(), kind });
    }
    Ok(units)
}

fn source_passes(
    setup: Setup<'_>,
    facts: &Facts,
    path: &Path,
    kind: Offloading,
    form: Form,
    report: &mut Report,
) -> Result<Passes, PlanError> {
    let request = setup.request;
    let vendor = kind.vendor();
    match vendor {
        Vendor::Nvidia if request.device_lto && !request.relocatable => {
            refuse!("in CUDA, -foffload-lto needs -fgpu-rdc; add that, or drop it")
        }
        Vendor::Amd
            if request.emit_relocatable && (request.relocatable || request.sides != Sides::Device) =>
        {
            refuse!(
                "-fhip-emit-relocatable needs --offload-device-only, and no -fgpu-rdc; change those, or drop it"
            )
        }
        _ => {}
    }
    let part = |side| Part { side, form, file: File::Given(path.to_owned()) };
    let (mut devices, mut targets) = (Vec::new(), Vec::new());
    for device in targets::devices(setup, facts, vendor, report)? {
        let target = device.target;
        targets.push(target);
        devices.push((device, part(Side::Device(target))));
    }
    let id = unit_id::choose(setup.request, facts, path, report);
    Ok(Passes { kind, vendor, id, host: Some(part(Side::Host)), devices, targets })
}

/// The stem of a staged file, without the pass's name that clang adds to it.
fn source_stem(path: &Path) -> &OsStr {
    let stem = path.file_stem().unwrap_or_default().as_bytes();
    let added = ["-cuda-nvptx64-", "-hip-amdgcn-", "-hip-amdgpu", "-hip-spirv64-", "-host-"]
        .iter()
        .find_map(|name| stem.rfind(name));
    OsStr::from_bytes(&stem[..added.unwrap_or(stem.len())])
}

/// The staged files of each source, by the index of the first. They lie in one folder under clang's names.
fn staged_groups<'a>(request: &'a Request, facts: &'a Facts) -> HashMap<usize, Vec<StagedFile<'a>>> {
    let (mut firsts, mut groups) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    for (&index, staged) in &facts.staged {
        let path = request.inputs[index].path.as_path();
        let first = *firsts.entry((path.parent(), source_stem(path))).or_insert(index);
        groups.entry(first).or_default().push((path, staged));
    }
    groups
}

fn staged_passes(
    setup: Setup<'_>,
    facts: &Facts,
    files: &[StagedFile<'_>],
    jobs: &mut Jobs,
    report: &mut Report,
) -> Result<Passes, PlanError> {
    let (path, Staged { kind, source, .. }) = files[0];
    let mut held = Vec::new();
    for part in files.iter().flat_map(|(_, staged)| &staged.parts) {
        if let Side::Device(target) = part.side {
            held.push(target);
        }
    }
    let wanted = if setup.request.targets.is_empty() || held.is_empty() {
        held.iter().map(|&target| (target, None)).collect()
    } else {
        targets::named(setup, facts, kind.vendor(), report)?
    };

    let (mut devices, mut targets) = (Vec::new(), Vec::new());
    for device in targets::devices_for(setup, &wanted, report)? {
        let target = device.target;
        let Some(part) = staged_part(files, Side::Device(target), jobs) else {
            refuse!(
                "'{}' holds code for {}, but not for {target}; make it again for that target",
                path.display(),
                list(held)
            );
        };
        targets.push(target);
        devices.push((device, part));
    }
    let host = staged_part(files, Side::Host, jobs);
    let id = unit_id::choose(setup.request, facts, source.as_deref().unwrap_or(path), report);
    Ok(Passes { kind: *kind, vendor: kind.vendor(), id, host, devices, targets })
}

/// One pass as a file of its own, if any of `files` holds it.
fn staged_part(files: &[StagedFile<'_>], side: Side, jobs: &mut Jobs) -> Option<Part> {
    for &(path, staged) in files {
        let Some(part) = staged.parts.iter().find(|part| part.side == side) else { continue };
        let mut file = File::Given(path.to_owned());
        if let Some(entry) = part.entry.clone() {
            let stem = format!("{}-{side}-in", source_stem(path).display());
            file = jobs.pack(
                Pack::Extract { member: None, entry },
                vec![file],
                &stem,
                extension(part.form, staged.kind),
            );
        }
        return Some(Part { side, form: part.form, file });
    }
    None
}

fn keep_wanted_sides(
    request: &Request,
    passes: &mut Passes,
    stem: &OsStr,
    report: &mut Report,
) -> Result<(), PlanError> {
    match request.sides {
        Sides::Both => {}
        Sides::Host => passes.devices.clear(),
        Sides::Device => passes.host = None,
    }
    if !passes.devices.is_empty() {
        ptxas::check_debug_flags(request, passes.vendor, &passes.targets, report)?;
    } else if passes.host.is_none() {
        refuse!(
            "'{}' holds no code for the passes that were asked for; drop --offload-host-only or --offload-device-only",
            stem.display()
        );
    }
    Ok(())
}
