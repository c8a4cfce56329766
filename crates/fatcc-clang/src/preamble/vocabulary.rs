//! The words of a preamble. What is named with any other word was declared or instantiated after it, and has lost nothing.

use std::collections::HashSet;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::symbols::qualified_name;
use super::tokens::{Token, is_word, words};

/// Each word once, with a space on either side. Few compiles ever look for one.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Vocabulary(#[serde(with = "serde_bytes")] Vec<u8>);

impl Vocabulary {
    pub(super) fn of(tokens: &[Token<'_>]) -> Self {
        let distinct: HashSet<&[u8]> = tokens.iter().flat_map(|token| words(token.text)).collect();
        Self([b" ", &bstr::join(" ", distinct)[..], b" "].concat())
    }

    /// False only if the symbol is seen to have a name from the rest of the source.
    pub(super) fn may_have(&self, symbol: &[u8]) -> bool {
        let is_spelled = |name: &[u8]| match symbol.starts_with(b"_Z") {
            true => symbol.contains_str([name.len().to_string().as_bytes(), name].concat()),
            false => symbol.iter().all(|&byte| is_word(byte)),
        };
        // The compiler's own names begin otherwise.
        let is_users = |name: &[u8]| name.first().is_some_and(u8::is_ascii_alphabetic) && is_spelled(name);
        let (scope, name) = qualified_name(symbol);
        [scope, name]
            .iter()
            .all(|name| !is_users(name) || self.0.contains_str([b" ", &name[..], b" "].concat()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::preamble::tokens::Preprocessed;

    fn may_have(symbol: &str) -> bool {
        let text = b"namespace lib { struct Pair { int first(); }; } void f() asm(\"label\");";
        Vocabulary::of(&Preprocessed::read(text).tokens).may_have(symbol.as_bytes())
    }

    #[test]
    fn a_name_that_it_lacks_is_the_sources() {
        for symbol in
            ["own", "_ZL3own", "_ZN3lib3ownEv", "_ZN3Own5firstEv", "_ZN3OwnC2Ev", "_ZNK3OwnclEv", "_Z4firsv"]
        {
            assert!(!may_have(symbol), "{symbol}");
        }
    }

    #[test]
    fn its_own_names_the_compilers_and_those_not_understood_may_be_in_it() {
        #[rustfmt::skip]
        let symbols = [
            "_ZN3lib4Pair5firstEv", "_ZN3lib4PairltEi", "label", "_ZZ1fvENKUlvE_clEv", "_ZN12_GLOBAL__N_11fEv", "_Z16__device_stub__fv",
            "__cxx_global_var_init", "f.static.12", "_Z?3own", "",
        ];
        for symbol in symbols {
            assert!(may_have(symbol), "{symbol}");
        }
    }
}
