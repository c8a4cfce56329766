//! The order of dynamic initialisers, which a precompiled header keeps only for variables that must be emitted.
//!
//! clang emits a variable such as `static int a = b;` only once it is used, but holds its initialiser's place from the
//! declaration on. No place is held for one in a precompiled header, so it would be initialised after the source's.

use bstr::ByteSlice;

use super::symbols::{globals, is_discardable};

/// Whether each initialiser shows that its variable is emitted even if nothing uses it.
pub(super) fn keep_their_order(ir: &[u8]) -> bool {
    ir.find_iter("\ndefine internal void @__cxx_global_var_init").all(|start| {
        let mut body = ir[start..].lines().take_while(|&line| line != b"}");
        body.any(|line| calls_with_side_effect(line, ir) || stores_to_external_variable(line, ir))
    })
}

/// A destructor counts, and so does a C++ function that is neither `pure` nor `const`. Other calls may be clang's own.
fn calls_with_side_effect(line: &[u8], ir: &[u8]) -> bool {
    let is_call = [" call ", " invoke "].iter().any(|word| line.contains_str(word));
    let callee = globals(line).find(|name| line.contains_str([b"@", *name, b"("].concat()));
    match callee.filter(|_| is_call) {
        Some(b"__cxa_atexit" | b"__cxa_thread_atexit") => true,
        Some(name) => name.starts_with(b"_Z") && !name.starts_with(b"_ZT") && !limits_memory(line, ir),
        None => false,
    }
}

fn limits_memory(call: &[u8], ir: &[u8]) -> bool {
    let Some((_, rest)) = call.rsplit_once_str(") #") else { return false };
    let number = &rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()];
    rest_of_line(ir, &[b"attributes #", number, b" "]).is_none_or(|group| group.contains_str(" memory("))
}

/// Either that variable is the initialiser's own, or the store is a side effect.
fn stores_to_external_variable(line: &[u8], ir: &[u8]) -> bool {
    let address = line.strip_prefix(b"  store ").and_then(|operands| operands.rsplit_once_str(", ptr @"));
    let name = address.and_then(|(_, rest)| rest.split_once_str(", align "));
    name.and_then(|(name, _)| rest_of_line(ir, &[b"@", name, b" = "]))
        .is_some_and(|variable| !is_discardable(variable))
}

fn rest_of_line<'a>(ir: &'a [u8], beginning: &[&[u8]]) -> Option<&'a [u8]> {
    let beginning = [b"\n", &beginning.concat()[..]].concat();
    ir[ir.find(&beginning)? + beginning.len()..].lines().next()
}
