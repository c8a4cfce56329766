//! The changes to a build that would save most.

use fatcc_target::Target;
use serde::Serialize;

use crate::reasons::{Miss, PreambleFate};
use crate::summary::{Share, Summary};

const MOST: usize = 4;
/// A change that saves less than this share of the work is not worth a line.
const LEAST_SHARE: f64 = 0.05;

#[derive(Serialize)]
pub struct Advice {
    /// An estimate, in seconds of one core.
    pub saves: f64,
    pub text: String,
}

/// The best first.
pub fn advise(summary: &Summary) -> Vec<Advice> {
    let reasons = summary.miss_reasons.iter().filter_map(for_misses);
    let mut all: Vec<Advice> = [for_targets(summary), for_idle_cores(summary), for_preambles(summary)]
        .into_iter()
        .flatten()
        .chain(reasons)
        .collect();
    all.retain(|advice| advice.saves > LEAST_SHARE * (summary.tool_time + summary.farm_time));
    all.sort_by(|a, b| b.saves.total_cmp(&a.saves));
    all.truncate(MOST);
    all
}

fn for_targets(summary: &Summary) -> Option<Advice> {
    // nvcc makes the code for sm_80 by way of compute_80.
    let gpu_of = |share: &Share| match Target::parse_or_unlisted(&share.name).ok()? {
        Target::Compute(sm) => Some((Target::Sm(sm), share.time)),
        target => Some((target, share.time)),
    };
    let targets = Vec::from_iter(summary.targets.iter().filter_map(gpu_of));
    let (costliest, _) = targets.first()?;
    let saves: f64 = targets.iter().filter(|(gpu, _)| gpu != costliest).map(|(_, time)| time).sum();
    let text = "Build for one GPU while you develop, with FATCC_ONLY_ARCHS=native.".to_owned();
    Some(Advice { saves, text })
}

fn for_idle_cores(summary: &Summary) -> Option<Advice> {
    let idle = summary.wall_time * summary.cores as f64 - summary.tool_time;
    let longest =
        summary.files.first().filter(|_| idle > summary.tool_time / 2.0 && summary.farm_time == 0.0)?;
    let text = if summary.waited_for_memory > summary.wall_time / 4.0 {
        let heaviest = summary.files.iter().max_by_key(|file| file.peak_memory)?;
        format!(
            "Cores were idle for want of memory. Add some, raise FATCC_MEMORY, or split {}.",
            heaviest.name
        )
    } else if longest.time > summary.tool_time / 2.0 {
        format!("Cores were idle while one file compiled. Split {}, or start it first.", longest.name)
    } else {
        format!("Cores were idle, or busy with commands that fatcc does not see. Try -j{}.", summary.cores)
    };
    Some(Advice { saves: idle.min(summary.tool_time), text })
}

fn for_preambles(summary: &Summary) -> Option<Advice> {
    let used = *summary.preambles.get(&PreambleFate::Used)?;
    let set_aside = summary.preambles.iter().filter_map(|(fate, count)| match fate {
        PreambleFate::SetAside(doubt) => Some((doubt, count)),
        _ => None,
    });
    let (reason, &count) = set_aside.max_by_key(|(_, count)| **count)?;
    let text = format!("{count} passes were compiled again without their preamble, because {reason}.");
    Some(Advice { saves: summary.saved_by_preambles / used as f64 * count as f64, text })
}

fn for_misses(Share { miss, time, files, .. }: &Share) -> Option<Advice> {
    let text = match miss.as_ref()? {
        Miss::SourceChanged(_) | Miss::Worded(_) => return None,
        Miss::NotCached(cause) => format!("{files} of the files cannot be cached: {cause}. Keep that to one small file."),
        Miss::FlagsChanged(change) => format!("Keep the flags steady. {files} of the files were compiled again for this: {change}."),
        Miss::Evicted => "Results had been evicted, or never stored. Raise FATCC_CACHE_SIZE.".to_owned(),
        Miss::FirstCompile => "This machine compiled files for the first time. With FATCC_REMOTE_CACHE it could take CI's results.".to_owned(),
        _ if *files == 1 => return None,
        reason => format!("{files} files were compiled again because {reason}. Let fewer of them depend on that."),
    };
    Some(Advice { saves: *time, text })
}
