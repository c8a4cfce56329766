//! The command line of one pass of clang.

use std::ffi::OsString;
use std::path::Path;

use fatcc_options::{Flag, Language, Role, Scope, Stage};
use fatcc_target::{Target, Vendor, Version};

use crate::planner::Planner;
use crate::unit::{GpuUnit, Part};
use crate::{Action, Command, Container, Depfile, Error, File, Form, Pass, Side, Step, joined, refuse};

/// Whether a flag confined to `scope` reaches the pass `side`.
pub(crate) fn reaches(scope: Scope, side: Side) -> bool {
    match (scope, side) {
        (Scope::All, _) | (Scope::Host, Side::Host) | (Scope::Device, Side::Device(_)) => true,
        (Scope::Target(Target::Amd(named)), Side::Device(Target::Amd(id))) => named.covers(id),
        (Scope::Target(Target::Sm(named) | Target::Compute(named)), Side::Device(Target::Sm(sm))) => {
            named == sm
        }
        _ => false,
    }
}

/// The flags that stop clang at `goal`; `None` checks the source and writes nothing.
pub(crate) fn stage_flags(goal: Option<Form>) -> &'static [&'static str] {
    match goal {
        None => &["-fsyntax-only"],
        Some(Form::Source | Form::Preprocessed) => &["-E"],
        Some(Form::Ir) => &["-S", "-emit-llvm"],
        Some(Form::Bitcode) => &["-c", "-emit-llvm"],
        Some(Form::Assembly) => &["-S"],
        Some(Form::Object | Form::Loadable) => &["-c"],
    }
}

impl Planner<'_> {
    /// clang, told not to mind the flags that are meant for another pass.
    pub(crate) fn clang(&self) -> Command {
        let request = self.request;
        let tools = self
            .toolchain
            .cuda
            .as_ref()
            .filter(|_| crate::straight_for(request).is_some())
            .map(|cuda| cuda.bin.clone());
        let command = Command { tools, ..Command::new(&self.toolchain.clang.path) };
        command
            .words(["-Qunused-arguments", "-Wno-unknown-cuda-version"])
            .words(request.verbose.then_some("-v"))
    }

    /// The user's flags for one pass of a source in `language`.
    pub(crate) fn users_flags(&self, side: Side, language: &str) -> Vec<OsString> {
        let is_cxx = |name: &str| ["++", "cuda", "hip"].iter().any(|part| name.contains(part));
        let mixed = self.request.inputs.iter().any(|input| {
            input.language != Language::Linker && is_cxx(input.language.name()) != is_cxx(language)
        });
        let mut words = Vec::new();
        for flag in &self.request.flags {
            let text = flag.text();
            let other_standard = text.starts_with("-std=")
                && is_cxx(text) != is_cxx(language)
                && (mixed || self.request.nvcc_source);
            let host_lto = text.starts_with("-flto")
                && self.request.relocatable
                && (language.starts_with("cuda") || language.starts_with("hip"));
            let replaced = crate::straight_for(self.request).is_some()
                && (text.starts_with("-march=") || text.starts_with("-mcpu="));
            let applied = language.ends_with("cpp-output")
                && ["-D", "-include", "-imacros", "--include=", "--define-macro"]
                    .iter()
                    .any(|name| text.starts_with(name));
            if other_standard || host_lto || replaced || applied {
                continue;
            }
            match (side, reaches(flag.scope, side)) {
                (Side::Device(_), true) if flag.role == Role::SideOutput => {}
                // A device pass parses host code too, with the macros of the host's CPU.
                (Side::Device(_), false) if flag.scope == Scope::Host && is_cpu_flag(flag) => {
                    words.extend(["-Xarch_host".into(), text.into()])
                }
                (Side::Device(_), true) if flag.scope != Scope::All && is_cpu_flag(flag) => {
                    words.extend(["-Xarch_device".into(), text.into()])
                }
                (_, true) => words.extend(flag.args.iter().cloned()),
                (_, false) => {}
            }
        }
        words
    }

    /// clang, set up for one pass of a CUDA or HIP source.
    pub(crate) fn gpu_clang(&self, unit: &GpuUnit, part: &Part) -> Result<Command, Error> {
        let (request, side) = (self.request, part.side);
        let (only, target) = match side {
            Side::Host => ("--cuda-host-only", unit.targets.first().copied()),
            Side::Device(target) => ("--cuda-device-only", Some(target)),
        };
        let mut command = self
            .clang()
            .words([only, "-fuse-cuid=none"])
            .words(target.map(|target| format!("--offload-arch={target}")));
        command = match unit.vendor {
            Vendor::Nvidia => self.with_cuda(command, unit, part.form)?,
            Vendor::Amd => self.with_rocm(command, side)?,
        };
        command = command.words((part.form == Form::Preprocessed).then_some("-nogpuinc"));
        if request.relocatable {
            let new = self.relocatable_container(unit.vendor) == Container::Offloading;
            command = command
                .words(["-fgpu-rdc", if new { "--offload-new-driver" } else { "--no-offload-new-driver" }]);
        }
        let language = if part.form == Form::Source {
            Language::Gpu(unit.vendor)
        } else {
            Language::GpuPreprocessed(unit.vendor)
        };
        let command = command.words(self.users_flags(side, language.name()));
        Ok(command.words(
            self.toolchain
                .cuda
                .iter()
                .flat_map(|cuda| &cuda.more_includes)
                .flat_map(|folder| ["-isystem".as_ref(), folder.as_os_str()]),
        ))
    }

    fn with_cuda(&self, mut command: Command, unit: &GpuUnit, form: Form) -> Result<Command, Error> {
        let request = self.request;
        if let Some(cuda) = &self.toolchain.cuda {
            if !cuda.has_curand && !request.has(&["-nogpuinc", "-nocudainc"]) {
                let root = cuda.root.display();
                refuse!(
                    "clang includes a header of cuRAND in every CUDA source, and '{root}' lacks it; install libcurand-dev (conda, apt) or nvidia-curand (pip)"
                );
            }
            command = command.words([joined("--cuda-path=", &cuda.for_clang)]);
        }
        command = command.words(request.noopt_device_debug.map(|_| "--cuda-noopt-device-debug"));
        if form == Form::Preprocessed {
            return Ok(command);
        }
        if let Some(header) = &self.facts.nvcc_header {
            command = command.words(["-include".as_ref(), header.as_os_str()]);
        }
        // A pass for one target would list only that one, and Thrust puts the list in a namespace's name.
        let users_own = request
            .flags
            .iter()
            .flat_map(|flag| &flag.args)
            .any(|word| word.to_string_lossy().contains("__CUDA_ARCH_LIST__"));
        if (self.toolchain.clang.defines_arch_list || request.nvcc_source)
            && !users_own
            && !unit.targets.is_empty()
        {
            let numbers = unit
                .targets
                .iter()
                .filter_map(|target| if let Target::Sm(sm) = target { Some(sm.number * 10) } else { None });
            let list: Vec<String> =
                numbers.collect::<std::collections::BTreeSet<u32>>().iter().map(u32::to_string).collect();
            command = command.words([
                "-Xclang",
                "-U__CUDA_ARCH_LIST__",
                "-Xclang",
                &format!("-D__CUDA_ARCH_LIST__={}", list.join(",")),
            ]);
        }
        Ok(command)
    }

    fn with_rocm(&self, mut command: Command, side: Side) -> Result<Command, Error> {
        let (request, major) = (self.request, self.toolchain.clang.major);
        let Some(rocm) = &self.toolchain.rocm else { return Ok(command) };
        command = command.words([joined("--rocm-path=", &rocm.root)]);
        match &rocm.device_libraries {
            Some(folder) => command = command.words([joined("--rocm-device-lib-path=", folder)]),
            None if side == Side::Host || request.has(&["-nogpulib", "--no-offloadlib"]) => {}
            None => refuse!(
                "'{}' has no device libraries; install rocm-device-libs, or name them with --rocm-device-lib-path",
                rocm.root.display()
            ),
        }
        let id = if let Side::Device(Target::Amd(id)) = side { Some(id) } else { None };
        if major >= 22 && rocm.version < Version::new(6, 3) {
            // These headers need a macro that clang no longer defines.
            let narrow = id.and_then(|id| id.processor.name.strip_prefix("gfx1")).is_some()
                && !request.has(&["-mwavefrontsize64"]);
            command = command.words([format!("-D__AMDGCN_WAVEFRONT_SIZE={}", if narrow { 32 } else { 64 })]);
        }
        Ok(command.words(self.code_object_version(side)))
    }

    /// The flag for a code object version, where clang's default would fail. The user's own comes later and wins.
    pub(crate) fn code_object_version(&self, side: Side) -> Option<&'static str> {
        let generic = matches!(side, Side::Device(Target::Amd(id)) if id.processor.is_generic());
        let lacks_6 = self
            .toolchain
            .rocm
            .as_ref()
            .filter(|_| !self.request.has(&["-nogpulib", "--no-offloadlib"]))
            .is_some_and(|rocm| rocm.device_libraries.is_some() && !rocm.has_abi_6);
        match self.toolchain.clang.major {
            ..=20 if generic => Some("-mcode-object-version=6"),
            21.. if lacks_6 => Some("-mcode-object-version=5"),
            _ => None,
        }
    }

    /// Adds a pass of a CUDA or HIP source.
    pub(crate) fn gpu_pass(&mut self, unit: &GpuUnit, part: &Part, clang: Command, output: Option<File>) {
        // clang takes preprocessed CUDA for plain C++, and preprocessed HIP for a bundle. So each is read
        // as a source that includes nothing.
        let language = Language::Gpu(unit.vendor);
        let step = if part.side == Side::Host { Step::HostPass } else { Step::DevicePass };
        let pass = self.pass(clang, language.name(), &part.file, output);
        self.add(step, Some(part.side), Action::Pass(Pass { unit_id: unit.id.clone(), ..pass }));
    }

    pub(crate) fn pass(
        &mut self,
        mut clang: Command,
        language: &str,
        source: &File,
        mut output: Option<File>,
    ) -> Pass {
        let request = self.request;
        let includes = !language.ends_with("cpp-output") && !["ir", "assembler"].contains(&language);
        let depfile = (request.dependencies.wanted && includes)
            .then(|| Depfile { file: self.scratch("pass", "d"), system: request.dependencies.system });
        self.depfiles.extend(depfile.iter().map(|depfile| depfile.file.clone()));
        if request.stage == Stage::Dependencies {
            clang = clang.words([if request.dependencies.system { "-M" } else { "-MM" }]);
            output = Some(File::Given("/dev/null".into()));
        }
        let reasons = [
            (request.verbose, "-v"),
            (request.stage == Stage::Dependencies, "-M"),
            (*source == File::Given("-".into()), "standard input"),
            (self.has_side_outputs(), "clang writes files of its own"),
        ];
        let verbatim = reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason));
        Pass {
            clang,
            language: language.to_owned(),
            source: source.clone(),
            unit_id: None,
            output,
            depfile,
            verbatim,
        }
    }

    pub(crate) fn has_side_outputs(&self) -> bool {
        self.request.flags.iter().any(|flag| flag.role == Role::SideOutput)
    }

    /// Asks a device pass for the reports that the user wants, under a name that tells the targets apart.
    pub(crate) fn device_reports(&self, name: &Path) -> Vec<OsString> {
        let wants = |flag: &str| self.request.last_value(flag).is_some();
        let named = |flag: &str, extension: &str| [joined(flag, name), extension.into()].join("".as_ref());
        let trace = wants("-ftime-trace").then(|| named("-ftime-trace=", ".json"));
        let record = (wants("-fsave-optimization-record") || wants("-foptimization-record-"))
            .then(|| named("-foptimization-record-file=", ".opt.yaml"));
        trace.into_iter().chain(record).collect()
    }
}

fn is_cpu_flag(flag: &Flag) -> bool {
    flag.args.len() == 1 && flag.text().starts_with("-m") && !flag.text().starts_with("-mllvm")
}
