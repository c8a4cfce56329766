//! What each stage writes for a unit: one file or many.

use std::path::PathBuf;

use fatcc_options::{Sides, Stage};
use fatcc_target::{Target, Vendor};

use crate::clang_flags::stage_flags;
use crate::fat_binary::Image;
use crate::planner::Planner;
use crate::unit::{GpuUnit, Kind, Part, Unit};
use crate::{Action, Error, File, Form, Side, Step, refuse};

/// The object of a unit, on its way to the link.
pub(crate) struct Object {
    /// The place of its source among the request's inputs.
    pub input: usize,
    pub file: File,
    /// Its device code, if that has yet to be linked.
    pub relocatable: Vec<Image>,
}

/// Files for the user, each with the name that it has unless `-o` gives one.
type Products = Vec<(PathBuf, File)>;

impl Planner<'_> {
    /// Adds the jobs and outputs of one unit. Returns its object, if there is a link to come.
    pub(crate) fn build(&mut self, unit: &Unit) -> Result<Option<Object>, Error> {
        let mut relocatable = Vec::new();
        let products = match (&unit.kind, self.goal()?) {
            (Kind::Plain(language), goal) => self.plain(unit, language, goal)?,
            (Kind::Gpu(gpu), None) => self.check_passes(gpu)?,
            (Kind::Gpu(gpu), Some(goal)) => {
                self.keep_early_stages(gpu, goal)?;
                match (&gpu.host, goal) {
                    (Some(host), Form::Object) if !gpu.devices.is_empty() => {
                        self.whole_object(unit, gpu, host, &mut relocatable)?
                    }
                    (None, Form::Object) => self.device_objects(unit, gpu)?,
                    _ => self.early_stage(unit, gpu, goal)?,
                }
            }
        };
        let object = products.first().filter(|_| self.links()).map(|(_, file)| Object {
            input: unit.input,
            file: file.clone(),
            relocatable,
        });
        if object.is_none() {
            self.deliver_products(unit, products)?;
        }
        self.deliver_depfile(unit);
        Ok(object)
    }

    /// The form that the request stops at; `None` if it writes no code.
    fn goal(&self) -> Result<Option<Form>, Error> {
        Ok(match (self.request.stage, self.request.emit_llvm) {
            (Stage::Dependencies | Stage::Syntax, _) => None,
            (Stage::Preprocess, _) => Some(Form::Preprocessed),
            (Stage::Assembly, true) => Some(Form::Ir),
            (Stage::Assembly, false) => Some(Form::Assembly),
            (_, true) if self.links() => refuse!("-emit-llvm cannot be used when linking; add -c or -S"),
            (_, true) => Some(Form::Bitcode),
            (_, false) => Some(Form::Object),
        })
    }

    fn plain(&mut self, unit: &Unit, language: &str, goal: Option<Form>) -> Result<Products, Error> {
        let extension = match goal {
            _ if language.ends_with("-header") => "pch",
            Some(Form::Preprocessed) | None => "i",
            Some(form) => form.extension(Vendor::Nvidia),
        };
        let name = self.named(unit, "", extension);
        let (output, side_outputs) =
            self.pass_output(&unit.stem.to_string_lossy(), extension, self.destination(&name).as_deref());
        let output = goal.map(|_| output);
        let clang = self
            .clang()
            .words(self.users_flags(Side::Host, language))
            .words(self.straight_flags()?)
            .words(self.toolkit_headers());
        let pass = self.pass(
            clang.words(side_outputs).words(stage_flags(goal)),
            language,
            &File::Given(unit.path.clone()),
            output.clone(),
        );
        self.add(Step::Compile, None, Action::Pass(pass));
        Ok(output.map(|file| (name, file)).into_iter().collect())
    }

    /// C and C++ files beside CUDA or HIP ones call the runtime too.
    fn toolkit_headers(&self) -> Vec<PathBuf> {
        let cuda = self
            .toolchain
            .cuda
            .iter()
            .flat_map(|cuda| [&cuda.include].into_iter().chain(&cuda.more_includes))
            .cloned();
        let folders = cuda.chain(self.toolchain.rocm.iter().map(|rocm| rocm.root.join("include")));
        let flags = folders
            .filter(|folder| folder.as_os_str() != "/usr/include")
            .flat_map(|folder| ["-isystem".into(), folder]);
        let platform = self.toolchain.rocm.iter().map(|_| "-D__HIP_PLATFORM_AMD__".into());
        if crate::straight_for(self.request).is_some() { Vec::new() } else { flags.chain(platform).collect() }
    }

    fn check_passes(&mut self, gpu: &GpuUnit) -> Result<Products, Error> {
        for part in gpu
            .devices
            .iter()
            .map(|(_, part)| part)
            .chain(&gpu.host)
            .filter(|part| part.form <= Form::Preprocessed)
        {
            let clang = self.gpu_clang(gpu, part)?.words(stage_flags(None));
            self.gpu_pass(gpu, part, clang, None);
        }
        Ok(Vec::new())
    }

    /// Host and device code, as an object.
    fn whole_object(
        &mut self,
        unit: &Unit,
        gpu: &GpuUnit,
        host: &Part,
        relocatable: &mut Vec<Image>,
    ) -> Result<Products, Error> {
        let images = self.all_images(gpu)?;
        let name = self.named(unit, "", "o");
        if self.request.relocatable {
            relocatable.clone_from(&images);
        }
        if self.bundles_object(gpu) && self.request.bundle == Some(false) && !self.links() {
            let object = self.host_code(gpu, host, Form::Object, None, None)?;
            let devices = images
                .into_iter()
                .map(|(target, file)| (self.named_for(unit, Side::Device(target), "bc"), file));
            return Ok([(name, object)].into_iter().chain(devices).collect());
        }
        let object = self.fat_object(gpu, host, &images, self.destination(&name).as_deref())?;
        if self.links() {
            self.keep_temporary(gpu, Side::Host, Form::Object, &object);
        }
        self.explain_files("one object that holds the code for every target", "a linker takes nothing else");
        Ok(vec![(name, object)])
    }

    /// Device code alone, as far as it goes without the host.
    fn device_objects(&mut self, unit: &Unit, gpu: &GpuUnit) -> Result<Products, Error> {
        let (request, vendor) = (self.request, gpu.vendor);
        if self.links() {
            refuse!(
                "'{}' holds only device code, so it cannot be linked into a program; add the host's file, or -c",
                unit.path.display()
            );
        }
        let form = match vendor {
            _ if request.relocatable && self.links_bitcode(vendor) => Form::Bitcode,
            Vendor::Amd if request.emit_relocatable => Form::Object,
            _ => Form::Loadable,
        };
        let images = self.all_images(gpu)?;
        if self.bundles(vendor == Vendor::Amd && form == Form::Loadable) {
            if form == Form::Loadable {
                return Ok(vec![(
                    self.fat_binary_name(unit, vendor),
                    self.fat_binary(vendor, &images, &gpu.name)?,
                )]);
            }
            let parts = images.into_iter().map(|(target, file)| (Side::Device(target), file)).collect();
            return Ok(vec![(self.bundle_name(unit, gpu, form), self.stage_bundle(gpu, form, parts)?)]);
        }
        let mut products = Products::new();
        for (target, file) in images {
            match target {
                // PTX is a file of its own only where it is all that was asked for.
                Target::Compute(sm)
                    if gpu
                        .devices
                        .iter()
                        .any(|(device, _)| device.target == Target::Sm(sm) && !device.cubins.is_empty()) => {}
                Target::Compute(sm) => {
                    products.push((self.named_for(unit, Side::Device(Target::Sm(sm)), "s"), file))
                }
                _ => {
                    products.push((self.named_for(unit, Side::Device(target), form.extension(vendor)), file))
                }
            }
        }
        Ok(products)
    }

    /// Preprocessed source, IR or assembly; or any stage of the host alone.
    fn early_stage(&mut self, unit: &Unit, gpu: &GpuUnit, goal: Form) -> Result<Products, Error> {
        let vendor = gpu.vendor;
        let name = self.named(unit, "", goal.extension(vendor));
        let destination = self.destination(&name);
        if let (Some(host), true) = (&gpu.host, gpu.devices.is_empty()) {
            return Ok(vec![(name, self.host_code(gpu, host, goal, None, destination.as_deref())?)]);
        }
        let embeds = goal != Form::Preprocessed && !self.bundles_object(gpu);
        if let Some(host) = gpu.host.as_ref().filter(|host| {
            embeds
                && vendor == Vendor::Nvidia
                && self.request.bundle.is_none()
                && host.form <= Form::Preprocessed
        }) {
            self.explain_files(
                "the host's file, with the fat binary in it",
                "it is clang's default for CUDA",
            );
            let images = self.all_images(gpu)?;
            let blob = self.blob(gpu, &images)?;
            return Ok(vec![(name, self.host_code(gpu, host, goal, Some(&blob), destination.as_deref())?)]);
        }

        let device_goal = if goal == Form::Assembly && self.links_bitcode(vendor) { Form::Ir } else { goal };
        let mut parts = Vec::new();
        for (device, part) in &gpu.devices {
            parts.push((part.side, self.device_code(gpu, device.target, part, device_goal)?));
        }
        if let Some(host) = &gpu.host {
            // The next stage fills the placeholder in.
            let placeholder = embeds.then(|| self.placeholder(self.embedded(vendor).0));
            parts.push((Side::Host, self.host_code(gpu, host, goal, placeholder.as_ref(), None)?));
        }
        if self.bundles(gpu.host.is_some()) {
            let (name, form) = if gpu.host.is_some() {
                (name, goal)
            } else {
                (self.bundle_name(unit, gpu, device_goal), device_goal)
            };
            return Ok(vec![(name, self.stage_bundle(gpu, form, parts)?)]);
        }
        let name_of = |side| {
            if side == Side::Host {
                name.clone()
            } else {
                self.named_for(unit, side, device_goal.extension(vendor))
            }
        };
        Ok(parts.into_iter().map(|(side, file)| (name_of(side), file)).collect())
    }

    /// Whether the passes go into one file.
    fn bundles(&mut self, by_default: bool) -> bool {
        let bundles = self.request.bundle.unwrap_or(by_default);
        let reason = match (self.request.bundle, self.request.sides) {
            (Some(_), _) => "the command line says so",
            (None, Sides::Both) => "build tools and caches expect one output from a whole compile",
            (None, _) => "it is clang's default for device code at this stage",
        };
        self.explain_files(
            if bundles { "one file that holds every pass" } else { "a file for each pass" },
            reason,
        );
        bundles
    }

    fn explain_files(&mut self, choice: &str, reason: &str) {
        self.explain(
            "outputs",
            choice,
            reason,
            "--gpu-bundle-output, --no-gpu-bundle-output, --offload-device-only",
        );
    }

    /// For `-save-temps`: the stages that the real compile passes through without writing them. They are
    /// made beside it, so that keeping them cannot change the code.
    fn keep_early_stages(&mut self, gpu: &GpuUnit, goal: Form) -> Result<(), Error> {
        if self.request.save_temps.is_none() {
            return Ok(());
        }
        for form in
            [Form::Preprocessed, Form::Bitcode, Form::Assembly].into_iter().filter(|&form| form < goal)
        {
            // PTX is a stage of the real compile.
            let skipped =
                form == Form::Assembly && (gpu.vendor == Vendor::Nvidia || self.links_bitcode(gpu.vendor));
            for (device, part) in gpu.devices.iter().filter(|(_, part)| part.form < form && !skipped) {
                self.device_code(gpu, device.target, part, form)?;
            }
            if let Some(host) = gpu.host.as_ref().filter(|host| host.form < form) {
                let embeds =
                    form != Form::Preprocessed && !gpu.devices.is_empty() && !self.bundles_object(gpu);
                let placeholder = embeds.then(|| self.placeholder(self.embedded(gpu.vendor).0));
                let file = self.host_code(gpu, host, form, placeholder.as_ref(), None)?;
                self.keep_temporary(gpu, Side::Host, form, &file);
            }
        }
        Ok(())
    }
}
