//! The last step: a program, a shared or static library, or a partial link.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_options::{Dialect, Language, LinkItem, Runtime, Stage};
use fatcc_target::Vendor;

use crate::planner::{Planner, UNUSED};
use crate::stages::Object;
use crate::{Command, Error, File, Pack, Side, Step, joined, refuse, straight_for};

impl Planner<'_> {
    pub(crate) fn links_libraries(&self) -> bool {
        self.request.link.iter().any(|item| matches!(item, LinkItem::Library(_) | LinkItem::Word(_)))
    }

    pub(crate) fn warn_of_unused_objects(&mut self) -> Result<(), Error> {
        for (index, input) in self.request.inputs.iter().enumerate() {
            if input.language == Language::Linker && !self.facts.staged.contains_key(&index) {
                self.warn(
                    UNUSED,
                    &format!("'{}' is not used, since nothing is linked", input.path.display()),
                )?;
            }
        }
        Ok(())
    }

    pub(crate) fn link(&mut self, objects: &[Object]) -> Result<(), Error> {
        let request = self.request;
        let (file, name) = match request.stage {
            Stage::DeviceLink => (self.device_link_alone(objects)?, "a_dlink.o"),
            Stage::Archive => (self.archive(objects), "a.a"),
            _ => (self.program(objects)?, "a.out"),
        };
        let path = request
            .output
            .clone()
            .unwrap_or_else(|| request.output_folder.clone().unwrap_or_default().join(name));
        self.deliver(file, (path != Path::new("-")).then_some(path), false);
        Ok(())
    }

    /// The file that stands for an input on the link line; none if it was a part of another unit.
    fn linkable(&self, index: usize, objects: &[Object]) -> Option<File> {
        let given = &self.request.inputs[index];
        match objects.binary_search_by_key(&index, |object| object.input) {
            Ok(found) => Some(objects[found].file.clone()),
            Err(_) => (!self.facts.staged.contains_key(&index)).then(|| File::Given(given.path.clone())),
        }
    }

    fn archive(&mut self, objects: &[Object]) -> File {
        let request = self.request;
        let output = self.scratch("library", "a");
        let members: Vec<File> =
            (0..request.inputs.len()).filter_map(|index| self.linkable(index, objects)).collect();
        let archiver = Command::new(request.paths.archiver.as_deref().unwrap_or(Path::new("ar")));
        self.run(
            Step::Link,
            None,
            archiver
                .words(&request.tool_args.archiver)
                .words(["qcsD"])
                .output("", &output)
                .each_input(&members),
        );
        output
    }

    /// nvcc's `-dlink`. With nothing to link it still gives an object, as nvcc does.
    fn device_link_alone(&mut self, objects: &[Object]) -> Result<File, Error> {
        if let Some(linked) = self.device_link(objects)? {
            return Ok(linked.object);
        }
        let output = self.scratch("empty", "o");
        self.run(
            Step::Compile,
            None,
            self.clang().words(["-c", "-x", "c", "/dev/null", "-o"]).output("", &output),
        );
        Ok(output)
    }

    fn program(&mut self, objects: &[Object]) -> Result<File, Error> {
        let request = self.request;
        let straight = straight_for(request).is_some();
        let linked = if request.no_device_link || straight { None } else { self.device_link(objects)? };
        let mode = if straight { "--driver-mode=gcc" } else { "--driver-mode=g++" };
        let mut command = self
            .clang()
            .words([mode])
            .words(self.users_flags(Side::Host, "none"))
            .words(self.straight_flags()?);
        if request.partial_link {
            let suffix = linked.as_ref().map(|linked| linked.suffix.clone()).unwrap_or_default();
            let script = self.pack(Pack::PartialLinkScript { suffix }, Vec::new(), ("partial", "ld"));
            command = command.words(["-r", "-T"]).input("", &script);
        }
        // nvlink's stub refers to archive members that nothing else may, so it comes first.
        command =
            command.each_input(linked.iter().filter(|linked| linked.leads).map(|linked| &linked.object));
        // nvcc links its libraries as a group, and its Makefiles rely on that.
        let grouped = request.dialect == Dialect::Nvcc;
        command = command.words(grouped.then_some("-Wl,--start-group"));
        for item in &request.link {
            command = match item {
                LinkItem::Input(index) => command.each_input(&self.linkable(*index, objects)),
                LinkItem::Library(name) => command.words([self.library(name)]),
                LinkItem::Folder(folder) => command.words([joined("-L", folder)]),
                LinkItem::Word(word) => command.words([word]),
            };
        }
        command = command.words(grouped.then_some("-Wl,--end-group"));
        command =
            command.each_input(linked.iter().filter(|linked| !linked.leads).map(|linked| &linked.object));
        if !straight {
            command = command.words(self.runtimes()?);
        }
        let output = self.scratch("program", "out");
        self.run(Step::Link, None, command.words(["-o"]).output("", &output));
        Ok(output)
    }

    fn library(&self, name: &OsString) -> OsString {
        // pip has libcudart.so.13 but no libcudart.so.
        let shared = self.toolchain.cuda.as_ref().and_then(|cuda| cuda.shared_runtime.as_ref());
        match shared.filter(|path| name == "cudart" && !path.ends_with("libcudart.so")) {
            Some(path) => path.into(),
            None => joined("-l", name),
        }
    }

    fn links_by_name(&self, library: &str) -> bool {
        self.request.link.iter().any(|item| match item {
            LinkItem::Library(name) => name.to_string_lossy().trim_start_matches(":lib").starts_with(library),
            LinkItem::Input(index) => {
                let name = self.request.inputs[*index].path.file_name().unwrap_or_default();
                name.to_string_lossy().starts_with(&format!("lib{library}"))
            }
            LinkItem::Folder(_) | LinkItem::Word(_) => false,
        })
    }

    /// The words that add the toolkits' folders and runtimes.
    fn runtimes(&mut self) -> Result<Vec<OsString>, Error> {
        let (request, toolchain) = (self.request, self.toolchain);
        let bare = request.link.iter().any(
            |item| matches!(item, LinkItem::Word(word) if word == "-nostdlib" || word == "-nodefaultlibs"),
        );
        let choice = if request.partial_link || (bare && request.runtime.is_none()) {
            Runtime::None
        } else {
            request.runtime.unwrap_or(Runtime::Static)
        };
        let shared = |library: &PathBuf| {
            let folder = library
                .parent()
                .filter(|folder| !folder.starts_with("/usr/lib") && !folder.starts_with("/usr/lib64"));
            let rpath = folder.into_iter().flat_map(|folder| ["-Xlinker".into(), joined("-rpath=", folder)]);
            [library.into()].into_iter().chain(rpath).collect::<Vec<OsString>>()
        };

        let mut words = Vec::new();
        if let Some(cuda) = &toolchain.cuda {
            words.extend([joined("-L", &cuda.lib), joined("-L", cuda.lib.join("stubs"))]);
            let launches_from_device = request.relocatable || !self.facts.relocatable.is_empty();
            words.extend(
                cuda.device_runtime
                    .iter()
                    .filter(|_| launches_from_device && !request.partial_link)
                    .map(Into::into),
            );
            match (choice, &cuda.static_runtime, &cuda.shared_runtime) {
                (Runtime::None, ..) => {}
                _ if self.links_by_name("cudart") => words.extend(SYSTEM_LIBRARIES.map(Into::into)),
                (Runtime::Static, Some(library), _) => {
                    words.extend([library.into()].into_iter().chain(SYSTEM_LIBRARIES.map(Into::into)))
                }
                (_, _, Some(library)) if request.runtime != Some(Runtime::Static) => {
                    words.extend(shared(library))
                }
                _ => refuse!(
                    "'{}' lacks that CUDA runtime; install cuda-cudart-static and cuda-cudart-dev, or change --cudart=",
                    cuda.lib.display()
                ),
            }
            let runtime = if self.links_by_name("cudart") {
                "the one on the command line"
            } else {
                ["static", "shared", "none"][choice as usize]
            };
            self.explain(
                "CUDA runtime",
                runtime,
                "a program that holds its runtime needs only the driver",
                "--cudart=static|shared|none",
            );
        }
        if let Some(rocm) = &toolchain.rocm {
            words.extend(
                rocm.runtime
                    .iter()
                    .filter_map(|library| library.parent())
                    .filter(|folder| !folder.starts_with("/usr/lib"))
                    .map(|folder| joined("-L", folder)),
            );
            match &rocm.runtime {
                _ if choice == Runtime::None || self.links_by_name("amdhip64") => {}
                Some(library) => words.extend(shared(library)),
                None => refuse!(
                    "'{}' has no libamdhip64.so; install HIP's runtime, or pass -no-hip-rt",
                    rocm.root.display()
                ),
            }
        }
        for &vendor in &self.facts.runtimes {
            let found =
                if vendor == Vendor::Nvidia { toolchain.cuda.is_some() } else { toolchain.rocm.is_some() };
            if !found && choice != Runtime::None {
                self.note(&format!(
                    "the objects call the {} runtime, which was not found; see 'fatcc doctor'",
                    vendor.language()
                ));
            }
        }
        Ok(words)
    }
}

/// What the static CUDA runtime needs.
const SYSTEM_LIBRARIES: [&str; 3] = ["-ldl", "-lrt", "-lpthread"];
