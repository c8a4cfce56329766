//! Which tasks are no longer wanted.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The number of the first task that is to stop. Every copy sees the same one.
#[derive(Clone)]
pub(crate) struct Cutoff(Arc<AtomicUsize>);

impl Cutoff {
    pub(crate) fn none() -> Self {
        Self(Arc::new(AtomicUsize::new(usize::MAX)))
    }

    pub(crate) fn lower_to(&self, task: usize) {
        self.0.fetch_min(task, Ordering::SeqCst);
    }

    pub(crate) fn lift(&self) {
        self.0.store(usize::MAX, Ordering::SeqCst);
    }

    pub(crate) fn stops(&self, task: usize) -> bool {
        task >= self.0.load(Ordering::SeqCst)
    }

    pub(crate) fn stops_any(&self) -> bool {
        self.0.load(Ordering::SeqCst) != usize::MAX
    }

    pub(crate) fn stops_all(&self) -> bool {
        self.stops(0)
    }
}
