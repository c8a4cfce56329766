//! NVIDIA's architectures.

use std::fmt;

use crate::Version;

/// How far code is tied to the architecture that it was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Suffix {
    /// Portable to later GPUs.
    None,
    /// `a`: this architecture alone.
    Architecture,
    /// `f`: this architecture's family.
    Family,
}

/// An architecture such as `sm_90a`. Binaries may name ones that are newer than [`ARCHITECTURES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sm {
    /// The compute capability without its dot: 90 for 9.0.
    pub number: u32,
    /// The letter after the number.
    pub suffix: Suffix,
}

impl Sm {
    /// The architecture with this number and no suffix.
    pub const fn plain(number: u32) -> Self {
        Self { number, suffix: Suffix::None }
    }

    /// Reads `90`, `9.0`, `90a` or `10.0f`, whether or not such an architecture exists.
    pub fn from_digits(text: &str) -> Option<Self> {
        let (digits, suffix) = match (text.strip_suffix('a'), text.strip_suffix('f')) {
            (Some(digits), _) => (digits, Suffix::Architecture),
            (_, Some(digits)) => (digits, Suffix::Family),
            _ => (text, Suffix::None),
        };
        let digits = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => digits.to_owned(),
        };
        let number = digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())??;
        Some(Self { number, suffix })
    }

    /// The name without `sm_`: `90a`.
    pub fn digits(self) -> String {
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Architecture => "a",
            Suffix::Family => "f",
        };
        format!("{}{suffix}", self.number)
    }

    /// This architecture's row of [`ARCHITECTURES`].
    pub fn facts(self) -> Option<&'static Architecture> {
        ARCHITECTURES.iter().find(|facts| facts.sm == self)
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}", self.digits()))
    }
}

/// Which tools can build for an architecture.
#[derive(Debug, PartialEq, Eq)]
pub struct Architecture {
    /// Its name.
    pub sm: Sm,
    /// The first CUDA release that builds for it.
    pub first_cuda: Version,
    /// The last one, if it has been dropped.
    pub last_cuda: Option<Version>,
    /// The first clang whose CUDA driver takes it, or 19 if an older one does.
    pub first_clang: u32,
}

impl Architecture {
    /// Whether this CUDA release builds for it.
    pub fn in_cuda(&self, cuda: Version) -> bool {
        self.first_cuda <= cuda && self.last_cuda.is_none_or(|last| cuda <= last)
    }

    const fn until(self, major: u32, minor: u32) -> Self {
        Self { last_cuda: Some(Version::new(major, minor)), ..self }
    }
}

const fn row(number: u32, suffix: Suffix, cuda: (u32, u32), first_clang: u32) -> Architecture {
    let first_cuda = Version::new(cuda.0, cuda.1);
    Architecture { sm: Sm { number, suffix }, first_cuda, last_cuda: None, first_clang }
}

use Suffix::{Architecture as A, Family as F, None as N};

/// Every architecture, oldest first.
pub static ARCHITECTURES: &[Architecture] = &[
    row(20, N, (7, 0), 19).until(8, 0),
    row(21, N, (7, 0), 19).until(8, 0),
    row(30, N, (7, 0), 19).until(10, 2),
    row(32, N, (7, 0), 19).until(10, 2),
    row(35, N, (7, 0), 19).until(11, 8),
    row(37, N, (7, 0), 19).until(11, 8),
    row(50, N, (7, 0), 19).until(12, 9),
    row(52, N, (7, 0), 19).until(12, 9),
    row(53, N, (7, 0), 19).until(12, 9),
    row(60, N, (8, 0), 19).until(12, 9),
    row(61, N, (8, 0), 19).until(12, 9),
    row(62, N, (8, 0), 19).until(12, 9),
    row(70, N, (9, 0), 19).until(12, 9),
    row(72, N, (9, 1), 19).until(12, 9),
    row(75, N, (10, 0), 19),
    row(80, N, (11, 0), 19),
    row(86, N, (11, 1), 19),
    row(87, N, (11, 4), 19),
    row(88, N, (13, 0), 22),
    row(89, N, (11, 8), 19),
    row(90, N, (11, 8), 19),
    row(90, A, (12, 0), 19),
    row(100, N, (12, 8), 20),
    row(100, A, (12, 8), 20),
    row(100, F, (12, 9), 23),
    row(101, N, (12, 8), 20).until(12, 9),
    row(101, A, (12, 8), 20).until(12, 9),
    row(101, F, (12, 9), 23).until(12, 9),
    row(103, N, (12, 9), 22),
    row(103, A, (12, 9), 22),
    row(103, F, (12, 9), 23),
    row(107, N, (13, 4), 24),
    row(107, A, (13, 4), 24),
    row(107, F, (13, 4), 24),
    row(110, N, (13, 0), 22),
    row(110, A, (13, 0), 22),
    row(110, F, (13, 0), 23),
    row(120, N, (12, 8), 20),
    row(120, A, (12, 8), 20),
    row(120, F, (12, 9), 23),
    row(121, N, (12, 9), 22),
    row(121, A, (12, 9), 22),
    row(121, F, (12, 9), 23),
];
