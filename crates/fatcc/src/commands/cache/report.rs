//! `fatcc cache report`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use fatcc_cache::Store;
use fatcc_journal::{Journal, Summary, advise, page, report, trace_of_build};
use serde_json::{Value, json};

use crate::report::Result;

#[derive(clap::Args)]
pub(super) struct ReportArgs {
    /// Which build: 1 is the latest, 2 the one before it
    #[arg(long, value_name = "N", default_value = "1")]
    build: NonZeroUsize,
    /// How many rows each table has
    #[arg(long, value_name = "N", default_value = "8")]
    top: usize,
    /// Also write a page with a timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

/// `None` if there is no such build.
pub(super) fn run(store: &Store, arguments: &ReportArgs) -> Result<Option<(String, Value)>> {
    let Some(commands) = Journal::within(store.folder()).builds().nth(arguments.build.get() - 1) else {
        return Ok(None);
    };
    let summary = Summary::of(&commands);
    let advice = advise(&summary);
    let pages = arguments.html.iter().map(|path| (path, page(&commands, &summary, &advice)));
    for (path, text) in pages.chain(arguments.trace.iter().map(|path| (path, trace_of_build(&commands)))) {
        fs::write(path, text).map_err(|error| format!("cannot write '{}': {error}", path.display()))?;
    }
    let mut value = json!(summary);
    value["advice"] = json!(advice);
    Ok(Some((report(&summary, &advice, arguments.top), value)))
}
