//! Errors, which are only ever shown to a person.

use std::fmt::Display;
use std::path::Path;

use crate::text::printable;

#[derive(Debug)]
pub struct InspectError {
    message: String,
    /// Further lines, such as reasons and a fix.
    details: Vec<String>,
}

pub type InspectResult<T> = std::result::Result<T, InspectError>;

impl InspectError {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), details: Vec::new() }
    }

    pub fn about(file: impl AsRef<Path>, cause: impl Display) -> Self {
        Self::new(format!("{}: {cause}", file.as_ref().display()))
    }

    pub fn with_details(self, details: Vec<String>) -> Self {
        Self { details, ..self }
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let details = self.details.iter().map(|line| format!("  {}", printable(line)));
        [format!("fatcc: error: {}", printable(&self.message))].into_iter().chain(details)
    }
}

/// Names the file that a result is about.
pub trait About<T> {
    fn about(self, file: impl AsRef<Path>) -> InspectResult<T>;
}

impl<T, E: std::error::Error> About<T> for std::result::Result<T, E> {
    fn about(self, file: impl AsRef<Path>) -> InspectResult<T> {
        self.map_err(|cause| InspectError::about(file, cause))
    }
}
