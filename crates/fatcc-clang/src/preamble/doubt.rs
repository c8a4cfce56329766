//! Why a preamble is not used.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Why a prefix cannot be a preamble for any source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Obstacle {
    ProjectHeader,
    NumberedLambda,
    OpenPragma,
    UnknownPragma,
    AnnotatedMacro,
    CheckedAttribute,
    DeferredError,
    DependsOnIncluder,
    RelativeName,
    NotCacheable,
    DoesNotCompile,
    ProbeDiffers,
    FailedVerification,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ProjectHeader => "a header is not the toolchain's",
            Self::NumberedLambda => "a lambda outside any function",
            Self::OpenPragma => "a pragma is left pushed",
            Self::UnknownPragma => "a pragma that is not known to be kept",
            Self::AnnotatedMacro => "a deprecated, final or restricted macro",
            Self::CheckedAttribute => "a section or type tag attribute",
            Self::DeferredError => "a try block in a host and device function",
            Self::DependsOnIncluder => "a header depends on what includes it",
            Self::RelativeName => "the relative name of a header matters",
            Self::NotCacheable => "a header cannot be cached",
            Self::DoesNotCompile => "it does not compile by itself",
            Self::ProbeDiffers => "its probe differs from a plain compile",
            Self::FailedVerification => "FATCC_VERIFY found a difference",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Rejection {
    pub obstacle: Obstacle,
    /// The header that a shorter prefix must leave out, if it is known.
    pub culprit: Option<PathBuf>,
}

/// Why one compile is done again without its preamble.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    FileChanged,
    CompileFailed,
    Warned,
    MessagePointsIntoIt,
    HeaderName,
    WrongSide,
    UnnamedType,
    UnregisteredVariable,
    SourcePositions,
    FunctionOrder,
    InitializerOrder,
    PrivateFields,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FileChanged => "a file changed",
            Self::CompileFailed => "the compile failed",
            Self::Warned => "there is a warning under -Werror",
            Self::MessagePointsIntoIt => "a message points into it",
            Self::HeaderName => "the code holds a header's name",
            Self::WrongSide => "an inline function may call across host and device",
            Self::UnnamedType => "a symbol has the number of an unnamed type",
            Self::UnregisteredVariable => "a device variable may not be registered as it should",
            Self::SourcePositions => "bitcode holds the position of inline assembly",
            Self::FunctionOrder => "functions of its headers are out of order",
            Self::InitializerOrder => "a variable may be initialised out of order",
            Self::PrivateFields => "the source may complete a class with private fields",
        })
    }
}
