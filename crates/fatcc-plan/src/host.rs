//! The host pass, and getting the device code into what it writes.

use std::path::Path;

use fatcc_options::Role;

use crate::clang_flags::{reaches, stage_flags};
use crate::fat_binary::Image;
use crate::planner::{Planner, UNUSED};
use crate::unit::{GpuUnit, Part};
use crate::{Command, Container, Error, File, Form, Pack, Side, Step, refuse};

impl Planner<'_> {
    /// Adds the jobs that bring the host pass to the form `goal`, embedding `blob`, and returns the file.
    /// `destination` is given if that file is one of the user's outputs.
    pub(crate) fn host_code(
        &mut self,
        unit: &GpuUnit,
        part: &Part,
        goal: Form,
        blob: Option<&File>,
        destination: Option<&Path>,
    ) -> Result<File, Error> {
        if part.form == goal {
            return Ok(part.file.clone());
        }
        if !part.form.leads_to(goal) {
            refuse!("the host code of '{}' is already past the stage that was asked for", unit.name);
        }
        let (output, side_outputs) =
            self.pass_output(&format!("{}-host", unit.name), goal.extension(unit.vendor), destination);
        if part.form <= Form::Preprocessed {
            let clang = self.gpu_clang(unit, part)?.words(side_outputs).words(stage_flags(Some(goal)));
            let clang = blob.iter().fold(clang, |clang, blob| self.embedding(clang, unit, blob));
            self.gpu_pass(unit, part, clang, Some(output.clone()));
        } else {
            // The IR has been optimised already, and a second round would change the code.
            let clang = self.clang().words(self.users_flags(Side::Host, "ir")).words(stage_flags(Some(goal)));
            let clang = match part.form {
                Form::Assembly => clang.words(["-g0", "-x", "assembler"]),
                _ => clang.words(["-Xclang", "-disable-llvm-passes", "-x", "ir"]),
            };
            self.run(
                Step::Assemble,
                Some(Side::Host),
                clang.input("", &part.file).words(["-o"]).output("", &output),
            );
        }
        Ok(output)
    }

    fn embedding(&self, clang: Command, unit: &GpuUnit, blob: &File) -> Command {
        match self.embedded(unit.vendor).0 {
            Container::Offloading => clang.words(["-Xclang"]).input("-fembed-offload-object=", blob),
            Container::Fatbin | Container::Bundle => {
                clang.words(["-Xclang", "-fcuda-include-gpubinary", "-Xclang"]).input("", blob)
            }
        }
    }

    /// Whether the device code travels beside the host object, in a bundle, rather than in it.
    pub(crate) fn bundles_object(&self, unit: &GpuUnit) -> bool {
        self.request.relocatable && self.relocatable_container(unit.vendor) == Container::Bundle
    }

    /// The object that holds a whole unit.
    pub(crate) fn fat_object(
        &mut self,
        unit: &GpuUnit,
        host: &Part,
        images: &[Image],
        destination: Option<&Path>,
    ) -> Result<File, Error> {
        if self.request.relocatable && self.request.last_value("-flto").is_some() {
            self.warn(UNUSED, "'-flto' has no effect on sources built with -fgpu-rdc; -foffload-lto optimises their device code")?;
        }
        if self.bundles_object(unit) {
            let object = self.host_code(unit, host, Form::Object, None, None)?;
            let parts = images
                .iter()
                .map(|(target, file)| (Side::Device(*target), file.clone()))
                .chain([(Side::Host, object)]);
            return self.stage_bundle(unit, Form::Object, parts.collect());
        }

        let blob = self.blob(unit, images)?;
        if let Some(flag) = self.needs_real_blob().filter(|_| host.form <= Form::Preprocessed) {
            self.explain(
                "host pass",
                "waits for the fat binary",
                format!("with {flag} it cannot be filled in afterwards"),
                "dropping that flag",
            );
            return self.host_code(unit, host, Form::Object, Some(&blob), destination);
        }
        self.explain(
            "host pass",
            "runs beside the device passes",
            "the fat binary is put into its object afterwards",
            "--offload-jobs=1",
        );
        let (container, section) = self.embedded(unit.vendor);
        let placeholder = self.placeholder(container);
        let object = self.host_code(unit, host, Form::Object, Some(&placeholder), None)?;
        Ok(self.pack(Pack::Embed(section.to_owned()), vec![object, blob], (&unit.name, "o")))
    }

    /// The flag, if any, under which a placeholder would not give the object that clang gives.
    fn needs_real_blob(&self) -> Option<String> {
        let flags = self.request.flags.iter().filter(|flag| reaches(flag.scope, Side::Host));
        let flag = flags
            .into_iter()
            .find(|flag| matches!(flag.role, Role::Instrumentation | Role::SideOutput))
            .map(|flag| flag.text().to_owned());
        let triple = self.host_triple();
        let elf64 =
            triple.contains("linux") && triple.split('-').next().is_some_and(|arch| arch.contains("64"));
        flag.or_else(|| (!elf64).then(|| format!("--target={triple}")))
    }
}
