//! The names of functions that only a GPU may call.

use crate::lex::{Lexer, Piece, is_word};

/// The functions that a source declares `__device__` and not `__host__`. Macros are not expanded.
pub fn device_only_functions(text: &[u8]) -> Vec<Vec<u8>> {
    let mut names = Vec::new();
    let (mut device, mut host, mut last_word): (bool, bool, &[u8]) = (false, false, b"");
    for piece in Lexer::new(text) {
        let Piece::Code(code) = piece else { continue };
        for token in code.chunk_by(|&a, &b| is_word(a) && is_word(b)) {
            match token {
                b"__device__" => device = true,
                b"__host__" => host = true,
                b"(" if device && !host && !last_word.is_empty() => {
                    names.push(last_word.to_vec());
                    last_word = b"";
                }
                b";" | b"{" | b"}" => (device, host) = (false, false),
                _ if is_word(token[0]) => last_word = token,
                _ => {}
            }
        }
    }
    names
}
