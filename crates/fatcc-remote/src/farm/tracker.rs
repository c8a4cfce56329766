//! Watching an action from another thread, and giving it up.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Notify;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ActionStage {
    /// The farm has not answered yet.
    #[default]
    Sending,
    /// It waits for a worker.
    Queued,
    /// A worker has it, or the farm does not say.
    Executing,
}

/// A handle on one call of [`Farm::execute_tracked`](crate::Farm::execute_tracked). Its clones share it.
#[derive(Clone, Debug, Default)]
pub struct Tracker(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    /// With the name of the operation, once the farm has given one.
    progress: Mutex<(ActionStage, Option<String>)>,
    is_cancelled: AtomicBool,
    cancelled: Notify,
}

impl Tracker {
    /// The last that was heard of the action.
    pub fn stage(&self) -> ActionStage {
        self.progress().0
    }

    /// Makes the call tell the farm to stop, and end with an error.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, SeqCst);
        self.0.cancelled.notify_one();
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(SeqCst)
    }

    pub(super) async fn cancellation(&self) {
        self.0.cancelled.notified().await;
    }

    pub(super) fn progress(&self) -> (ActionStage, Option<String>) {
        self.0.progress.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn advance(&self, stage: ActionStage, operation: Option<String>) {
        *self.0.progress.lock().unwrap_or_else(PoisonError::into_inner) = (stage, operation);
    }
}
