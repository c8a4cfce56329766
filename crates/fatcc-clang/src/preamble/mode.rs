//! Whether a pass may have a preamble, and what the user has accepted for it.

use fatcc_options::Language;

use crate::invocation::Invocation;
use crate::options::Preambles;

/// A smaller cache would be filled by the preambles of one source.
const MIN_CACHE_SIZE: u64 = 200 << 20;

/// Flags under which the compiler keeps more state than `PREAMBLES.md` accounts for.
#[rustfmt::skip]
const UNSUITABLE_FLAGS: &[&str] = &[
    "-fsanitize=", "-fprofile-", "-fcoverage-mapping", "-foffload-implicit-host-device-templates", "--hipstdpar", "-fms-extensions",
    "-fms-compatibility", "-fdelayed-template-parsing", "-fopenmp-targets", "--offload-targets", "-fblocks", "-fgpu-defer-diag",
    "-fmax-tokens", "-Wsystem-headers", "-debug-info-macro", "-fdepfile-entry",
];

#[derive(Clone, Copy)]
pub(crate) struct Mode {
    pub(super) is_on: bool,
    /// Whether a preamble may hold any header.
    pub(super) reaches_project: bool,
    /// The pass has debug information, which may differ from a plain compile's.
    pub(super) changes_debug_info: bool,
    /// Templates are instantiated at the end of the preamble, and not of the source.
    pub(super) is_eager: bool,
}

impl Mode {
    pub(crate) fn of(Invocation { cache, options, cc1, language, .. }: &Invocation<'_>) -> Self {
        let chosen = options.preambles;
        let is_wanted = chosen == Preambles::EvenWithDebugInfo
            || (chosen != Preambles::Off && !cc1.has_full_debug_info());
        let is_on = is_wanted
            && cache.options.observes()
            && cc1.finds_headers_plainly()
            && cc1.generates_code()
            && !UNSUITABLE_FLAGS.iter().any(|flag| cc1.last_value(flag).is_some())
            && matches!(language, Language::Gpu(_))
            && cache.store.limit >= MIN_CACHE_SIZE;
        Self {
            is_on,
            reaches_project: is_on && chosen != Preambles::Toolchain,
            changes_debug_info: is_on && chosen == Preambles::EvenWithDebugInfo && cc1.debug_info().is_some(),
            is_eager: is_on && chosen == Preambles::Eager,
        }
    }

    /// What goes into keys, so that a result which may differ from clang's is served only to those who accept that.
    pub(crate) fn marks(self) -> impl Iterator<Item = &'static str> {
        let marks = [
            (self.reaches_project, "FATCC_PREAMBLE=project"),
            (self.changes_debug_info, "FATCC_PREAMBLE=debug"),
            (self.is_eager, "FATCC_PREAMBLE=eager"),
        ];
        marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark)
    }
}
