//! The sources of a build, each with the passes that it needs or already holds.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_options::{Language, Sides};
use fatcc_target::{Target, Vendor};

use crate::decide::targets::{Device, list};
use crate::planner::Planner;
use crate::{Error, File, Form, Pack, Side, Staged, refuse};

/// One source file, or the files that an earlier stage made of one.
pub(crate) struct Unit {
    /// Its place among the request's inputs.
    pub input: usize,
    pub path: PathBuf,
    /// What its outputs are named after.
    pub stem: OsString,
    pub kind: Kind,
}

pub(crate) enum Kind {
    /// C, C++ or anything else that has one pass, by clang's name for the language.
    Plain(String),
    Gpu(GpuUnit),
}

pub(crate) struct GpuUnit {
    pub vendor: Vendor,
    /// The stem, for the names of temporary files.
    pub name: String,
    pub id: Option<OsString>,
    pub host: Option<Part>,
    pub devices: Vec<(Device, Part)>,
    /// Every target of the source, even if its pass does not run now.
    pub targets: Vec<Target>,
}

/// One pass of a unit, as far as it has come.
#[derive(Clone)]
pub(crate) struct Part {
    pub side: Side,
    pub form: Form,
    pub file: File,
}

/// clang's word for the language, and the device's triple.
pub(crate) fn kind_and_triple(target: Target) -> (&'static str, &'static str) {
    match target {
        Target::Sm(_) | Target::Compute(_) => ("cuda", "nvptx64-nvidia-cuda"),
        Target::Amd(id) if id.processor.is_spirv() => ("hip", "spirv64-amd-amdhsa"),
        Target::Amd(_) => ("hip", "amdgcn-amd-amdhsa"),
    }
}

impl Form {
    pub(crate) fn extension(self, vendor: Vendor) -> &'static str {
        match (self, vendor) {
            (Self::Source, Vendor::Nvidia) => "cu",
            (Self::Source, Vendor::Amd) => "hip",
            (Self::Preprocessed, Vendor::Nvidia) => "cui",
            (Self::Preprocessed, Vendor::Amd) => "hipi",
            (Self::Ir, _) => "ll",
            (Self::Bitcode, _) => "bc",
            (Self::Assembly, _) => "s",
            (Self::Object, _) | (Self::Loadable, Vendor::Nvidia) => "o",
            (Self::Loadable, Vendor::Amd) => "out",
        }
    }

    /// Whether a pass in this form can still become `goal`.
    pub(crate) fn leads_to(self, goal: Self) -> bool {
        self <= goal || (self, goal) == (Self::Bitcode, Self::Ir)
    }
}

/// The stem of a file, without the pass's name that clang adds to it.
fn stem_of(path: &Path, staged: bool) -> &OsStr {
    let stem = path.file_stem().unwrap_or_default().as_bytes();
    let added = ["-cuda-nvptx64-", "-hip-amdgcn-", "-hip-spirv64-", "-host-"]
        .iter()
        .find_map(|name| stem.rfind(name));
    OsStr::from_bytes(&stem[..added.filter(|_| staged).unwrap_or(stem.len())])
}

impl<'a> Planner<'a> {
    pub(crate) fn units(&mut self) -> Result<Vec<Unit>, Error> {
        let (mut units, groups) = (Vec::new(), self.staged_groups());
        for (index, input) in self.request.inputs.iter().enumerate() {
            let staged = self.facts.staged.get(&index);
            let stem = stem_of(&input.path, staged.is_some());
            let name = stem.to_string_lossy().into_owned();
            let kind = match (staged, &input.language) {
                (Some(_), _) => match groups.get(&index) {
                    Some(files) => Kind::Gpu(self.staged_unit(name, files)?),
                    None => continue,
                },
                (None, &Language::Gpu(vendor)) => {
                    Kind::Gpu(self.source_unit(name, vendor, Form::Source, &input.path)?)
                }
                (None, &Language::GpuPreprocessed(vendor)) => {
                    Kind::Gpu(self.source_unit(name, vendor, Form::Preprocessed, &input.path)?)
                }
                (None, Language::Other(language)) => Kind::Plain(language.clone()),
                (None, Language::Linker) if input.is_stdin() => {
                    refuse!("name the language of standard input, as in '-x cuda -'")
                }
                (None, Language::Linker) => continue,
            };
            units.push(Unit { input: index, path: input.path.clone(), stem: stem.to_owned(), kind });
        }
        Ok(units)
    }

    fn source_unit(
        &mut self,
        name: String,
        vendor: Vendor,
        form: Form,
        path: &Path,
    ) -> Result<GpuUnit, Error> {
        let part = |side| Part { side, form, file: File::Given(path.to_owned()) };
        let devices = self.devices(vendor)?.into_iter().map(|device| {
            let pass = part(Side::Device(device.target));
            (device, pass)
        });
        let devices = devices.collect();
        let id = self.unit_id(path);
        self.keep_sides(GpuUnit {
            vendor,
            name,
            id,
            host: Some(part(Side::Host)),
            devices,
            targets: Vec::new(),
        })
    }

    /// The staged inputs that hold the passes of each source, by the first of them. They lie in one folder
    /// under clang's names.
    fn staged_groups(&self) -> HashMap<usize, Vec<(usize, &'a Staged)>> {
        let mut groups: HashMap<_, Vec<_>> = HashMap::new();
        for (&index, staged) in &self.facts.staged {
            let path = &self.request.inputs[index].path;
            groups.entry((path.parent(), stem_of(path, true))).or_default().push((index, staged));
        }
        groups.into_values().map(|files| (files[0].0, files)).collect()
    }

    fn staged_unit(&mut self, name: String, files: &[(usize, &Staged)]) -> Result<GpuUnit, Error> {
        let (first_index, first) = files[0];
        let (vendor, path) = (first.vendor, &self.request.inputs[first_index].path);
        let held =
            files.iter().flat_map(|&(index, staged)| staged.parts.iter().map(move |part| (index, part)));
        let held: Vec<_> = held.collect();
        let targets = || {
            held.iter().filter_map(
                |(_, part)| if let Side::Device(target) = part.side { Some(target) } else { None },
            )
        };

        let named = !self.request.targets.is_empty() && targets().next().is_some();
        let wanted = if named {
            self.named_targets(vendor)?
        } else {
            targets().map(|target| (target, None)).collect()
        };
        let take = |planner: &mut Self, side: Side| {
            let &(index, part) = held.iter().find(|(_, part)| part.side == side)?;
            let file = File::Given(planner.request.inputs[index].path.clone());
            let file = part.entry.clone().map_or(file.clone(), |entry| {
                planner.pack(
                    Pack::Extract { member: None, entry },
                    vec![file],
                    (&format!("{name}-{side}-in"), part.form.extension(vendor)),
                )
            });
            Some(Part { side, form: part.form, file })
        };
        let mut devices = Vec::new();
        for device in self.devices_for(&wanted)? {
            let Some(part) = take(self, Side::Device(device.target)) else {
                refuse!(
                    "'{}' holds code for {}, but not for {}; make it again for that target",
                    path.display(),
                    list(targets()),
                    device.target
                );
            };
            devices.push((device, part));
        }
        let host = take(self, Side::Host);
        let id = self.unit_id(first.source.as_deref().unwrap_or(path));
        self.keep_sides(GpuUnit { vendor, name, id, host, devices, targets: Vec::new() })
    }

    fn keep_sides(&mut self, mut unit: GpuUnit) -> Result<GpuUnit, Error> {
        unit.targets = unit.devices.iter().map(|(device, _)| device.target).collect();
        match self.request.sides {
            Sides::Both => {}
            Sides::Host => unit.devices.clear(),
            Sides::Device => unit.host = None,
        }
        if unit.host.is_none() && unit.devices.is_empty() {
            refuse!(
                "'{}' holds no code for the passes that were asked for; drop --offload-host-only or --offload-device-only",
                unit.name
            );
        }
        if !unit.devices.is_empty() {
            self.check_debug_flags(unit.vendor, &unit.targets)?;
        }
        Ok(unit)
    }
}
