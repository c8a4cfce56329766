//! Packing the device code of a unit into one file.

use fatcc_target::{Target, Vendor};

use crate::decide::ptxas::Debug;
use crate::decide::targets::Device;
use crate::planner::Planner;
use crate::unit::{GpuUnit, Part, kind_and_triple};
use crate::{Command, Container, Error, File, Form, Layout, Pack, Side, Step, refuse};

/// Device code, and what it is for.
pub(crate) type Image = (Target, File);

const DEFAULT_ZSTD_LEVEL: i32 = 3;

impl Planner<'_> {
    /// What a GPU or the device linker is given for one pass: machine code, PTX to embed, or bitcode.
    pub(crate) fn images(
        &mut self,
        unit: &GpuUnit,
        device: &Device,
        part: &Part,
    ) -> Result<Vec<Image>, Error> {
        let target = device.target;
        let form = match target {
            _ if self.request.relocatable && self.links_bitcode(unit.vendor) => Form::Bitcode,
            Target::Amd(_) if self.request.emit_relocatable && unit.host.is_none() => Form::Object,
            Target::Sm(sm) if part.form <= Form::Assembly => {
                let ptx = self.device_code(unit, target, part, Form::Assembly)?;
                let mut images = Vec::new();
                for &code in &device.cubins {
                    images.push((Target::Sm(code), self.cubin(unit, target, &ptx, code)?));
                }
                images.extend(device.embeds_ptx.then_some((Target::Compute(sm), ptx)));
                return Ok(images);
            }
            _ => Form::Loadable,
        };
        Ok(vec![(target, self.device_code(unit, target, part, form)?)])
    }

    pub(crate) fn all_images(&mut self, unit: &GpuUnit) -> Result<Vec<Image>, Error> {
        let images = unit.devices.iter().map(|(device, part)| self.images(unit, device, part));
        Ok(images.collect::<Result<Vec<_>, Error>>()?.concat())
    }

    /// The file that the vendor's runtime loads.
    pub(crate) fn fat_binary(&mut self, vendor: Vendor, images: &[Image], stem: &str) -> Result<File, Error> {
        let files = images.iter().map(|(_, file)| file.clone()).collect();
        match vendor {
            Vendor::Amd => {
                // clang calls the empty host entry x86-64 on every machine.
                let host = if self.toolchain.clang.major < 20 {
                    "host-x86_64-unknown-linux--"
                } else {
                    "host-x86_64-unknown-linux-gnu-"
                };
                let is_spirv =
                    |(target, _): &Image| matches!(target, Target::Amd(id) if id.processor.is_spirv());
                let kind = if images.iter().all(is_spirv) { "hip" } else { "hipv4" };
                let devices = images
                    .iter()
                    .map(|&(target, _)| format!("{kind}-{}--{target}", kind_and_triple(target).1));
                let ids = [host.to_owned()].into_iter().chain(devices).collect();
                let pack =
                    Pack::Bundle { ids, layout: Layout::Binary(4096), compression: self.compression()? };
                Ok(self.pack(pack, files, (stem, "hipfb")))
            }
            Vendor::Nvidia if self.cuda()?.fatbinary.is_none() => Ok(self.pack(
                Pack::Fatbin(images.iter().map(|(target, _)| target.to_string()).collect()),
                files,
                (stem, "fatbin"),
            )),
            Vendor::Nvidia => {
                let output = self.scratch(stem, "fatbin");
                let command =
                    self.fatbinary(images, |command| command.words(["--create"]).output("", &output))?;
                self.run(Step::Fatbinary, None, command);
                Ok(output)
            }
        }
    }

    /// NVIDIA's packer, with `output` adding the words that say what it writes.
    pub(crate) fn fatbinary(
        &mut self,
        images: &[Image],
        output: impl FnOnce(Command) -> Command,
    ) -> Result<Command, Error> {
        let (request, cuda) = (self.request, self.cuda()?);
        let Some(program) = &cuda.fatbinary else {
            refuse!("'{}' has no fatbinary; install a full toolkit", cuda.root.display())
        };
        let mut options = Vec::new();
        for &(image, _) in images {
            if let Target::Sm(sm) | Target::Compute(sm) = image {
                options.push((image, self.ptxas(Target::Sm(sm))?));
            }
        }
        let mut command = output(Command::new(program).words(["-64"]));
        command = command.words(options.iter().any(|(_, ptxas)| ptxas.debug == Debug::Full).then_some("-g"));
        let embedded = options
            .iter()
            .rfind(|(image, _)| request.jit_matches_ptxas && matches!(image, Target::Compute(_)));
        command = command.words(embedded.map(|(_, ptxas)| format!("--cmdline={}", ptxas.recorded())));
        command = command.words(request.compress.then_some("--compress-all"));
        for (image, file) in images {
            let (kind, sm) = match image {
                Target::Sm(sm) => ("elf", sm),
                Target::Compute(sm) => ("ptx", sm),
                Target::Amd(_) => continue,
            };
            command = command.input(format!("--image3=kind={kind},sm={},file=", sm.digits()), file);
        }
        Ok(command.words(&request.tool_args.fatbinary).self_contained_unless(&request.tool_args.fatbinary))
    }

    /// What the host object of a unit embeds, and the section that holds it.
    pub(crate) fn embedded(&self, vendor: Vendor) -> (Container, &'static str) {
        match (vendor, self.request.relocatable.then(|| self.relocatable_container(vendor))) {
            (_, Some(Container::Offloading)) => (Container::Offloading, ".llvm.offloading"),
            (Vendor::Nvidia, Some(_)) => (Container::Fatbin, "__nv_relfatbin"),
            (Vendor::Nvidia, None) => (Container::Fatbin, ".nv_fatbin"),
            (Vendor::Amd, _) => (Container::Bundle, ".hip_fatbin"),
        }
    }

    /// The file that the host object of a unit embeds.
    pub(crate) fn blob(&mut self, unit: &GpuUnit, images: &[Image]) -> Result<File, Error> {
        if self.embedded(unit.vendor).0 != Container::Offloading {
            let blob = self.fat_binary(unit.vendor, images, &unit.name)?;
            self.keep_fat_binary(unit, &blob);
            return Ok(blob);
        }
        let (targets, files): (Vec<Target>, Vec<File>) =
            images.iter().filter(|(target, _)| !matches!(target, Target::Compute(_))).cloned().unzip();
        let Some(&first) = targets.first() else {
            refuse!(
                "relocatable device code cannot be PTX alone; name a real target such as sm_90, or drop -fgpu-rdc"
            );
        };
        let pack = Pack::Offloading {
            triple: kind_and_triple(first).1.to_owned(),
            targets: targets.iter().map(Target::to_string).collect(),
        };
        Ok(self.pack(pack, files, (&unit.name, "offload")))
    }

    /// One file that holds several passes at the same stage.
    pub(crate) fn stage_bundle(
        &mut self,
        unit: &GpuUnit,
        form: Form,
        parts: Vec<(Side, File)>,
    ) -> Result<File, Error> {
        let layout = match form {
            Form::Source | Form::Preprocessed => Layout::Text("//".into()),
            Form::Ir => Layout::Text(";".into()),
            Form::Assembly => Layout::Text("#".into()),
            Form::Object if unit.host.is_some() => Layout::Object,
            Form::Bitcode | Form::Object | Form::Loadable => Layout::Binary(1),
        };
        let id = |side: Side| match side {
            Side::Host if self.host_triple().matches('-').count() < 3 => {
                format!("host-{}--", self.host_triple())
            }
            Side::Host => format!("host-{}-", self.host_triple()),
            Side::Device(target) => {
                format!("{}-{}--{target}", kind_and_triple(target).0, kind_and_triple(target).1)
            }
        };
        let (ids, files) = parts.into_iter().map(|(side, file)| (id(side), file)).unzip();
        let compression = if layout == Layout::Binary(1) { self.compression()? } else { None };
        Ok(self.pack(
            Pack::Bundle { ids, layout, compression },
            files,
            (&format!("{}-bundle", unit.name), form.extension(unit.vendor)),
        ))
    }

    pub(crate) fn host_triple(&self) -> &str {
        self.request.triple.as_deref().unwrap_or(&self.toolchain.clang.triple)
    }

    fn compression(&mut self) -> Result<Option<(u16, i32)>, Error> {
        let request = self.request;
        if !request.compress {
            return Ok(None);
        }
        let rocm = self.toolchain.rocm.as_ref();
        let readable = rocm.and_then(|rocm| rocm.compressed_bundle_version());
        if let (Some(rocm), None) = (rocm, readable) {
            self.note(&format!("HIP {} cannot load compressed code; run this where ROCm is 6.2 or later, or drop --offload-compress", rocm.version));
        }
        let version = request.compression_version.or(readable).unwrap_or(2);
        let reason = if request.compression_version.is_some() {
            "the variable says so"
        } else {
            "it is the newest that the HIP runtime is known to read"
        };
        self.explain(
            "compression",
            format!("format version {version}"),
            reason,
            "COMPRESSED_BUNDLE_FORMAT_VERSION, --no-offload-compress",
        );
        Ok(Some((version, request.compression_level.unwrap_or(DEFAULT_ZSTD_LEVEL))))
    }
}
