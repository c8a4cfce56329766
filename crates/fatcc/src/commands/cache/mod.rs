//! `fatcc cache`.

mod report;
mod transfer;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use fatcc_cache::{Counters, Store, Usage};
use fatcc_inspect::human_size;
use fatcc_journal::{Compiles, Journal};
use serde_json::{Value, json};

use crate::report::{Result, print};
use crate::settings::{A_SIZE, Settings, percentage, size};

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
    /// Show its size, the hit rate of compiles, and the hits and misses of each step
    Stats {
        /// Then set the counters back to zero
        #[arg(long)]
        zero: bool,
        /// Exit 1 if a smaller share of the compiles were hits
        #[arg(long, value_name = "PERCENT", value_parser = |text: &str| percentage(text).ok_or("expected a percentage from 0 to 100"))]
        fail_under: Option<u8>,
    },
    /// Remove every entry, and set the counters back to zero
    Clear,
    /// Remove the least recently used entries
    Prune {
        /// What to shrink it to [default: FATCC_CACHE_SIZE]
        #[arg(long, value_name = "SIZE", value_parser = |text: &str| size(text).ok_or(format!("expected {A_SIZE}")))]
        size: Option<u64>,
        /// Also remove those that have not been used for this long, as in 30d or 12h
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
    },
    /// Write one file with what the last build needs to hit again
    Export { file: PathBuf },
    /// Add the entries of such a file
    Import { file: PathBuf },
    /// Show where the time of a build went, and what would save most
    Report(report::ReportArgs),
    /// Say why each step of a file's last compile ran, and for how long
    Why {
        /// The source, or the end of its path [default: the last one compiled]
        file: Option<PathBuf>,
    },
}

pub(super) fn run(arguments: &CacheArgs, settings: &Settings) -> Result<ExitCode> {
    let folder = settings.cache_folder.clone().unwrap_or_default();
    let unusable = |error| format!("cannot use the cache folder '{}': {error}", folder.display());
    let store = settings.open_cache().map_err(unusable)?;
    let (text, value) = match &arguments.action {
        CacheCommand::Stats { zero, fail_under } => {
            let mut counters = store.count(&Counters::new()).map_err(unusable)?;
            if *zero {
                store.reset_counters().map_err(unusable)?;
            }
            let compiles = Compiles::take_from(&mut counters);
            let (text, value) = stats(&store, &folder, compiles, &counters);
            if let Some(least) = fail_under.filter(|&least| compiles.hit_rate() < least.into()) {
                return answer_no(arguments, &format!("{text}The hit rate is under {least}%."), value);
            }
            (text, value)
        }
        CacheCommand::Export { file } => transfer::export(&store, file)?,
        CacheCommand::Import { file } => transfer::import(&store, file)?,
        CacheCommand::Clear => store
            .reset_counters()
            .and_then(|()| Journal::within(store.folder()).clear())
            .and_then(|()| prune(&store, 0, None))
            .map_err(unusable)?,
        CacheCommand::Prune { size, older_than } => {
            prune(&store, size.unwrap_or(store.limit), *older_than).map_err(unusable)?
        }
        CacheCommand::Report(asked) => match report::run(&store, asked)? {
            Some(report) => report,
            None => {
                return answer_no(arguments, "The cache remembers no such build.", json!({ "commands": 0 }));
            }
        },
        CacheCommand::Why { file } => match why::run(&store, file.as_deref()) {
            Some(why) => why,
            None => {
                return answer_no(
                    arguments,
                    "The cache remembers no compile of that file.",
                    json!({ "steps": {} }),
                );
            }
        },
    };
    answer(arguments, text, value)
}

fn answer(arguments: &CacheArgs, text: String, mut value: Value) -> Result<ExitCode> {
    value["version"] = 1.into();
    print(if arguments.json { format!("{value:#}\n") } else { text })
}

fn answer_no(arguments: &CacheArgs, sentence: &str, value: Value) -> Result<ExitCode> {
    answer(arguments, format!("{sentence}\n"), value).map(|_| ExitCode::FAILURE)
}

fn stats(
    store: &Store,
    folder: &std::path::Path,
    compiles: Compiles,
    counters: &Counters,
) -> (String, Value) {
    let Usage { entries, bytes } = store.usage();
    let mut text = format!(
        "{}: {entries} entries, {} of {}\n{compiles}\n",
        folder.display(),
        human_size(bytes),
        human_size(store.limit)
    );
    let mut value = json!({ "folder": folder.to_string_lossy(), "entries": entries, "size": bytes, "limit": store.limit, "hits": {}, "misses": {} });
    (value["compiles"], value["hit_rate"]) = (json!(compiles), json!(compiles.hit_rate()));
    for (group, counts) in counters {
        text += &format!("{group}\n");
        text.extend(counts.iter().map(|(name, count)| format!("  {count:>7}  {name}\n")));
        value[group.replace(' ', "_")] = json!(counts);
    }
    (text, value)
}

fn prune(store: &Store, size: u64, age: Option<Duration>) -> std::io::Result<(String, Value)> {
    let since = age.and_then(|age| SystemTime::now().checked_sub(age)).unwrap_or(SystemTime::UNIX_EPOCH);
    let (before, after) = (store.usage(), store.prune(size, since)?);
    let (entries, bytes) =
        (before.entries.saturating_sub(after.entries), before.bytes.saturating_sub(after.bytes));
    let text =
        format!("Removed {entries} entries ({}); {} left.\n", human_size(bytes), human_size(after.bytes));
    Ok((
        text,
        json!({ "removed_entries": entries, "removed_size": bytes, "entries": after.entries, "size": after.bytes }),
    ))
}
