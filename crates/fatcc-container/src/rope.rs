//! Output that borrows most of its bytes from the input, so that a huge file needs little memory.

use std::borrow::Cow;

static ZEROS: [u8; 1 << 16] = [0; _];

#[derive(Clone, Debug, Default)]
pub struct Rope<'a> {
    pieces: Vec<Cow<'a, [u8]>>,
    length: u64,
}

impl<'a> Rope<'a> {
    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.pieces.iter().map(|piece| &**piece)
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.pieces.concat()
    }

    pub(crate) fn push(&mut self, piece: impl Into<Cow<'a, [u8]>>) {
        let piece = piece.into();
        self.length += piece.len() as u64;
        self.pieces.push(piece);
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.length += other.length;
        self.pieces.extend(other.pieces);
    }

    /// Appends zeros until there are `length` bytes.
    pub(crate) fn pad_to(&mut self, length: u64) {
        while self.length < length {
            self.push(&ZEROS[..ZEROS.len().min((length - self.length) as usize)]);
        }
    }
}

impl<'a, T: Into<Cow<'a, [u8]>>> From<T> for Rope<'a> {
    fn from(bytes: T) -> Self {
        let mut rope = Self::default();
        rope.push(bytes);
        rope
    }
}
