//! `inspect --against`: what has changed between two builds, by target and kernel.

mod catalog;
mod pairing;
mod report;

use std::path::Path;
use std::slice;

use self::catalog::InventoryReader;
use self::pairing::Comparison;
use super::arguments::InspectArgs;
use crate::error::InspectResult;
use crate::text::TextReport;
use crate::{CommandStatus, Context, json};

pub(super) fn run(
    arguments: &InspectArgs,
    old: &Path,
    context: &mut Context,
) -> InspectResult<CommandStatus> {
    let (mut reader, mut errors) = (InventoryReader::new(arguments), Vec::new());
    let [old, new] =
        [slice::from_ref(&old.to_owned()), &arguments.files].map(|paths| reader.read(paths, &mut errors));
    // A file that could not be read would pass for kernels that are lost.
    if !errors.is_empty() {
        return Ok(context.report(&errors));
    }
    let comparison = Comparison::of(old, new, arguments);
    if arguments.json {
        context.print(json::document(&comparison)?)?;
    } else {
        let mut report = TextReport::for_terminal(context.columns, arguments.wide);
        report::write(&mut report, &comparison, arguments.top.unwrap_or(20));
        context.print(report)?;
    }
    Ok(if comparison.passes { CommandStatus::Yes } else { CommandStatus::No })
}
