//! Taking one device pass from any form to a later one.

use std::ffi::OsString;

use fatcc_options::{Role, Stage};
use fatcc_target::{Sm, Target, TargetId, Vendor};
use fatcc_toolchain::Missing;

use crate::clang_flags::stage_flags;
use crate::planner::Planner;
use crate::unit::{GpuUnit, Part, kind_and_triple};
use crate::{Command, Error, File, Form, Side, Step, joined, refuse};

impl Planner<'_> {
    /// Whether device code stays bitcode until it is linked.
    pub(crate) fn links_bitcode(&self, vendor: Vendor) -> bool {
        let request = self.request;
        match vendor {
            Vendor::Amd => request.relocatable || request.device_lto,
            Vendor::Nvidia => request.relocatable && request.device_lto,
        }
    }

    /// Adds the jobs that bring a device pass to the form `goal`, and returns the file. NVIDIA's
    /// machine code comes from [`Self::cubin`] instead, since one pass can give several.
    pub(crate) fn device_code(
        &mut self,
        unit: &GpuUnit,
        target: Target,
        part: &Part,
        goal: Form,
    ) -> Result<File, Error> {
        if part.form == goal {
            return Ok(part.file.clone());
        }
        if !part.form.leads_to(goal) {
            refuse!("the {target} code of '{}' is already past the stage that was asked for", unit.name);
        }
        let stem = format!("{}-{target}", unit.name);
        if let (Form::Loadable, Target::Amd(id)) = (goal, target)
            && !id.processor.is_spirv()
        {
            let linkable = if self.links_bitcode(Vendor::Amd) && part.form <= Form::Bitcode {
                Form::Bitcode
            } else {
                Form::Object
            };
            let object = self.device_code(unit, target, part, linkable)?;
            let linked = self.lld(Step::Lld, id, &[object], &stem)?;
            self.keep_temporary(unit, part.side, goal, &linked);
            return Ok(linked);
        }

        let output = self.scratch(&stem, goal.extension(unit.vendor));
        if part.form <= Form::Preprocessed {
            let mut clang =
                self.gpu_clang(unit, part)?.words(self.device_reports(&self.report_name(unit, target)));
            clang = clang.words(stage_flags(Some(goal))).words(
                self.request
                    .device_lto
                    .then_some("-foffload-lto")
                    .filter(|_| self.links_bitcode(unit.vendor)),
            );
            if unit.vendor == Vendor::Amd {
                clang = clang
                    .words(["--no-gpu-bundle-output"])
                    .words((goal == Form::Object).then_some("-fhip-emit-relocatable"));
            }
            self.gpu_pass(unit, part, clang, Some(output.clone()));
        } else {
            let language = if part.form == Form::Assembly { "assembler" } else { "ir" };
            let clang = self
                .back_end(target)
                .words(stage_flags(Some(goal)))
                .words(["-x", language])
                .input("", &part.file);
            self.run(Step::Assemble, Some(part.side), clang.words(["-o"]).output("", &output));
        }
        if goal != Form::Ir && (goal != Form::Preprocessed || self.request.stage != Stage::Preprocess) {
            self.keep_temporary(unit, part.side, goal, &output);
        }
        Ok(output)
    }

    /// clang, set up to finish IR that a device pass has already optimised.
    fn back_end(&self, target: Target) -> Command {
        let side = Side::Device(target);
        let command = self.clang().words([format!("--target={}", kind_and_triple(target).1)]);
        let command = command.words(self.last_flag(Role::Optimization, side)).words([
            "-Xclang",
            "-disable-llvm-passes",
            "-nogpulib",
        ]);
        let llvm_flags = self.llvm_flags(side).into_iter().flat_map(|flag| ["-mllvm".into(), flag]);
        let command = if let Target::Amd(id) = target {
            let version = self
                .request
                .last_value("-mcode-object-version=")
                .map(|version| format!("-mcode-object-version={version}"));
            command
                .words([format!("-mcpu={id}")])
                .words(self.code_object_version(side))
                .words(version)
                .words(self.request.last_of(&WAVE_SIZES))
        } else {
            // CUDA lets the back end fuse any multiply and add, which IR has no way to say.
            let fuses = self.request.last_value("-ffp-contract=").is_none_or(|mode| mode == "fast")
                && self.last_flag(Role::Optimization, side).is_some_and(|level| level != "-O0");
            let ptx =
                self.toolchain.clang.ptx_feature.iter().map(|feature| format!("--cuda-feature={feature}"));
            command
                .words([format!("-march={target}")])
                .words(ptx)
                .words(fuses.then_some(["-mllvm", "-nvptx-fma-level=2"]).into_iter().flatten())
        };
        command.words(llvm_flags)
    }

    /// The values of the user's `-mllvm` flags for a pass.
    fn llvm_flags(&self, side: Side) -> Vec<OsString> {
        let flags = self.request.flags.iter().filter(|flag| crate::clang_flags::reaches(flag.scope, side));
        let value = |flag: &fatcc_options::Flag| match flag.text().strip_prefix("-mllvm")? {
            "" => flag.args.get(1).cloned(),
            joined => joined.strip_prefix('=').map(Into::into),
        };
        flags.filter_map(value).collect()
    }

    /// Assembles the PTX of the pass for `target` into machine code for `code`.
    pub(crate) fn cubin(
        &mut self,
        unit: &GpuUnit,
        target: Target,
        ptx: &File,
        code: Sm,
    ) -> Result<File, Error> {
        let options = self.ptxas(target)?;
        let output = self.scratch(&format!("{}-{code}", unit.name), "cubin");
        let command = Command::new(&self.cuda()?.ptxas)
            .words(["-m64"])
            .words(&options.ours)
            .words(self.request.verbose.then_some("-v"));
        let command = command
            .words(["--gpu-name", &code.to_string(), "--output-file"])
            .output("", &output)
            .input("", ptx);
        let command = command.words(&options.users).words(self.request.relocatable.then_some("-c"));
        let side = Side::Device(Target::Sm(code));
        self.run(Step::Ptxas, Some(side), command.self_contained_unless(&options.users));
        self.keep_temporary(unit, side, Form::Loadable, &output);
        Ok(output)
    }

    /// Links objects and bitcode into one of AMD's code objects.
    pub(crate) fn lld(
        &mut self,
        step: Step,
        id: TargetId,
        inputs: &[File],
        stem: &str,
    ) -> Result<File, Error> {
        let (request, clang, side) = (self.request, &self.toolchain.clang, Side::Device(Target::Amd(id)));
        let missing =
            || Missing::new("HIP needs lld", format!("install it ('apt install lld-{}')", clang.major));
        let mut command = Command::new(clang.lld.as_ref().ok_or_else(missing)?).words([
            "-flavor",
            "gnu",
            "-m",
            "elf64_amdgpu",
        ]);
        command = command.words(["--no-undefined", "-shared", "-plugin-opt=-amdgpu-internalize-symbols"]);
        command = command
            .words((clang.major >= 21).then_some("--lto-partitions=8"))
            .words([format!("-plugin-opt=mcpu={}", id.processor.name)]);
        if let Some(flag) = self.last_flag(Role::Optimization, side) {
            let level = match flag {
                "-O0" => 0,
                "-O" | "-O1" | "-Og" => 1,
                "-O2" | "-Os" | "-Oz" => 2,
                _ => 3,
            };
            command = command.words([format!("-plugin-opt=O{level}"), format!("--lto-CGO{level}")]);
        }
        let switches = [
            (WAVE_SIZES, "wavefrontsize64"),
            (["-mcumode", "-mno-cumode"], "cumode"),
            (["-mtgsplit", "-mno-tgsplit"], "tgsplit"),
        ];
        let switched = switches
            .iter()
            .filter(|(flags, _)| request.last_of(flags) == Some(flags[0]))
            .map(|(_, feature)| format!("+{feature}"));
        let features: Vec<String> =
            id.settings().map(|(feature, sign)| format!("{sign}{feature}")).chain(switched).collect();
        command = command
            .words((!features.is_empty()).then(|| format!("-plugin-opt=-mattr={}", features.join(","))));
        for (flag, option) in [
            ("-ffunction-sections", "-plugin-opt=-function-sections=1"),
            ("-fdata-sections", "-plugin-opt=-data-sections=1"),
        ] {
            command = command.words(request.has(&[flag]).then_some(option));
        }
        let users = [
            self.llvm_flags(side).iter().map(|flag| joined("-plugin-opt=", flag)).collect(),
            request.tool_args.device_linker.clone(),
        ]
        .concat();

        let output = self.scratch(stem, "out");
        command = command
            .words(&users)
            .words(["--whole-archive", "-o"])
            .output("", &output)
            .each_input(inputs)
            .words(["--no-whole-archive"]);
        self.run(step, Some(side), command.self_contained_unless(&users));
        Ok(output)
    }
}

const WAVE_SIZES: [&str; 2] = ["-mwavefrontsize64", "-mno-wavefrontsize64"];
