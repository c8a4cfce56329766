//! The one error of this crate.

/// What is wrong with some bytes, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset:#x}: {cause}")]
pub struct FormatError {
    /// Counted from the start of the bytes that the failing function was given.
    pub offset: u64,
    /// A phrase that may quote names from the input, control characters included.
    pub cause: String,
}

pub type FormatResult<T> = std::result::Result<T, FormatError>;

impl FormatError {
    pub fn new(offset: u64, cause: impl Into<String>) -> Self {
        Self { offset, cause: cause.into() }
    }

    /// This error, for bytes that lie at `base` in something larger.
    #[must_use]
    pub fn shifted(self, base: u64) -> Self {
        Self { offset: self.offset.saturating_add(base), ..self }
    }

    /// This error, for bytes that were expanded from compressed ones at `offset`.
    #[must_use]
    pub fn expanded_from(self, offset: u64) -> Self {
        Self::new(offset, format!("{} (at {:#x} once decompressed)", self.cause, self.offset))
    }
}
