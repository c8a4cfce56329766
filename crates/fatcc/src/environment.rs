//! What fatcc's own settings mean.

use std::env;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use fatcc_cache::{Digest, Store};
use fatcc_options::Request;
use fatcc_run::{Jobserver, Preambles, Role, Settings};

use crate::config::{self, Origin};
use crate::folders::{cache_folder, path_in, runtime_folder};
use crate::pack;
use crate::report::Result;

/// It follows the source of this build, so that no entry is read by other code than wrote it.
const BUILD: Digest = Digest(*include_bytes!(concat!(env!("OUT_DIR"), "/source-digest")));
const DEFAULT_CACHE_SIZE: u64 = 10_000_000_000;

/// A variable's meaning, if it is set. `expected` says what `read` accepts.
pub(crate) fn variable<T>(
    name: &str,
    expected: &str,
    read: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>> {
    let Some((value, origin)) = config::setting(name).filter(|(value, _)| !value.is_empty()) else {
        return Ok(None);
    };
    let meaning = value.to_str().and_then(|text| read(text.trim()));
    let subject = match origin {
        Origin::Variable => name.to_owned(),
        file => format!("{file}: '{}'", name.trim_start_matches("FATCC_").to_ascii_lowercase()),
    };
    meaning.map(Some).ok_or_else(|| format!("{subject} is '{}'; expected {expected}", value.display()).into())
}

fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "1" | "true" | "yes" => Some(true),
        "off" | "0" | "false" | "no" => Some(false),
        _ => None,
    }
}

pub(crate) const A_SIZE: &str = "a size such as 500M, 10G or 1.5GiB";

/// Bytes, from `500M`, `10 GB` or `1.5GiB`.
pub(crate) fn size(text: &str) -> Option<u64> {
    text.parse().ok().map(|ByteSize(bytes)| bytes)
}

pub(crate) fn seconds(name: &str) -> Result<Option<Duration>> {
    variable(name, "a number of seconds", |text| Duration::try_from_secs_f64(text.parse().ok()?).ok())
}

/// The cache, or why it cannot be used.
pub(crate) fn open_cache() -> Result<io::Result<Store>> {
    let limit = variable("FATCC_CACHE_SIZE", A_SIZE, size)?.unwrap_or(DEFAULT_CACHE_SIZE);
    Ok(cache_folder()
        .ok_or_else(|| io::Error::other("there is no home folder; set FATCC_CACHE_DIR"))
        .and_then(|folder| Store::open(&folder, limit, BUILD)))
}

pub(crate) fn cache_is_on() -> Result<bool> {
    Ok(variable("FATCC_CACHE", "on or off", switch)?.unwrap_or(true))
}

/// The cache for a build, which does without one that is off or unusable.
pub(crate) fn cache() -> Result<Option<Store>> {
    Ok(if cache_is_on()? { open_cache()?.ok() } else { None })
}

pub(crate) fn may_observe() -> Result<bool> {
    Ok(variable("FATCC_OBSERVE", "on or off", switch)?.unwrap_or(true))
}

/// The percentage of reused results to make again and compare.
fn verify() -> Result<u8> {
    let read =
        |text: &str| text.strip_suffix('%').unwrap_or(text).parse().ok().filter(|&percent| percent <= 100);
    Ok(variable("FATCC_VERIFY", "a percentage from 0 to 100", read)?.unwrap_or(0))
}

fn preambles() -> Result<Preambles> {
    let read = |text: &str| match text {
        "project" => Some(Preambles::Project),
        "debug" => Some(Preambles::EvenWithDebugInfo),
        "eager" => Some(Preambles::Eager),
        _ => switch(text).map(|on| if on { Preambles::Toolchain } else { Preambles::Off }),
    };
    Ok(variable("FATCC_PREAMBLE", "on, off, project, debug or eager", read)?.unwrap_or(Preambles::Toolchain))
}

fn url(name: &str) -> Result<Option<String>> {
    let url =
        variable(name, "a URL", |text| Some(text.to_owned())).map_err(|_| format!("{name} is not text"))?;
    // The names of options may be percent-encoded too.
    let shows_certificate = |url: &String| {
        url.split(['?', '&'])
            .skip(1)
            .filter_map(|option| option.split('=').next())
            .any(|name| name.starts_with("client-") || name.contains('%'))
    };
    if url.as_ref().is_some_and(shows_certificate) && config::is_projects_server(name) {
        return Err(
            format!("a project's fatcc.toml may not name a client certificate; set {name} yourself").into()
        );
    }
    Ok(url)
}

fn always_remote() -> Result<bool> {
    let read = |text: &str| match text {
        "auto" => Some(false),
        "farm" => Some(true),
        _ => None,
    };
    Ok(variable("FATCC_REMOTE_PLACEMENT", "auto or farm", read)?.unwrap_or(false))
}

/// What a command line says about how it is to be run.
#[derive(Default)]
pub(crate) struct Wishes {
    pub jobs: Option<NonZeroUsize>,
    pub trace: Option<PathBuf>,
    pub color: Option<bool>,
    pub verbose: bool,
}

impl From<&Request> for Wishes {
    fn from(request: &Request) -> Self {
        Self {
            jobs: request.jobs,
            trace: request.trace.clone(),
            color: request.color,
            verbose: request.verbose,
        }
    }
}

pub(crate) fn settings(
    wishes: &Wishes,
    store: Option<Store>,
    jobserver: Option<Jobserver>,
) -> Result<Settings> {
    let plain = Settings::plain(pack::pack);
    let chosen_pool = variable("FATCC_JOBS", "a number above 0", |text| text.parse::<NonZeroUsize>().ok())?;
    let pool = chosen_pool.unwrap_or(plain.slots);
    let in_build = jobserver.is_some() || env::var_os("MAKELEVEL").is_some();
    let is_terminal = io::stderr().is_terminal() && env::var_os("TERM").is_none_or(|kind| kind != "dumb");
    Ok(Settings {
        // The variable is the size of the pool that all processes share; the flag is this one's share.
        slots: wishes.jobs.map_or(pool, |asked| asked.max(pool)),
        spare_slot: chosen_pool.is_none(),
        limit: wishes.jobs,
        jobserver,
        memory: variable("FATCC_MEMORY", A_SIZE, size)?,
        timeout: seconds("FATCC_TIMEOUT")?,
        runtime_folder: runtime_folder(),
        executable: env::current_exe().ok(),
        store,
        may_observe: may_observe()?,
        verify: verify()?,
        role: Role::current(),
        preambles: preambles()?,
        in_build,
        remote_cache: url("FATCC_REMOTE_CACHE")?,
        remote_exec: url("FATCC_REMOTE_EXEC")?,
        always_remote: always_remote()?,
        cache_variables: |name| config::variable_for_server("FATCC_REMOTE_CACHE", name),
        farm_variables: |name| config::variable_for_server("FATCC_REMOTE_EXEC", name),
        handover: None,
        trace: wishes.trace.clone(),
        color: wishes.color.unwrap_or(is_terminal && path_in("NO_COLOR").is_none()),
        // Under make, several processes would fight over the line.
        progress: is_terminal && !in_build && !wishes.verbose,
        verbose: wishes.verbose,
        packer: plain.packer,
    })
}
