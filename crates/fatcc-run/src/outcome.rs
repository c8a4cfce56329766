//! How a build ends.

/// How a build ended. Its messages have been printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every output is in place.
    Success,
    /// No output was written; exit with this code.
    Failure(u8),
    /// Die of this signal. Either every output is in place, or none was written.
    Interrupted(i32),
}
