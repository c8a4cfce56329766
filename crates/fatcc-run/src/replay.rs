//! The shortest way through a plan. Once every step of it has been a hit, its outputs are kept in one
//! entry with all that those hits relied on, and the next run restores no intermediate file.

use std::env;
use std::path::PathBuf;

use fatcc_cache::{Counters, Digest, Footprint, Key, Moment, Stamp, bytes_of, entry};
use fatcc_plan::{Action, File, Job};
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::lock;
use crate::memo::{Watched, with_environment};
use crate::process::Said;
use crate::shared::Build;
use crate::tool::Product;

/// What the hits of a build have relied on.
#[derive(Default)]
pub(crate) struct Evidence {
    pub hits: usize,
    pub footprint: Footprint,
    /// The places that clang's driver looked at.
    pub watched: Vec<PathBuf>,
    pub said: Vec<(usize, Said)>,
}

#[derive(Serialize, Deserialize)]
struct Replay<'a> {
    footprint: Footprint,
    /// Tools, and the other files that are in keys.
    watched: Watched,
    said: Vec<(usize, Said)>,
    counters: Counters,
    #[serde(with = "serde_bytes")]
    product: &'a [u8],
}

impl Build<'_> {
    /// `None` for a plan that could never be all hits, or whose steps the user wants to see.
    fn replay_key(&self) -> Option<(&Cache<'_>, Digest)> {
        let is_ours = |file: &File| matches!(file, File::Scratch(_));
        let can_hit = |job: &Job| match &job.action {
            Action::Pass(pass) => pass.verbatim.is_none(),
            Action::Tool(command) => command.self_contained,
            Action::Pack { inputs, .. } => inputs.iter().all(is_ours),
        };
        let plan = self.plan;
        let is_closed = plan.jobs.iter().all(can_hit)
            && plan.outputs.iter().flat_map(|output| &output.parts).all(is_ours);
        let cache = self.cache.as_ref().filter(|_| is_closed && self.settings.trace.is_none())?;
        let text = Some(format!("{:?}", (&plan.jobs, &plan.outputs, &plan.roots)))
            .filter(|text| !text.contains("=native"))?;
        let key = with_environment(Key::new("replay 1"))
            .field("fatcc", env!("CARGO_PKG_VERSION"))
            .field("plan", text);
        let key = key
            .field("folder", bytes_of(&env::current_dir().ok()?))
            .field("PWD", bytes_of(&env::var_os("PWD").unwrap_or_default()));
        // So that `cache why` stays true without being written.
        Some((cache, key.fields("history", self.histories.stored()).finish()))
    }

    fn output_parts(&self) -> Vec<PathBuf> {
        self.plan
            .outputs
            .iter()
            .flat_map(|output| &output.parts)
            .map(|part| part.locate(self.scratch))
            .collect()
    }

    /// Puts the outputs in the temporary folder, and returns what each job printed.
    pub(crate) fn replay(&self) -> Option<Vec<(usize, Said)>> {
        let (cache, key) = self.replay_key()?;
        let body = cache.store.get(key)?;
        let mut replay: Replay<'_> = entry::decode(&body)?;
        if !replay.watched.is_unchanged() {
            return None;
        }
        if replay.footprint.check(&cache.roots, &cache.stamps).ok()? {
            cache.store.save(key, &replay);
        }
        Product::restore(replay.product, &self.output_parts())?;
        *lock(&cache.counters) = replay.counters;
        Some(replay.said)
    }

    /// Keeps a build that began at `started`, if it was all hits.
    pub(crate) fn keep_for_replay(&self, started: Moment) -> Option<()> {
        let Evidence { hits, footprint, watched, said } =
            std::mem::take(&mut *lock(&self.cache.as_ref()?.evidence));
        if hits != self.plan.jobs.iter().filter(|job| !matches!(job.action, Action::Pack { .. })).count() {
            return None;
        }
        self.histories.save();
        let (cache, key) = self.replay_key()?;
        let mut paths = [cache.identities.consulted()?, watched].concat();
        paths.sort();
        paths.dedup();
        let watched = Watched::of(&paths);
        let is_steady = |stamp: Stamp| stamp.settled().is_some() && !stamp.changed_since(started);
        if !watched.stamps().all(is_steady) {
            return None;
        }
        let counters = lock(&cache.counters)
            .iter()
            .filter(|(group, _)| *group == "hits")
            .map(|(group, counts)| (group.clone(), counts.clone()))
            .collect();
        let product = &Product::of(&Said::default(), &self.output_parts())?;
        cache.store.save(key, &Replay { footprint, watched, said, counters, product });
        Some(())
    }
}
