//! The temporary files of a source. nvcc names them after its process id and the number of targets. Here each is named
//! after its role alone, so that a step has the same key in every build that has it.

use fatcc_exec::File;

/// The id as cudafe++ writes it, and as cicc reads it.
pub(crate) const MODULE_ID: &str = "module_id";
pub(crate) const EXPECTED_MODULE_ID: &str = "expected.module_id";
/// It appears once cicc is known to have had the right id.
pub(crate) const CONFIRMED: &str = "confirmed.module_id";
/// The two files that the host code includes.
pub(crate) const STUB: &str = "cudafe1.stub.c";
pub(crate) const EMBEDDED_FATBIN: &str = "fatbin.c";
pub(crate) const REAL_FATBIN: &str = "real.fatbin.c";
pub(crate) const DEPFILE: &str = "depfile.d";
/// The host object with the real fat binary in it.
pub(crate) const OBJECT: &str = "output.o";

/// By the place of the source in its command.
#[derive(Clone, Copy)]
pub(crate) struct UnitFiles(pub usize);

impl UnitFiles {
    pub(crate) fn name(self, role: &str) -> String {
        if self.0 == 0 { role.to_owned() } else { format!("unit{}.{role}", self.0) }
    }

    pub(crate) fn file(self, role: &str) -> File {
        File::Scratch(self.name(role))
    }
}

/// Whether the name of a temporary file ends with this role.
pub(crate) fn has_role(file: &File, role: &str) -> bool {
    let is_whole = |before: &str| before.is_empty() || before.ends_with('.');
    matches!(file, File::Scratch(name) if name.strip_suffix(role).is_some_and(is_whole))
}
