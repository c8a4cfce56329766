//! `inspect --against`: what has changed between two builds, by target and kernel.

mod catalog;
mod pairing;
mod report;

use std::path::Path;
use std::slice;

use self::catalog::Reader;
use self::pairing::Comparison;
use super::arguments::Arguments;
use crate::error::Result;
use crate::text::Report;
use crate::{Context, Outcome, json};

pub(super) fn run(arguments: &Arguments, old: &Path, context: &mut Context) -> Result<Outcome> {
    let (mut reader, mut errors) = (Reader::new(arguments), Vec::new());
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
        let mut report = Report::for_terminal((context.variable)("COLUMNS"), arguments.wide);
        report::write(&mut report, &comparison, arguments.top.unwrap_or(20));
        context.print(report)?;
    }
    Ok(if comparison.passes { Outcome::Yes } else { Outcome::No })
}
