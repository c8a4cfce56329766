//! Linking relocatable device code, every target at once, into an object that registers it.

use std::collections::BTreeSet;

use fatcc_options::Role;
use fatcc_target::{Sm, Target, Vendor};

use crate::decide::targets::list;
use crate::fat_binary::Image;
use crate::planner::Planner;
use crate::stages::Object;
use crate::{
    Command, Container, Error, File, Pack, Relocatable, RelocatableImage, Side, Step, joined, refuse,
};

/// The result of a device link.
pub(crate) struct Linked {
    /// An ordinary object that holds the linked code.
    pub object: File,
    /// Whether it must come before the other objects.
    pub leads: bool,
    /// For `-r`: what the link must add to the names of the sections whose entries it registers.
    pub suffix: String,
}

/// Whether code built for `code` can go into a link for `target`.
fn fits(code: Target, target: Target) -> bool {
    match (code, target) {
        (Target::Amd(code), Target::Amd(target)) => code.covers(target),
        _ => code == target,
    }
}

impl Planner<'_> {
    pub(crate) fn device_link(&mut self, objects: &[Object]) -> Result<Option<Linked>, Error> {
        let given = &self.facts.relocatable;
        let ours: Vec<&Object> = objects.iter().filter(|object| !object.relocatable.is_empty()).collect();
        let held = |loose_only: bool| -> BTreeSet<Target> {
            let objects = given.iter().filter(|object| !loose_only || object.member.is_none());
            let targets = objects.flat_map(|object| &object.images).map(|image| image.target);
            targets
                .chain(ours.iter().flat_map(|object| &object.relocatable).map(|(target, _)| *target))
                .filter(|target| !matches!(target, Target::Compute(_)))
                .collect()
        };
        let Some(vendor) =
            held(false).first().map(|target| target.vendor()).or(given.first().map(|_| Vendor::Nvidia))
        else {
            return Ok(None);
        };

        let container = if ours.is_empty() { given[0].container } else { self.relocatable_container(vendor) };
        if let Some(odd) = given.iter().find(|object| object.container != container) {
            refuse!(
                "'{}' holds its device code in another format than the other inputs, so they cannot be linked together; \
                 compile them all with one compiler, and the same --[no-]offload-new-driver",
                odd.path.display()
            );
        }
        let named = self
            .named_targets(vendor)?
            .into_iter()
            .map(|(target, _)| target)
            .filter(|target| !matches!(target, Target::Compute(_)));
        let mut targets = [named.collect(), held(true), held(false)]
            .into_iter()
            .find(|targets| !targets.is_empty())
            .into_iter()
            .flatten()
            .collect::<Vec<Target>>();
        if targets.is_empty() {
            refuse!("the inputs hold only PTX; name the GPUs to link it for, as in --offload-arch=sm_90");
        }
        targets.sort_by_key(Target::to_string);
        self.check_ids(targets.iter().copied())?;
        self.explain(
            "device link",
            list(targets.iter().copied()),
            "the inputs hold relocatable device code",
            "--offload-arch=, -fno-gpu-rdc",
        );

        if container == Container::Fatbin {
            return self.nvlink_objects(&targets, &ours).map(Some);
        }
        let mut images = Vec::new();
        for &target in &targets {
            images.push((target, self.link_images(target, &ours)?));
        }
        let blob = self.fat_binary(vendor, &images, "linked")?;
        self.registering_object(vendor, container, blob, &ours).map(Some)
    }

    /// The image of an object for a target. An archive's member may lack one, since it may not be used.
    fn image_for(object: &Relocatable, target: Target) -> Result<Option<&RelocatableImage>, Error> {
        let found = object.images.iter().find(|image| fits(image.target, target));
        if found.is_none() && object.member.is_none() {
            let held = list(object.images.iter().map(|image| image.target));
            refuse!(
                "'{}' has device code for {held}, but not for {target}; compile it with --offload-arch={target}, or link without that target",
                object.path.display()
            );
        }
        Ok(found)
    }

    fn link_images(&mut self, target: Target, ours: &[&Object]) -> Result<File, Error> {
        let mut bitcode = self.links_bitcode(target.vendor());
        let mut inputs: Vec<File> = ours
            .iter()
            .flat_map(|object| &object.relocatable)
            .filter(|(code, _)| *code == target)
            .map(|(_, file)| file.clone())
            .collect();
        for object in &self.facts.relocatable {
            if let Some(image) = Self::image_for(object, target)? {
                bitcode |= image.bitcode;
                let stem = format!("{}-{target}", object.path.file_stem().unwrap_or_default().display());
                let extract = Pack::Extract { member: object.member, entry: image.entry.clone() };
                inputs.push(self.pack(
                    extract,
                    vec![File::Given(object.path.clone())],
                    (&stem, if image.bitcode { "bc" } else { "cubin" }),
                ));
            }
        }
        let stem = format!("linked-{target}");
        match target {
            Target::Amd(id) if id.processor.is_spirv() => {
                refuse!("fatcc cannot link relocatable code for {id}; drop that target, or -fgpu-rdc")
            }
            Target::Amd(id) => self.lld(Step::DeviceLink, id, &inputs, &stem),
            Target::Sm(sm) | Target::Compute(sm) if bitcode => self.nvptx_lto(sm, &inputs, &stem),
            Target::Sm(sm) | Target::Compute(sm) => {
                let output = self.scratch(&stem, "cubin");
                let command = self.nvlink(sm, &inputs, &output)?;
                self.run(Step::DeviceLink, Some(Side::Device(target)), command);
                Ok(output)
            }
        }
    }

    fn nvlink(&mut self, sm: Sm, inputs: &[File], output: &File) -> Result<Command, Error> {
        let (cuda, users) = (self.cuda()?, &self.request.tool_args.device_linker);
        let Some(nvlink) = &cuda.nvlink else {
            refuse!("'{}' has no nvlink, which -fgpu-rdc needs; install a full toolkit", cuda.root.display())
        };
        let full_debug = self.ptxas(Target::Sm(sm))?.debug == crate::decide::ptxas::Debug::Full;
        let command = Command::new(nvlink)
            .words(["-m64", "--arch", &sm.to_string()])
            .words(full_debug.then_some("-g"))
            .words(users);
        Ok(command.words(["-o"]).output("", output).each_input(inputs).self_contained_unless(users))
    }

    /// clang optimises the bitcode as one module, then runs ptxas and nvlink itself.
    fn nvptx_lto(&mut self, sm: Sm, inputs: &[File], stem: &str) -> Result<File, Error> {
        let (cuda, side) = (self.cuda()?, Side::Device(Target::Sm(sm)));
        let output = self.scratch(stem, "cubin");
        let command = Command { tools: Some(cuda.bin.clone()), ..self.clang() }.words([
            "--target=nvptx64-nvidia-cuda",
            &format!("-march={sm}"),
            "-flto",
            "-nostdlib",
        ]);
        let command = command
            .words([joined("--cuda-path=", &cuda.for_clang)])
            .words(self.last_flag(Role::Optimization, side))
            .words(self.last_flag(Role::Debug, side));
        let ptxas =
            self.ptxas(Target::Sm(sm))?.users.into_iter().flat_map(|word| ["-Xcuda-ptxas".into(), word]);
        let command = inputs
            .iter()
            .fold(command.words(ptxas), |command, input| command.words(["-Xlinker"]).input("", input));
        self.run(Step::DeviceLink, Some(side), command.words(["-o"]).output("", &output));
        Ok(output)
    }

    /// Links objects in nvcc's format. nvlink reads them itself, and the toolkit's stub registers the result.
    fn nvlink_objects(&mut self, targets: &[Target], ours: &[&Object]) -> Result<Linked, Error> {
        let cuda = self.cuda()?;
        let Some(stub) = &cuda.link_stub else {
            refuse!("'{}' has no crt/link.stub; install cuda-crt-tools", cuda.root.display())
        };
        let mut given: Vec<File> =
            self.facts.relocatable.iter().map(|object| File::Given(object.path.clone())).collect();
        given.dedup();
        let runtime = cuda.device_runtime.iter().cloned().map(File::Given);
        let inputs: Vec<File> =
            ours.iter().map(|object| object.file.clone()).chain(given).chain(runtime).collect();

        let mut images: Vec<Image> = Vec::new();
        let mut names = None;
        for &target in targets {
            let Target::Sm(sm) = target else { continue };
            let (output, list) = (
                self.scratch(&format!("linked-{sm}"), "cubin"),
                self.scratch(&format!("linked-{sm}-units"), "h"),
            );
            let command = self.nvlink(sm, &inputs, &output)?.output("--register-link-binaries=", &list);
            self.run(Step::DeviceLink, Some(Side::Device(target)), command);
            images.push((target, output));
            names = Some(list);
        }
        let (code, object) = (self.scratch("linked-fatbin", "h"), self.scratch("linked", "o"));
        let command =
            self.fatbinary(&images, |command| command.words(["-link"]).output("--embedded-fatbin=", &code))?;
        self.run(Step::Fatbinary, None, command);

        let mut command = self.stub_compiler().words([
            "-D__NV_EXTRA_INITIALIZATION=",
            "-D__NV_EXTRA_FINALIZATION=",
            "-D__CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__",
        ]);
        for (name, file) in [("FATBINFILE", Some(&code)), ("REGISTERLINKBINARYFILE", names.as_ref())] {
            if let Some(file @ File::Scratch(file_name)) = file {
                command = command.words([format!("-D{name}=<{file_name}>"), "-I".into()]).folder_of(file);
            }
        }
        let includes =
            [&cuda.include].into_iter().chain(&cuda.more_includes).map(|folder| joined("-idirafter", folder));
        command = command.words(includes).words(["-x", "c++"]).input("", &File::Given(stub.clone()));
        self.run(Step::Compile, None, command.words(["-o"]).output("", &object));
        Ok(Linked { object, leads: true, suffix: String::new() })
    }

    fn stub_compiler(&self) -> Command {
        self.clang()
            .words(self.request.triple.iter().map(|triple| format!("--target={triple}")))
            .words(["-c", "-w", "-O1", "-fPIC"])
    }

    fn registering_object(
        &mut self,
        vendor: Vendor,
        container: Container,
        blob: File,
        ours: &[&Object],
    ) -> Result<Linked, Error> {
        let mut suffix = String::new();
        let source = if container == Container::Bundle {
            let mut objects: Vec<File> = ours.iter().map(|object| object.file.clone()).collect();
            objects.extend(self.facts.relocatable.iter().map(|object| File::Given(object.path.clone())));
            objects.dedup();
            self.pack(Pack::HipSymbols, objects, ("linked", "s"))
        } else {
            if self.request.partial_link {
                // Its entries must not be registered again with the code of a later link.
                let output = self.facts.folder.join(self.request.output.clone().unwrap_or_default());
                suffix = format!("_{}", self.hash(&output, 0).display());
            }
            let api = vendor.language().to_lowercase();
            self.pack(Pack::Registration { api, suffix: suffix.clone() }, Vec::new(), ("linked", "c"))
        };
        let stub = self.scratch("linked-stub", "o");
        let command = self
            .stub_compiler()
            .words(["--driver-mode=gcc"])
            .input("", &source)
            .words(["-o"])
            .output("", &stub);
        self.run(Step::Compile, None, command);
        let section = if vendor == Vendor::Nvidia { ".nv_fatbin" } else { ".hip_fatbin" };
        let object = self.pack(Pack::Embed(section.to_owned()), vec![stub, blob], ("linked", "o"));
        Ok(Linked { object, leads: false, suffix })
    }
}
