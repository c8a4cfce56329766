//! One run of clang over a source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_exec::{Command, File};
use fatcc_options::{Language, Request, Stage};
use fatcc_target::Side;

use crate::draft::{Jobs, Outputs};
use crate::flags::has_side_outputs;
use crate::names::Names;
use crate::setup::Setup;
use crate::tools::front_end;
use crate::unit::{Part, Passes};
use crate::{Action, Depfile, Form, Pass, PlanError, Step};

/// A CUDA or HIP unit, with all that its jobs are made from.
pub(super) struct GpuUnit<'a> {
    pub setup: Setup<'a>,
    pub passes: &'a Passes,
    pub names: Names<'a>,
    /// The stem, for messages and temporary files.
    pub name: String,
    pub nvcc_header: Option<&'a Path>,
}

impl GpuUnit<'_> {
    pub(super) fn clang(&self, part: &Part) -> Result<Command, PlanError> {
        front_end::command(self.setup, self.passes, part, self.nvcc_header)
    }

    pub(super) fn add_pass(&self, part: &Part, clang: Command, output: Option<File>, jobs: &mut Jobs) {
        // clang takes preprocessed CUDA for plain C++, and preprocessed HIP for a bundle. So each is read
        // as a source that includes nothing.
        let language = Language::Gpu(self.passes.kind);
        let step = if part.side == Side::Host { Step::HostPass } else { Step::DevicePass };
        let pass = new(self.setup.request, clang, &language, part.file.clone(), output, jobs);
        jobs.add(step, Some(part.side), Action::Pass(Pass { unit_id: self.passes.id.clone(), ..pass }));
    }

    /// Keeps one stage of one pass, if `-save-temps` asks for that.
    pub(super) fn keep(&self, side: Side, form: Form, file: &File, outputs: &mut Outputs) {
        outputs.keep(file, self.names.kept(self.passes.kind, side, form));
    }
}

pub(super) fn new(
    request: &Request,
    mut clang: Command,
    language: &Language,
    source: File,
    mut output: Option<File>,
    jobs: &mut Jobs,
) -> Pass {
    let (name, system) = (language.name(), request.dependencies.system);
    let includes = !name.ends_with("cpp-output") && name != "ir" && name != "assembler";
    let depfile = (request.dependencies.wanted && includes).then(|| Depfile { file: jobs.depfile(), system });
    if request.stage == Stage::Dependencies {
        clang = clang.words([if system { "-M" } else { "-MM" }]);
        output = Some(File::Given("/dev/null".into()));
    }
    let reasons = [
        (request.verbose, "-v"),
        (request.stage == Stage::Dependencies, "-M"),
        (source == File::Given("-".into()), "standard input"),
        (has_side_outputs(request), "clang writes files of its own"),
    ];
    let verbatim = reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason));
    Pass { clang, language: language.clone(), source, unit_id: None, output, depfile, verbatim }
}

/// Where a pass writes, and the flags that go with that. clang names coverage notes, split DWARF
/// and the like after its output, so with those it must write to the real path or be told of it.
pub(super) fn output(
    setup: Setup<'_>,
    stem: &str,
    extension: &str,
    destination: Option<PathBuf>,
    jobs: &mut Jobs,
) -> (File, Vec<OsString>) {
    if !has_side_outputs(setup.request) {
        return (jobs.scratch(stem, extension), Vec::new());
    }
    if let Some(path) = destination {
        return (File::Given(path), Vec::new());
    }
    let mut prefix = setup.request.output.clone().unwrap_or("a".into());
    if setup.links() {
        prefix.as_mut_os_string().push("-");
    } else {
        prefix.set_file_name("");
    }
    (jobs.scratch(stem, extension), vec!["-dumpdir".into(), Path::new(".").join(prefix).into()])
}
