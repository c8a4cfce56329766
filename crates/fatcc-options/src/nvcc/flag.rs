//! A row of the table of nvcc's flags.

use crate::parser::Action;

/// What fatcc does with one of nvcc's flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// It becomes something that clang or the toolkit understands.
    Translated,
    /// It would change nothing here.
    Ignored,
    /// It is an error.
    Refused,
}

/// One of nvcc's flags.
pub struct NvccFlag {
    /// Its long spelling.
    pub long: &'static str,
    /// Its short spelling.
    pub short: &'static str,
    /// What fatcc does with it.
    pub treatment: Treatment,
    /// What it becomes, or why it does not.
    pub note: &'static str,
    pub(super) takes_value: bool,
    pub(super) action: Action,
}
