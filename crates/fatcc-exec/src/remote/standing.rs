//! Whether a farm has lately been worth waiting for. All the processes that share a cache share this.

use std::time::Duration;

use fatcc_cache::Moment;
use serde::{Deserialize, Serialize};

/// How long a result from the farm speaks for it.
const MEMORY: Duration = Duration::from_secs(60);
/// A farm that loses is left alone for this many times the work that was wasted on it, which bounds that waste.
const REST_PER_WASTE: u32 = 50;
const LONGEST_REST: Duration = Duration::from_secs(300);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Standing {
    last_win: Option<Moment>,
    rest: Option<(Moment, Duration)>,
}

impl Standing {
    pub(super) fn after_win() -> Self {
        Self { last_win: Some(Moment::now()), rest: None }
    }

    /// This machine has finished a task that the farm got at `sent`. That says nothing of a farm that has delivered since.
    pub(super) fn after_loss(self, sent: Moment, wasted: Duration) -> Self {
        if self.last_win > Some(sent) {
            return self;
        }
        let rest = (self.rest_left() + wasted * REST_PER_WASTE).min(LONGEST_REST);
        Self { rest: Some((Moment::now(), rest)), ..self }
    }

    pub(super) fn is_winning(&self) -> bool {
        self.last_win.is_some_and(|when| when.elapsed() < MEMORY)
    }

    pub(super) fn rest_left(&self) -> Duration {
        self.rest.map_or(Duration::ZERO, |(since, length)| length.saturating_sub(since.elapsed()))
    }
}
