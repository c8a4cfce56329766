//! Why a step had to run, and what became of its preamble.

use std::fmt;

use fatcc_cache::Change;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    FirstCompile,
    Evicted,
    ToolChanged,
    /// With the first few that were added and removed.
    FlagsChanged(String),
    VariablesChanged(String),
    SourceChanged(String),
    InputChanged,
    /// All its inputs come from other steps.
    NewInput,
    /// Its cheaper key is new too.
    NewCode,
    OtherOutput,
    OtherTerminal,
    Stale(Change),
    /// With the name under which `cache stats` counts it.
    NotCached(String),
    /// The first version of the journal has only a sentence.
    Worded(String),
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstCompile => f.write_str("it had not been compiled before"),
            Self::Evicted => f.write_str("its result had not been stored, or has been evicted"),
            Self::ToolChanged => f.write_str("the compiler changed"),
            Self::FlagsChanged(changes) => write!(f, "its flags changed: {changes}"),
            Self::VariablesChanged(changes) => write!(f, "its variables changed: {changes}"),
            Self::SourceChanged(source) => write!(f, "{source} changed"),
            Self::InputChanged => f.write_str("an input changed"),
            Self::NewInput => f.write_str("its input or its flags are new"),
            Self::NewCode => f.write_str("the device code or its flags are new"),
            Self::OtherOutput => f.write_str("its result is for another output"),
            Self::OtherTerminal => f.write_str("its messages are for another terminal"),
            Self::Stale(change) => change.fmt(f),
            Self::NotCached(reason) => write!(f, "not cached: {reason}"),
            Self::Worded(sentence) => f.write_str(sentence),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PreambleFate {
    Built,
    /// Before a header that has this obstacle.
    EndedEarly(String),
    FailedSelfCheck,
    /// The compile was done again without it, for this doubt.
    SetAside(String),
    Used,
    /// The first version of the journal has only a sentence.
    #[serde(untagged)]
    Worded(String),
}

impl fmt::Display for PreambleFate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Built => f.write_str("built"),
            Self::EndedEarly(obstacle) => write!(f, "ended early: {obstacle}"),
            Self::FailedSelfCheck => f.write_str("not built: the compiler failed the self-check"),
            Self::SetAside(doubt) => write!(f, "set aside: {doubt}"),
            Self::Used => f.write_str("used"),
            Self::Worded(sentence) => f.write_str(sentence),
        }
    }
}
