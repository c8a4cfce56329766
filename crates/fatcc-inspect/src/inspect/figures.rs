//! What is measured of a kernel.

use fatcc_container::kernels::{CodeDigest, Kernel};
use serde::Serialize;

use crate::text::size;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Figure {
    Size,
    Registers,
    Shared,
    Stack,
    Spills,
}

impl Figure {
    /// Those whose growth costs most come first.
    pub(super) const BY_HARM: [Self; 5] =
        [Self::Spills, Self::Stack, Self::Registers, Self::Shared, Self::Size];

    pub(super) fn show(self, value: Option<u64>) -> String {
        value.map_or("-".to_owned(), |value| if self == Self::Size { size(value) } else { value.to_string() })
    }
}

/// What an image does not record is `None`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Figures {
    pub code_size: Option<u64>,
    pub registers: Option<u64>,
    pub scalar_registers: Option<u64>,
    pub shared_memory: Option<u64>,
    pub stack: Option<u64>,
    pub spills: Option<u64>,
    /// Of its instructions. Only a comparison takes it.
    #[serde(skip)]
    pub digest: Option<CodeDigest>,
}

impl Figures {
    pub(super) const HEADINGS: [&str; 5] = [">registers", ">shared", ">stack", ">spills", ">size"];

    pub(super) fn of(kernel: &Kernel) -> Self {
        Self {
            code_size: kernel.code_size,
            registers: kernel.registers,
            scalar_registers: kernel.scalar_registers,
            shared_memory: kernel.shared_memory,
            stack: kernel.stack,
            spills: kernel.spills,
            digest: None,
        }
    }

    pub(super) fn get(&self, figure: Figure) -> Option<u64> {
        match figure {
            Figure::Size => self.code_size,
            Figure::Registers => self.registers,
            Figure::Shared => self.shared_memory,
            Figure::Stack => self.stack,
            Figure::Spills => self.spills,
        }
    }

    /// Those of a group: the sum of the sizes, and the greatest of each other figure.
    pub(super) fn with(self, other: Self) -> Self {
        Self {
            code_size: self.code_size.into_iter().chain(other.code_size).reduce(u64::saturating_add),
            registers: self.registers.max(other.registers),
            scalar_registers: self.scalar_registers.max(other.scalar_registers),
            shared_memory: self.shared_memory.max(other.shared_memory),
            stack: self.stack.max(other.stack),
            spills: self.spills.max(other.spills),
            digest: None,
        }
    }

    /// Under [`Self::HEADINGS`].
    pub(super) fn cells(&self) -> [String; 5] {
        let mut cells = [Figure::Registers, Figure::Shared, Figure::Stack, Figure::Spills, Figure::Size]
            .map(|figure| figure.show(self.get(figure)));
        if let Some(scalar) = self.scalar_registers {
            cells[0] += &format!("v {scalar}s");
        }
        cells
    }
}
