//! `fatcc extract`: images as files of their own.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use fatcc_container::{Image, ImageKind, OpenUnit};

use crate::error::{About, InspectResult};
use crate::input::{self, Binary};
use crate::names::demangle;
use crate::output::PendingFile;
use crate::targets::has_target;
use crate::text::TextReport;
use crate::{CommandStatus, Context};

/// Each part of a file's name is cut to this, to stay within what file systems allow.
const MAX_PART_LENGTH: usize = 100;

/// The arguments of `fatcc extract`.
#[derive(Debug, clap::Args)]
pub struct ExtractArgs {
    /// Objects, executables, libraries, archives, fatbins, bundles or images
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder to write to
    #[arg(short, long, value_name = "FOLDER", default_value = ".")]
    output: PathBuf,
    /// Only images for this target: sm_90 for a cubin, compute_90 for PTX, gfx90a for any of its modes
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<String>,
    /// Only images of this unit, as numbered by 'inspect --units'
    #[arg(long = "unit", value_name = "NUMBER", value_delimiter = ',')]
    units: Vec<usize>,
    /// Only images with a kernel whose name, mangled or not, contains this
    #[arg(long = "kernel", value_name = "TEXT")]
    kernels: Vec<String>,
}

pub fn run(arguments: &ExtractArgs, context: &mut Context) -> InspectResult<CommandStatus> {
    let mut extraction =
        Extraction { arguments, staged: Vec::new(), uses: HashMap::new(), report: TextReport::default() };
    let (mut errors, mut has_code) = (Vec::new(), false);
    for path in &arguments.files {
        input::walk(path, &mut errors, &mut |binary| {
            has_code |= !binary.units.is_empty();
            extraction.add(binary)
        });
    }
    if !errors.is_empty() {
        return Ok(context.report(&errors));
    } else if extraction.staged.is_empty() {
        context.print(extraction.report)?;
        context.print(if has_code {
            "no image matches; 'fatcc inspect --images' lists them\n"
        } else {
            "no GPU code\n"
        })?;
        return Ok(if has_code { CommandStatus::No } else { CommandStatus::Yes });
    }
    extraction.staged.into_iter().try_for_each(PendingFile::commit)?;
    context.print(extraction.report)?;
    Ok(CommandStatus::Yes)
}

struct Extraction<'a> {
    arguments: &'a ExtractArgs,
    staged: Vec<PendingFile>,
    /// How many images have had each name.
    uses: HashMap<String, usize>,
    report: TextReport,
}

impl Extraction<'_> {
    fn add(&mut self, binary: &Binary) -> InspectResult<()> {
        let ExtractArgs { targets, units, output, .. } = self.arguments;
        for (unit, number) in
            binary.units.iter().zip(1..).filter(|(_, number)| units.is_empty() || units.contains(number))
        {
            let contents = unit.open().about(&binary.path)?;
            let wanted =
                |image: &&Image| targets.is_empty() || targets.iter().any(|target| has_target(image, target));
            for image in unit.images.iter().filter(wanted) {
                if !self.has_kernel(&contents, image).about(&binary.path)? {
                    continue;
                } else if !image.is_readable() {
                    self.report
                        .line(0, format!("unit {number}: {} is obfuscated, and was left out", image.name));
                    continue;
                }
                let bytes = contents.bytes(image).about(&binary.path)?;
                let path = output.join(self.file_name(&binary.path, number, image));
                fs::create_dir_all(output).about(output)?;
                self.staged.push(PendingFile::write(&path, [&*bytes])?);
                self.report.line(0, path.to_string_lossy());
            }
        }
        Ok(())
    }

    fn has_kernel(&self, contents: &OpenUnit, image: &Image) -> fatcc_container::FormatResult<bool> {
        let wanted = &self.arguments.kernels;
        let matches = |name: &str| wanted.iter().any(|text| name.contains(text));
        Ok(wanted.is_empty()
            || contents
                .kernels(image)?
                .iter()
                .any(|kernel| matches(&kernel.name) || matches(&demangle(&kernel.name))))
    }

    /// `FILE.UNIT.TARGET.EXTENSION`, which no name from inside the file can turn into a path.
    fn file_name(&mut self, file: &Path, unit: usize, image: &Image) -> String {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let name = format!("{}.{unit}.{}", harmless(&stem), harmless(&image.name));
        let extension = match image.kind {
            ImageKind::Cubin => "cubin",
            ImageKind::Ptx => "ptx",
            ImageKind::LtoIr => "ltoir",
            ImageKind::CodeObject => "hsaco",
            ImageKind::Bitcode => "bc",
            ImageKind::Spirv => "spv",
            ImageKind::Text => "txt",
            ImageKind::Other => "bin",
        };
        match self.uses.entry(format!("{name}.{extension}")).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => format!("{name}.{extension}"),
            uses => format!("{name}.{uses}.{extension}"),
        }
    }
}

fn harmless(name: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || matches!(c, '+' | '-') { c } else { '_' };
    name.chars().take(MAX_PART_LENGTH).map(keep).collect()
}
