//! `fatcc cache`.

mod report;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use fatcc_cache::{Counters, Store, Usage};
use fatcc_exec::last_source;
use fatcc_inspect::human_size;
use fatcc_journal::Journal;
use serde_json::{Value, json};

use crate::report::{Result, print};
use crate::settings::{A_SIZE, Settings, size};

#[derive(clap::Args)]
pub(super) struct CacheArgs {
    #[command(subcommand)]
    action: CacheCommand,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum CacheCommand {
    /// Show its size, and its hits and misses by step
    Stats {
        /// Then set the counters back to zero
        #[arg(long)]
        zero: bool,
    },
    /// Remove every entry, and set the counters back to zero
    Clear,
    /// Remove the least recently used entries
    Prune {
        /// What to shrink it to [default: FATCC_CACHE_SIZE]
        #[arg(long, value_name = "SIZE", value_parser = |text: &str| size(text).ok_or(format!("expected {A_SIZE}")))]
        size: Option<u64>,
    },
    /// Show where the time of a build went, and what would save most
    Report(report::ReportArgs),
    /// Say why each step of a file's last compile ran, and for how long
    Why {
        /// The source [default: the last one compiled]
        file: Option<PathBuf>,
    },
}

pub(super) fn run(arguments: &CacheArgs, settings: &Settings) -> Result<ExitCode> {
    let folder = settings.cache_folder.clone().unwrap_or_default();
    let unusable = |error| format!("cannot use the cache folder '{}': {error}", folder.display());
    let store = settings.open_cache().map_err(unusable)?;
    let (text, value) = match &arguments.action {
        CacheCommand::Stats { zero } => {
            let counters = store.count(&Counters::new()).map_err(unusable)?;
            if *zero {
                store.reset_counters().map_err(unusable)?;
            }
            stats(&store, &folder, &counters)
        }
        CacheCommand::Clear => store
            .reset_counters()
            .and_then(|()| Journal::within(store.folder()).clear())
            .and_then(|()| prune(&store, 0))
            .map_err(unusable)?,
        CacheCommand::Prune { size } => prune(&store, size.unwrap_or(store.limit)).map_err(unusable)?,
        CacheCommand::Report(asked) => match report::run(&store, asked)? {
            Some(report) => report,
            None => {
                return nothing(arguments, "The cache remembers no such build.", json!({ "commands": 0 }));
            }
        },
        CacheCommand::Why { file } => {
            match file.clone().or_else(|| last_source(&store)).and_then(|file| why::run(&store, &file)) {
                Some(why) => why,
                None => {
                    return nothing(
                        arguments,
                        "The cache remembers no compile of that file.",
                        json!({ "steps": {} }),
                    );
                }
            }
        }
    };
    answer(arguments, text, value)
}

fn answer(arguments: &CacheArgs, text: String, mut value: Value) -> Result<ExitCode> {
    value["version"] = 1.into();
    print(if arguments.json { format!("{value:#}\n") } else { text })
}

fn nothing(arguments: &CacheArgs, sentence: &str, value: Value) -> Result<ExitCode> {
    answer(arguments, format!("{sentence}\n"), value).map(|_| ExitCode::FAILURE)
}

fn stats(store: &Store, folder: &std::path::Path, counters: &Counters) -> (String, Value) {
    let Usage { entries, bytes } = store.usage();
    let mut text = format!(
        "{}: {entries} entries, {} of {}\n",
        folder.display(),
        human_size(bytes),
        human_size(store.limit)
    );
    let mut value = json!({ "folder": folder.to_string_lossy(), "entries": entries, "size": bytes, "limit": store.limit, "hits": {}, "misses": {} });
    for (group, counts) in counters {
        text += &format!("{group}\n");
        text.extend(counts.iter().map(|(name, count)| format!("  {count:>7}  {name}\n")));
        value[group.replace(' ', "_")] = json!(counts);
    }
    (text, value)
}

fn prune(store: &Store, size: u64) -> std::io::Result<(String, Value)> {
    let (before, after) = (store.usage(), store.prune(size)?);
    let (entries, bytes) =
        (before.entries.saturating_sub(after.entries), before.bytes.saturating_sub(after.bytes));
    let text =
        format!("Removed {entries} entries ({}); {} left.\n", human_size(bytes), human_size(after.bytes));
    Ok((
        text,
        json!({ "removed_entries": entries, "removed_size": bytes, "entries": after.entries, "size": after.bytes }),
    ))
}
