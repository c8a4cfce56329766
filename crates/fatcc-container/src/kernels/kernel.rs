//! What an image records of a kernel.

use crate::bytes::text;

/// A kernel. What its image does not record is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// Its name, mangled.
    pub name: String,
    /// Registers for each thread; on AMD's GPUs, vector registers.
    pub registers: Option<u64>,
    pub scalar_registers: Option<u64>,
    /// Bytes of static shared memory for each block.
    pub shared_memory: Option<u64>,
    /// Bytes of stack for each thread, spills included.
    pub stack: Option<u64>,
    /// In a cubin, instructions that spill or refill a register; in a code object, registers spilled.
    pub spills: Option<u64>,
    /// Bytes of machine code. In a cubin this includes the functions that only it calls.
    pub code_size: Option<u64>,
}

impl Kernel {
    pub(super) fn named(name: &[u8]) -> Self {
        Self { name: text(name), ..Self::default() }
    }

    pub(super) fn of_ptx_line(line: &[u8]) -> Option<Self> {
        let words =
            line.split(|&byte| byte.is_ascii_whitespace() || byte == b'(').filter(|word| !word.is_empty());
        let mut words = words.skip_while(|&word| matches!(word, b".visible" | b".weak"));
        (words.next()? == b".entry").then(|| words.next().map(Self::named))?
    }
}
