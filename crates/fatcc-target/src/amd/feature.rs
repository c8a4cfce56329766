//! The features that a target ID can name.

use std::fmt;

/// A mode of a GPU that code may be tied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    /// Error correction of on-chip memory.
    SramEcc,
    /// Replay of memory accesses after a page fault.
    Xnack,
}

impl Feature {
    /// Both features, in canonical order.
    pub const ALL: [Self; 2] = [Self::SramEcc, Self::Xnack];

    /// The name in a canonical target ID.
    pub fn name(self) -> &'static str {
        match self {
            Self::SramEcc => "sramecc",
            Self::Xnack => "xnack",
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
