//! The byte arrays and the assembly at the top level of a module of LLVM bitcode.
//!
//! The crates that read bitcode reserve memory by the lengths that a file claims, so a damaged one ends the process.

use std::collections::HashMap;

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

const BLOCK_INFO: u64 = 0;
const MODULE: u64 = 8;
const CONSTANTS: u64 = 11;

const SET_BLOCK: u64 = 1;
const MODULE_ASSEMBLY: u64 = 4;
const STRING: u64 = 8;
const C_STRING: u64 = 9;

#[derive(Default)]
pub(crate) struct Strings {
    pub constants: Vec<Vec<u8>>,
    pub assembly: Vec<u8>,
}

#[derive(Clone, Copy)]
enum AbbreviationOperand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    Array,
    Letter,
    Blob,
}

struct BitReader<'a> {
    bytes: &'a [u8],
    /// In bits.
    position: u64,
    /// The abbreviations that every block of a kind begins with.
    shared: HashMap<u64, Vec<Vec<AbbreviationOperand>>>,
    found: Strings,
}

/// The error is the offset at which the bitcode is damaged.
pub(crate) fn read(bitcode: &[u8]) -> Result<Strings, u64> {
    let mut reader =
        BitReader { bytes: bitcode, position: 32, shared: HashMap::new(), found: Strings::default() };
    // Padding may follow the last block.
    while reader.bits_left() >= 64 && reader.fixed(2) == Some(ENTER_BLOCK) {
        reader.block(&[MODULE]).ok_or(reader.position / 8)?;
    }
    Ok(reader.found)
}

impl BitReader<'_> {
    fn bits_left(&self) -> u64 {
        (self.bytes.len() as u64 * 8).saturating_sub(self.position)
    }

    fn fixed(&mut self, width: u64) -> Option<u64> {
        if width > self.bits_left().min(32) {
            return None;
        }
        let window = self.bytes.iter().skip((self.position / 8) as usize).take(5);
        let bits = window.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) >> (self.position % 8);
        self.position += width;
        Some(bits & ((1 << width) - 1))
    }

    /// The top bit of each group says whether another follows.
    fn variable(&mut self, width: u64) -> Option<u64> {
        let (payload, mut value) = (width.checked_sub(1).filter(|&bits| bits > 0)?, 0);
        for shift in (0..64).step_by(payload as usize) {
            let group = self.fixed(width)?;
            value |= (group & ((1 << payload) - 1)) << shift;
            if group >> payload == 0 {
                return Some(value);
            }
        }
        None
    }

    fn skip_aligned(&mut self, bits: u64) -> Option<()> {
        self.position = self.position.next_multiple_of(32);
        (bits <= self.bits_left()).then(|| self.position = (self.position + bits).next_multiple_of(32))
    }

    /// Reads a block if it is one of the `wanted` kinds, and otherwise skips it.
    fn block(&mut self, wanted: &[u64]) -> Option<()> {
        let (kind, width) = (self.variable(8)?, self.variable(4)?);
        self.skip_aligned(0)?;
        let words = self.fixed(32)?;
        if !wanted.contains(&kind) {
            return self.skip_aligned(words * 32);
        }
        let (mut abbreviations, mut described) = (self.shared.get(&kind).cloned().unwrap_or_default(), 0);
        loop {
            let (code, mut values) = match self.fixed(width)? {
                END_BLOCK => return self.skip_aligned(0),
                ENTER_BLOCK => {
                    self.block(if kind == MODULE { &[BLOCK_INFO, CONSTANTS] } else { &[] })?;
                    continue;
                }
                DEFINE_ABBREVIATION => {
                    let new = self.abbreviation()?;
                    if kind == BLOCK_INFO {
                        self.shared.entry(described).or_default()
                    } else {
                        &mut abbreviations
                    }
                    .push(new);
                    continue;
                }
                UNABBREVIATED => self.record(&[
                    AbbreviationOperand::Variable(6),
                    AbbreviationOperand::Array,
                    AbbreviationOperand::Variable(6),
                ])?,
                number => self.record(abbreviations.get(number as usize - 4)?)?,
            };
            match (kind, code) {
                (BLOCK_INFO, SET_BLOCK) => described = (*values.first()?).into(),
                (MODULE, MODULE_ASSEMBLY) => self.found.assembly = values,
                (CONSTANTS, STRING | C_STRING) => {
                    values.extend((code == C_STRING).then_some(0));
                    self.found.constants.push(values);
                }
                _ => {}
            }
        }
    }

    fn abbreviation(&mut self) -> Option<Vec<AbbreviationOperand>> {
        let operand = |reader: &mut Self| {
            if reader.fixed(1)? == 1 {
                return reader.variable(8).map(AbbreviationOperand::Literal);
            }
            match reader.fixed(3)? {
                1 => reader.variable(5).map(AbbreviationOperand::Fixed),
                2 => reader.variable(5).map(AbbreviationOperand::Variable),
                3 => Some(AbbreviationOperand::Array),
                4 => Some(AbbreviationOperand::Letter),
                5 => Some(AbbreviationOperand::Blob),
                _ => None,
            }
        };
        (0..self.variable(5)?).map(|_| operand(self)).collect()
    }

    /// The code of a record, and the low byte of each of its values.
    fn record(&mut self, operands: &[AbbreviationOperand]) -> Option<(u64, Vec<u8>)> {
        let (code, mut values) = (self.scalar(*operands.first()?)?, Vec::new());
        let mut operands = operands[1..].iter().copied();
        while let Some(operand) = operands.next() {
            match operand {
                AbbreviationOperand::Array => {
                    let (length, element) =
                        (self.variable(6).filter(|&length| length <= self.bits_left())?, operands.next()?);
                    for _ in 0..length {
                        values.push(self.scalar(element)? as u8);
                    }
                }
                AbbreviationOperand::Blob => {
                    self.variable(6).and_then(|length| self.skip_aligned(length.checked_mul(8)?))?
                }
                _ => values.push(self.scalar(operand)? as u8),
            }
        }
        Some((code, values))
    }

    /// No string of interest is all letters, so those are not decoded.
    fn scalar(&mut self, operand: AbbreviationOperand) -> Option<u64> {
        match operand {
            AbbreviationOperand::Literal(value) => Some(value),
            AbbreviationOperand::Fixed(width) => self.fixed(width),
            AbbreviationOperand::Variable(width) => self.variable(width),
            AbbreviationOperand::Letter => self.fixed(6),
            AbbreviationOperand::Array | AbbreviationOperand::Blob => None,
        }
    }
}
