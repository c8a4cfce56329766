//! nvcc's switches for the linkage of kernels and device variables on the host.

use crate::Request;

/// A switch whose default depends on the toolkit, and which clang has no flag for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// Each object has its own stub for an instance of a kernel template.
    StaticTemplateStubs,
    /// A shared library keeps its kernels and device variables to itself.
    HiddenEntities,
}

impl Linkage {
    /// nvcc's name for it.
    pub fn flag(self) -> &'static str {
        match self {
            Self::StaticTemplateStubs => "-static-global-template-stub",
            Self::HiddenEntities => "-device-entity-has-hidden-visibility",
        }
    }

    /// A request holds the setting among its flags, as a macro that no source reads.
    pub(super) fn word(self, is_on: bool) -> String {
        let name = match self {
            Self::StaticTemplateStubs => "STATIC_TEMPLATE_STUBS",
            Self::HiddenEntities => "HIDDEN_ENTITIES",
        };
        format!("-D__FATCC_{name}={}", u8::from(is_on))
    }
}

impl Request {
    /// What the command line sets this switch to, if it does.
    pub fn linkage(&self, switch: Linkage) -> Option<bool> {
        let (on, off) = (switch.word(true), switch.word(false));
        self.last_of(&[&on, &off]).map(|word| word == on)
    }
}
