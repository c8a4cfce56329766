//! `fatcc explain`: which image each GPU would load, or why none.

mod findings;

use std::collections::HashSet;
use std::path::PathBuf;

use fatcc_target::Version;
use fatcc_target::select::{Gpu, Runtime};

use crate::error::{About, Error, Result};
use crate::judge::{is_for, rebuild_advice};
use crate::text::Report;
use crate::{Context, Outcome, input};

/// The arguments of `fatcc explain`.
#[derive(Debug, clap::Args)]
pub struct Arguments {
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
}

fn cuda_version(text: &str) -> std::result::Result<Version, &'static str> {
    // A number such as 550 is the driver's own, and would pass for a very new CUDA.
    Version::parse(text)
        .filter(|version| version.major < 100)
        .ok_or("give the CUDA version that nvidia-smi shows, such as 12.4")
}

/// A GPU to judge for.
struct Subject {
    label: String,
    gpu: Gpu,
}

impl Subject {
    fn new(name: &str, gpu: Gpu) -> Self {
        let label = if name.is_empty() || name == gpu.to_string() {
            gpu.to_string()
        } else {
            format!("{name} ({gpu})")
        };
        Self { label, gpu }
    }
}

pub fn run(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    let (subjects, cuda_driver) = subjects(arguments, context)?;
    let runtime = Runtime { cuda_driver, ..Runtime::from_variables(context.variable) };
    let limit = if arguments.all { usize::MAX } else { 5 };
    let (mut report, mut errors, mut all_load) = (Report::default(), Vec::new(), true);
    for path in &arguments.files {
        // A wheel may hold a library for each vendor, so a vendor is missed only if no file serves it.
        let (mut has_code, mut unserved) = (false, Vec::from_iter(&subjects));
        input::walk(path, &mut errors, &mut |binary| {
            let served = |subject: &Subject| binary.units.iter().any(|unit| is_for(unit, subject.gpu));
            let mut images = binary.units.iter().flat_map(|unit| &unit.images);
            has_code |= images.any(|image| image.vendor.is_some());
            unserved.retain(|subject| !served(subject));
            if binary.units.is_empty() {
                report.paragraph();
                report.line(0, format!("{}: no GPU code", path.display()));
            }
            for subject in subjects.iter().filter(|subject| served(subject)) {
                let findings = findings::find(&binary.units, subject.gpu, &runtime).about(&binary.path)?;
                findings.write(
                    &mut report,
                    &format!("{} on {}", binary.path.display(), subject.label),
                    limit,
                );
                all_load &= findings.failures() == 0;
            }
            Ok(())
        });
        for Subject { label, gpu } in unserved.into_iter().filter(|_| has_code) {
            let vendor = gpu.vendor();
            report.paragraph();
            report.line(0, format!("{} on {label}: does not load", path.display()));
            report.line(
                1,
                format!(
                    "wrong vendor: it has no code for {vendor} GPUs, which need {} source",
                    vendor.language()
                ),
            );
            report.line(1, rebuild_advice(gpu.target()));
            all_load = false;
        }
    }
    context.print(report)?;
    Ok(context.report(&errors).max(if all_load { Outcome::Yes } else { Outcome::No }))
}

/// The GPUs to judge for, each once, and the release of their CUDA driver.
fn subjects(arguments: &Arguments, context: &Context) -> Result<(Vec<Subject>, Option<Version>)> {
    let (mut subjects, mut driver) = (Vec::new(), arguments.driver);
    if arguments.gpus.is_empty() {
        let hint =
            |cause| Error::new(format!("{cause}; name a GPU with --gpu, as in --gpu H100 or --gpu gfx942"));
        let machine = (context.machine)().map_err(hint)?;
        if machine.gpus.is_empty() {
            return Err(hint("this machine has no GPU".to_owned()));
        }
        driver = driver.or(machine.cuda_driver);
        for (name, target) in machine.gpus {
            subjects.push(Subject::new(&name, target.try_into().map_err(Error::new)?));
        }
    }
    for name in &arguments.gpus {
        let gpu: Gpu = name.parse().map_err(Error::new)?;
        let version = (context.variable)("HSA_OVERRIDE_GFX_VERSION").filter(|version| !version.is_empty());
        subjects.push(
            match version.map_or(Ok(gpu), |version| gpu.overridden(&version)).map_err(Error::new)? {
                seen if seen == gpu => Subject::new(name, gpu),
                seen => Subject { label: format!("{name} ({seen}, by HSA_OVERRIDE_GFX_VERSION)"), gpu: seen },
            },
        );
    }
    let mut labels = HashSet::new();
    subjects.retain(|subject| labels.insert(subject.label.clone()));
    Ok((subjects, driver))
}
