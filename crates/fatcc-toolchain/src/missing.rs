//! The one error of this crate.

/// Something that the toolchain lacks, and how to get it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}; {remedy}")]
pub struct Missing {
    pub problem: String,
    pub remedy: String,
    /// For a target that cannot be built: the release or tool that it needs.
    pub need: String,
}

impl Missing {
    pub fn new(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { problem: problem.into(), remedy: remedy.into(), need: String::new() }
    }

    pub(crate) fn needing(self, need: impl Into<String>) -> Self {
        Self { need: need.into(), ..self }
    }
}
