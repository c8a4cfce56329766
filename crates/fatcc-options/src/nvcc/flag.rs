//! A row of the table of nvcc's flags.

use crate::parser::OptionEffect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// It becomes something that clang or the toolkit understands.
    Translated,
    /// It would change nothing here.
    Ignored,
    Refused,
}

pub struct NvccFlag {
    pub long: &'static str,
    pub short: &'static str,
    pub treatment: Treatment,
    /// What it becomes, or why it does not.
    pub note: &'static str,
    pub(super) takes_value: bool,
    pub(super) action: OptionEffect,
}
