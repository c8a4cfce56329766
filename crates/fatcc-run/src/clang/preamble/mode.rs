//! Whether a pass may have a preamble, and what the user has accepted for it.

use crate::clang::invocation::Invocation;
use crate::settings::Preambles;
use crate::worker::Worker;

/// A smaller cache would be filled by the preambles of one source.
const MIN_CACHE_SIZE: u64 = 200 << 20;

/// Flags under which the compiler keeps more state than `docs/preambles.md` accounts for.
#[rustfmt::skip]
const UNSUITABLE_FLAGS: &[&str] = &[
    "-fsanitize=", "-fprofile-", "-fcoverage-mapping", "-foffload-implicit-host-device-templates", "--hipstdpar", "-fms-extensions",
    "-fms-compatibility", "-fdelayed-template-parsing", "-fopenmp-targets", "--offload-targets", "-fblocks", "-fgpu-defer-diag",
    "-fmax-tokens", "-Wsystem-headers", "-debug-info-macro", "-fdepfile-entry",
];

#[derive(Clone, Copy)]
pub(in crate::clang) struct Mode {
    pub(super) is_on: bool,
    /// Whether a preamble may hold any header.
    pub(super) reaches_project: bool,
    /// The pass has debug information, which may differ from a plain compile's.
    pub(super) changes_debug_info: bool,
    /// Templates are instantiated at the end of the preamble, and not of the source.
    pub(super) is_eager: bool,
}

impl Mode {
    pub(in crate::clang) fn of(
        worker: &Worker<'_>,
        Invocation { cache, cc1, language, .. }: &Invocation<'_>,
    ) -> Self {
        let chosen = worker.build.settings.preambles;
        let is_wanted = chosen == Preambles::EvenWithDebugInfo
            || (chosen != Preambles::Off && !cc1.has_full_debug_info());
        let is_on = is_wanted
            && worker.build.observes()
            && cc1.finds_headers_plainly()
            && cc1.generates_code()
            && !UNSUITABLE_FLAGS.iter().any(|flag| cc1.last_value(flag).is_some())
            && matches!(*language, "cuda" | "hip")
            && cache.store.limit >= MIN_CACHE_SIZE;
        Self {
            is_on,
            reaches_project: is_on && chosen != Preambles::Toolchain,
            changes_debug_info: is_on && chosen == Preambles::EvenWithDebugInfo && cc1.debug_info().is_some(),
            is_eager: is_on && chosen == Preambles::Eager,
        }
    }

    /// What goes into keys, so that a result which may differ from clang's is served only to those who accept that.
    pub(in crate::clang) fn marks(self) -> impl Iterator<Item = Vec<u8>> {
        let marks = [
            (self.reaches_project, "FATCC_PREAMBLE=project"),
            (self.changes_debug_info, "FATCC_PREAMBLE=debug"),
            (self.is_eager, "FATCC_PREAMBLE=eager"),
        ];
        marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark.into())
    }
}
