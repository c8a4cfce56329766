//! The table of AMD's processors.

use std::sync::{Mutex, PoisonError};

use super::Feature;

/// One AMD processor, a generic family of them, or SPIR-V.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    /// The canonical name.
    pub name: &'static str,
    /// The low byte of a code object's `e_flags`; 0 for SPIR-V, and where it is unknown.
    pub mach: u8,
    /// The features that a target ID may name.
    pub features: &'static [Feature],
    /// The generic target whose code also runs here.
    pub generic: Option<&'static str>,
    /// Other names that clang takes.
    pub aliases: &'static [&'static str],
    /// The first clang that builds for it, or 19 if an older one does.
    pub first_clang: u32,
}

impl Processor {
    /// Finds a processor by its name, an alias, or its architecture in a triple, such as `amdgpu9.50`.
    pub fn named(name: &str) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| {
            processor.name == name
                || processor.aliases.contains(&name)
                || name
                    .strip_prefix("amdgpu")
                    .is_some_and(|rest| processor.subarchitecture().as_deref() == Some(rest))
        })
    }

    /// A processor of the table, or else one that is newer, if its name is well formed. That one may have any feature.
    pub fn named_or_unlisted(name: &str) -> Option<&'static Self> {
        static UNLISTED: Mutex<Vec<&Processor>> = Mutex::new(Vec::new());
        let is_number = |number: &str| {
            let rest = number.strip_prefix('9').or_else(|| {
                number.strip_prefix(['1', '2'])?.strip_prefix(|digit: char| digit.is_ascii_digit())
            });
            rest.is_some_and(|rest| {
                rest.len() == 2 && rest.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
            })
        };
        let listed = Self::named(name);
        if listed.is_some() || !name.strip_prefix("gfx").is_some_and(is_number) {
            return listed;
        }
        let mut unlisted = UNLISTED.lock().unwrap_or_else(PoisonError::into_inner);
        if !unlisted.iter().any(|processor| processor.name == name) {
            unlisted.push(Box::leak(Box::new(row(name.to_owned().leak(), 0, BOTH).since_clang(u32::MAX))));
        }
        unlisted.iter().copied().find(|processor| processor.name == name)
    }

    /// Whether it is in [`PROCESSORS`].
    pub fn is_listed(&self) -> bool {
        self.first_clang != u32::MAX
    }

    /// What follows `amdgpu` in its triple: `9.0a` for gfx90a, `10.3` for gfx10-3-generic.
    fn subarchitecture(&self) -> Option<String> {
        let number = self.name.strip_prefix("gfx")?;
        if let Some(family) = number.strip_suffix("-generic") {
            return Some(family.replace('-', "."));
        }
        let (number, mark) = number.strip_suffix("-strict").map_or((number, ""), |number| (number, "s"));
        let (major, minor) = number.split_at(number.len() - 2);
        Some(format!("{major}.{minor}{mark}"))
    }

    /// Finds a processor by the number that KFD and `HSA_OVERRIDE_GFX_VERSION` know it by.
    pub fn numbered(major: u32, minor: u32, step: u32) -> Option<&'static Self> {
        Self::named(&format!("gfx{major}{minor:x}{step:x}"))
    }

    /// Whether this stands for a family of processors.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// Whether this is `amdgcnspirv`, which the runtime compiles for any GPU.
    pub fn is_spirv(&self) -> bool {
        self.name == "amdgcnspirv"
    }

    const fn within(self, generic: &'static str) -> Self {
        Self { generic: Some(generic), ..self }
    }

    const fn alias(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn since_clang(self, first_clang: u32) -> Self {
        Self { first_clang, ..self }
    }
}

const fn row(name: &'static str, mach: u8, features: &'static [Feature]) -> Processor {
    Processor { name, mach, features, generic: None, aliases: &[], first_clang: 19 }
}

const NONE: &[Feature] = &[];
const XNACK: &[Feature] = &[Feature::Xnack];
const SRAMECC: &[Feature] = &[Feature::SramEcc];
const BOTH: &[Feature] = &Feature::ALL;

/// Every processor, oldest first, then the generic targets and SPIR-V.
pub static PROCESSORS: &[Processor] = &[
    row("gfx600", 0x20, NONE).alias(&["tahiti"]),
    row("gfx601", 0x21, NONE).alias(&["pitcairn", "verde"]),
    row("gfx602", 0x3a, NONE).alias(&["hainan", "oland"]),
    row("gfx700", 0x22, NONE).alias(&["kaveri"]),
    row("gfx701", 0x23, NONE).alias(&["hawaii"]),
    row("gfx702", 0x24, NONE),
    row("gfx703", 0x25, NONE).alias(&["kabini", "mullins"]),
    row("gfx704", 0x26, NONE).alias(&["bonaire"]),
    row("gfx705", 0x3b, NONE),
    row("gfx801", 0x28, XNACK).alias(&["carrizo"]),
    row("gfx802", 0x29, NONE).alias(&["iceland", "tonga"]),
    row("gfx803", 0x2a, NONE).alias(&["fiji", "polaris10", "polaris11"]),
    row("gfx805", 0x3c, NONE).alias(&["tongapro"]),
    row("gfx810", 0x2b, XNACK).alias(&["stoney"]),
    row("gfx900", 0x2c, XNACK).within("gfx9-generic"),
    row("gfx902", 0x2d, XNACK).within("gfx9-generic"),
    row("gfx904", 0x2e, XNACK).within("gfx9-generic"),
    row("gfx906", 0x2f, BOTH).within("gfx9-generic"),
    row("gfx908", 0x30, BOTH),
    row("gfx909", 0x31, XNACK).within("gfx9-generic"),
    row("gfx90a", 0x3f, BOTH),
    row("gfx90c", 0x32, XNACK).within("gfx9-generic"),
    row("gfx940", 0x40, BOTH),
    row("gfx941", 0x4b, BOTH),
    row("gfx942", 0x4c, BOTH).within("gfx9-4-generic"),
    row("gfx950", 0x4f, BOTH).within("gfx9-4-generic").since_clang(20),
    row("gfx1010", 0x33, XNACK).within("gfx10-1-generic"),
    row("gfx1011", 0x34, XNACK).within("gfx10-1-generic"),
    row("gfx1012", 0x35, XNACK).within("gfx10-1-generic"),
    row("gfx1013", 0x42, XNACK).within("gfx10-1-generic"),
    row("gfx1030", 0x36, NONE).within("gfx10-3-generic"),
    row("gfx1031", 0x37, NONE).within("gfx10-3-generic"),
    row("gfx1032", 0x38, NONE).within("gfx10-3-generic"),
    row("gfx1033", 0x39, NONE).within("gfx10-3-generic"),
    row("gfx1034", 0x3e, NONE).within("gfx10-3-generic"),
    row("gfx1035", 0x3d, NONE).within("gfx10-3-generic"),
    row("gfx1036", 0x45, NONE).within("gfx10-3-generic"),
    row("gfx1100", 0x41, NONE).within("gfx11-generic"),
    row("gfx1101", 0x46, NONE).within("gfx11-generic"),
    row("gfx1102", 0x47, NONE).within("gfx11-generic"),
    row("gfx1103", 0x44, NONE).within("gfx11-generic"),
    row("gfx1150", 0x43, NONE).within("gfx11-generic"),
    row("gfx1151", 0x4a, NONE).within("gfx11-generic"),
    row("gfx1152", 0x55, NONE).within("gfx11-generic"),
    row("gfx1153", 0x58, NONE).within("gfx11-generic").since_clang(20),
    row("gfx1154", 0x57, NONE).within("gfx11-generic").since_clang(23),
    row("gfx1170", 0x5d, NONE).within("gfx11-7-generic").since_clang(23),
    row("gfx1171", 0x5e, NONE).within("gfx11-7-generic").since_clang(23),
    row("gfx1172", 0x5c, NONE).within("gfx11-7-generic").since_clang(23),
    row("gfx1200", 0x48, NONE).within("gfx12-generic"),
    row("gfx1201", 0x4e, NONE).within("gfx12-generic"),
    row("gfx1250", 0x49, SRAMECC).within("gfx12-5-generic").since_clang(21),
    row("gfx1250-strict", 0xeb, SRAMECC).since_clang(24),
    row("gfx1251", 0x5a, SRAMECC).within("gfx12-5-generic").since_clang(22),
    row("gfx1310", 0x50, NONE).within("gfx13-generic").since_clang(23),
    row("gfx9-generic", 0x51, XNACK),
    row("gfx9-4-generic", 0x5f, BOTH).since_clang(20),
    row("gfx10-1-generic", 0x52, XNACK),
    row("gfx10-3-generic", 0x53, NONE),
    row("gfx11-generic", 0x54, NONE),
    row("gfx11-7-generic", 0x62, NONE).since_clang(23),
    row("gfx12-generic", 0x59, NONE),
    row("gfx12-5-generic", 0x5b, NONE).since_clang(23),
    row("gfx13-generic", 0x63, NONE).since_clang(23),
    row("amdgcnspirv", 0x00, NONE),
];
