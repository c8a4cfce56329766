//! `fatcc inspect`: what GPU code a file holds.

mod arguments;
mod json;
mod listing;

pub use arguments::Arguments;

use crate::error::{About, Result};
use crate::text::Report;
use crate::{Context, Outcome, input};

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
