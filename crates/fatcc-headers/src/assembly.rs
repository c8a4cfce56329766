//! Inline assembly in preprocessed text, for when the assembler cannot be observed.

use bstr::ByteSlice;

use crate::lex::{Lexer, Piece, is_word};

/// Whether any `asm` has something else than plain strings without the directives that read a file.
pub fn assembly_may_read_files(preprocessed: &[u8]) -> bool {
    // The text of the statement that is being read.
    let mut open: Option<Vec<u8>> = None;
    for piece in Lexer::new(preprocessed) {
        match (piece, &mut open) {
            (Piece::Literal(literal), Some(text)) => text.extend(literal.trim_with(|end| end == '"')),
            // The name of a section reaches the assembler too.
            (Piece::Literal(literal), None)
                if [".incbin ", ".include "].iter().any(|word| literal.contains_str(word)) =>
            {
                return true;
            }
            (Piece::Code(code), _) => {
                for token in code.chunk_by(|&a, &b| is_word(a) && is_word(b)) {
                    match (token, &open) {
                        (b"asm" | b"__asm" | b"__asm__", None) => open = Some(Vec::new()),
                        (b":" | b")", Some(text)) if is_harmless(text) => open = None,
                        (b"(" | b" " | b"\t" | b"R" | b"goto", _) | (_, None) => {}
                        (qualifier, _)
                            if qualifier.contains_str("volatile") || qualifier.contains_str("inline") => {}
                        _ => return true,
                    }
                }
            }
            _ => {}
        }
    }
    open.is_some()
}

/// An escape, or the parameter of an assembler's macro, could spell any directive.
fn is_harmless(text: &[u8]) -> bool {
    let mut escaped = text.split_str("\\").skip(1);
    escaped.all(|rest| rest.first().is_some_and(|next| b"nt\"".contains(next)))
        && ![".incbin", ".include"].iter().any(|directive| text.to_ascii_lowercase().contains_str(directive))
}
