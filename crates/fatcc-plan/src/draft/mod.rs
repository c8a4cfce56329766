//! The plan under construction, in three parts that know nothing of one another.

mod jobs;
mod outputs;
mod report;

pub(crate) use jobs::Jobs;
pub(crate) use outputs::Outputs;
pub(crate) use report::{Report, UNUSED};

/// For the code that adds to all three.
#[derive(Default)]
pub(crate) struct Draft {
    pub jobs: Jobs,
    pub outputs: Outputs,
    pub report: Report,
}
