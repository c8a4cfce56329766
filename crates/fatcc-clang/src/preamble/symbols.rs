//! The names in IR.

use bstr::ByteSlice;
use cpp_demangle::{DemangleOptions, Symbol};

use super::tokens::{is_word, words};

/// The names that follow each `@` of a line of IR.
pub(super) fn globals(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split_str("@").skip(1).map(|rest| {
        let rest = rest.strip_prefix(b"\"").unwrap_or(rest);
        &rest[..rest.iter().take_while(|&&byte| is_word(byte) || byte == b'.').count()]
    })
}

pub(super) fn first_global(line: &[u8]) -> Option<&[u8]> {
    globals(line).next()
}

/// Whether other objects cannot count on a definition: a function's first line, or what follows a variable's `= `.
pub(super) fn is_discardable(definition: &[u8]) -> bool {
    let linkage = definition.strip_prefix(b"define ").unwrap_or(definition);
    ["linkonce", "internal", "private", "weak", "available_externally"]
        .iter()
        .any(|kind| linkage.starts_with(kind.as_bytes()))
}

/// The innermost scope and the name of a symbol, as the survey has them.
pub(super) fn qualified_name(symbol: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let options = DemangleOptions::new().no_params().no_return_type();
    let demangled = || {
        Symbol::new(symbol.starts_with(b"_Z").then_some(symbol)?).ok()?.demangle_with_options(&options).ok()
    };
    let Some(text) = demangled() else { return (Vec::new(), symbol.to_vec()) };
    // What follows `operator` may hold any bracket.
    let is_keyword = |&(at, word): &(usize, &str)| {
        (at == 0 || text[..at].ends_with("::"))
            && !text.as_bytes().get(at + word.len()).is_some_and(|&next| is_word(next))
    };
    let end =
        text.match_indices("operator").find(is_keyword).map_or(text.len(), |(at, word)| at + word.len());
    let (mut depth, mut plain) = (0, Vec::new());
    for byte in text[..end].bytes() {
        depth += i32::from(b"<[".contains(&byte));
        plain.extend((depth == 0).then_some(byte));
        depth -= i32::from(b">]".contains(&byte));
    }
    let names: Vec<&[u8]> = words(&plain).collect();
    match names[..] {
        [.., scope, name] => (scope.to_vec(), name.to_vec()),
        _ => (Vec::new(), names.concat()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_named_as_the_survey_names_declarations() {
        for (symbol, scope, name) in [
            ("plain", "", "plain"),
            ("_Z1fi", "", "f"),
            ("_ZN1a1b1fIiEEvT_", "b", "f"),
            ("_ZN1n1CIiEC2Ev", "C", "C"),
            ("_ZN1CD1Ev", "C", "C"),
            ("_ZNK1CltES_", "C", "operator"),
            ("_Zpl6float4S_", "", "operator"),
        ] {
            assert_eq!(qualified_name(symbol.as_bytes()), (scope.into(), name.into()), "{symbol}");
        }
    }
}
