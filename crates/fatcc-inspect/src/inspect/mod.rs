//! `fatcc inspect`: what GPU code a file holds.

mod arguments;
mod compare;
mod figures;
mod json;
mod listing;
mod ranking;
mod selection;

pub use arguments::InspectArgs;

use crate::error::{About, InspectResult};
use crate::text::TextReport;
use crate::{CommandStatus, Context, input};

pub fn run(arguments: &InspectArgs, context: &mut Context) -> InspectResult<CommandStatus> {
    if let Some(old) = &arguments.against {
        return compare::run(arguments, old, context);
    }
    let (mut report, mut files, mut errors) =
        (TextReport::for_terminal(context.columns, arguments.wide), Vec::new(), Vec::new());
    // The summary alone names no unit, and needs to decompress nothing.
    let names_units = arguments.json
        || arguments.units
        || arguments.images
        || arguments.lists_kernels()
        || arguments.ranks();
    for path in &arguments.files {
        input::walk(path, &mut errors, &mut |binary| {
            if names_units {
                binary.name_sources();
            }
            let listed = match arguments.json {
                true => json::file(binary, arguments).map(|file| files.push(file)),
                false => listing::list(&mut report, binary, arguments),
            };
            listed.about(&binary.path)
        });
    }
    // A program could mistake JSON that lacks a file for the whole answer.
    if arguments.json && errors.is_empty() {
        context.print(crate::json::document(json::ListingJson { files })?)?;
    }
    context.print(report)?;
    Ok(context.report(&errors))
}
