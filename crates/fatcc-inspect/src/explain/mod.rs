//! `fatcc explain`: which image each GPU would load, or why none.

mod findings;
mod json;
mod report;
mod specialised;
mod subjects;

use std::path::{Path, PathBuf};

use fatcc_target::Version;
use fatcc_target::select::Runtime;

use self::findings::{Findings, Status};
use self::subjects::{Subject, Subjects};
use crate::error::{About, InspectError, InspectResult};
use crate::judge::is_for;
use crate::text::TextReport;
use crate::{CommandStatus, Context, input};

/// A longer report than this is given in brief.
const SCREEN: usize = 40;
/// How many units and kernels are named in each group.
const EXAMPLES: usize = 5;

/// The arguments of `fatcc explain`.
#[derive(Debug, clap::Args)]
pub struct ExplainArgs {
    /// Objects, executables, libraries, archives, fatbins, bundles, images, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A GPU, such as sm_90, 8.6, gfx90a:xnack+, H100 or "RTX 4090" [default: this machine's]
    #[arg(long = "gpu", value_name = "TARGET", value_delimiter = ',')]
    gpus: Vec<String>,
    /// The CUDA release of the driver, as nvidia-smi shows it, such as 12.4
    #[arg(long, value_name = "CUDA_VERSION", value_parser = cuda_version)]
    driver: Option<Version>,
    /// Name every unit and every affected kernel, not only the first few
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn cuda_version(text: &str) -> std::result::Result<Version, &'static str> {
    // A number such as 550 is the driver's own, and would pass for a very new CUDA.
    Version::parse(text)
        .filter(|version| version.major < 100)
        .ok_or("give the CUDA version that nvidia-smi shows, such as 12.4")
}

/// What was found for one file.
enum FileFindings<'a> {
    NoCode(String),
    OnGpu(String, &'a Subject, Findings),
}

pub fn run(arguments: &ExplainArgs, context: &mut Context) -> InspectResult<CommandStatus> {
    let subjects = Subjects::find(&arguments.gpus, context)?;
    let cuda_driver = arguments.driver.or(subjects.cuda_driver);
    let runtime = Runtime { cuda_driver, ..Runtime::from_variables(context.variable) };
    let (distinct, mut errors) = (subjects.distinct(), Vec::new());
    let sections: Vec<FileFindings> =
        arguments.files.iter().flat_map(|path| judge(path, &distinct, &runtime, &mut errors)).collect();
    let results = || {
        sections.iter().filter_map(|section| match section {
            FileFindings::OnGpu(path, subject, findings) => Some((path, *subject, findings)),
            FileFindings::NoCode(_) => None,
        })
    };
    let all_load = results().all(|(.., findings)| findings.status() == Status::Loads);
    let loads = |gpu: &Subject| {
        results()
            .all(|(_, subject, findings)| subject.gpu != gpu.gpu || findings.status() <= Status::ForOtherGpus)
    };
    let advice = Vec::from_iter(subjects.masking_advice(loads, (context.variable)("HIP_VISIBLE_DEVICES")));

    if !arguments.json {
        let empty = || TextReport::for_terminal(context.columns, arguments.all);
        let most = if arguments.all { usize::MAX } else { EXAMPLES };
        let mut text = write(empty(), &sections, |text, findings| report::in_full(text, findings, most));
        if !arguments.all && text.lines() > SCREEN {
            text = write(empty(), &sections, report::in_brief);
            text.paragraph();
            text.line(0, "--all names every unit and kernel, with the reasons.");
        }
        for line in &advice {
            text.paragraph();
            text.line(0, line);
        }
        context.print(text)?;
    } else if errors.is_empty() {
        let results =
            results().map(|(path, subject, findings)| json::result(path, subject, findings)).collect();
        context.print(crate::json::document(json::Explanation { loads: all_load, results, advice })?)?;
    }
    Ok(context.report(&errors).max(if all_load { CommandStatus::Yes } else { CommandStatus::No }))
}

fn judge<'a>(
    path: &Path,
    subjects: &[&'a Subject],
    runtime: &Runtime,
    errors: &mut Vec<InspectError>,
) -> Vec<FileFindings<'a>> {
    // A wheel may hold a library for each vendor, so a vendor is missed only if no file serves it.
    let (mut sections, mut has_code, mut unserved) = (Vec::new(), false, subjects.to_vec());
    input::walk(path, errors, &mut |binary| {
        let name = binary.path.display().to_string();
        has_code |= binary.units.iter().flat_map(|unit| &unit.images).any(|image| image.vendor.is_some());
        sections.extend(binary.units.is_empty().then(|| FileFindings::NoCode(name.clone())));
        for &subject in subjects {
            if binary.units.iter().any(|unit| is_for(unit, subject.gpu)) {
                unserved.retain(|other| other.gpu != subject.gpu);
                let findings = findings::find(binary, subject.gpu, runtime).about(&binary.path)?;
                sections.push(FileFindings::OnGpu(name.clone(), subject, findings));
            }
        }
        Ok(())
    });
    let wrong_vendor = |subject: &'a Subject| {
        FileFindings::OnGpu(path.display().to_string(), subject, Findings::of_wrong_vendor(subject.gpu))
    };
    sections.extend(unserved.into_iter().filter(|_| has_code).map(wrong_vendor));
    sections
}

fn write(
    mut text: TextReport,
    sections: &[FileFindings],
    body: impl Fn(&mut TextReport, &Findings),
) -> TextReport {
    for section in sections {
        match section {
            FileFindings::NoCode(path) => {
                text.paragraph();
                text.line(0, format!("{path}: no GPU code"));
            }
            FileFindings::OnGpu(path, subject, findings) => {
                report::section(&mut text, &format!("{path} on {}", subject.label), findings, &body)
            }
        }
    }
    text
}
