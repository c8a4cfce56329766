//! `fatcc inspect`: what GPU code a file holds.

mod json;
mod listing;

use std::path::PathBuf;

use crate::error::{About, Result};
use crate::text::Report;
use crate::{Context, Outcome, input};

/// The arguments of `fatcc inspect`.
#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Objects, executables, libraries, archives, fatbins, bundles, images, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// List each unit: a fatbin or bundle, usually of one source file
    #[arg(long)]
    units: bool,
    /// List each image of each unit
    #[arg(long)]
    images: bool,
    /// List each kernel of each image, with its registers, shared memory and spills
    #[arg(long)]
    kernels: bool,
    /// Print every unit and image as JSON, and with --kernels every kernel
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    let (mut report, mut files, mut errors) = (Report::default(), Vec::new(), Vec::new());
    for path in &arguments.files {
        input::walk(path, &mut errors, &mut |binary| {
            let listed = match arguments.json {
                true => json::file(binary, arguments.kernels).map(|file| files.push(file)),
                false => listing::list(&mut report, binary, arguments),
            };
            listed.about(&binary.path)
        });
    }
    // A program could mistake JSON that lacks a file for the whole answer.
    if arguments.json && errors.is_empty() {
        context.print(json::document(files)?)?;
    }
    context.print(report)?;
    Ok(context.report(&errors))
}
