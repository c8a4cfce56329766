//! An action that a farm has been given.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use fatcc_cache::Moment;
use fatcc_remote::{ActionStage, RemoteOutcome, Tracker};

use crate::sync::lock;

/// A farm with a free worker starts an action within this time.
const USUAL_QUEUE: Duration = Duration::from_millis(500);

/// Where the thread that talks to the farm leaves the result.
#[derive(Default)]
pub(super) struct Ending {
    result: Mutex<Option<fatcc_remote::RemoteResult<RemoteOutcome>>>,
    arrived: Condvar,
}

impl Ending {
    pub(super) fn set(&self, result: fatcc_remote::RemoteResult<RemoteOutcome>) {
        *lock(&self.result) = Some(result);
        self.arrived.notify_all();
    }

    pub(super) fn arrives_within(&self, time: Duration) -> bool {
        let waited = self.arrived.wait_timeout_while(lock(&self.result), time, |result| result.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.is_some()
    }
}

/// Dropping it cancels the action.
pub(crate) struct Submission {
    pub(super) sent: Moment,
    pub(super) tracker: Tracker,
    pub(super) ending: Arc<Ending>,
}

impl Submission {
    pub(crate) fn ends_within(&self, time: Duration) -> bool {
        self.ending.arrives_within(time)
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(*lock(&self.ending.result), Some(Ok(RemoteOutcome { exit_code: 0, .. })))
    }

    pub(crate) fn is_executing(&self) -> bool {
        self.tracker.stage() == ActionStage::Executing && lock(&self.ending.result).is_none()
    }

    pub(crate) fn is_stuck_in_queue(&self) -> bool {
        self.tracker.stage() == ActionStage::Queued && self.sent.elapsed() > USUAL_QUEUE
    }

    pub(crate) fn cancel(&self) {
        self.tracker.cancel();
    }

    pub(super) fn result(&self) -> Option<fatcc_remote::RemoteResult<RemoteOutcome>> {
        lock(&self.ending.result).clone()
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        self.cancel();
    }
}
