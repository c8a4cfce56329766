//! The order of a header's function definitions, which a precompiled header does not keep.
//!
//! clang's own HIP header has four such functions, so this cannot simply rule a preamble out. Where
//! unused functions are dropped, it is enough that those which a source uses are still in order.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::symbols::{first_global, globals};
use crate::cc1::Cc1;
use crate::ir;

/// Whether the optimiser begins by dropping every function that no kernel reaches.
pub(super) fn drops_unused_functions(cc1: &Cc1) -> bool {
    cc1.mentions(b"-amdgpu-internalize-symbols") && cc1.optimizes() && !cc1.emits_ir()
}

fn definitions(ir: &[u8]) -> impl Iterator<Item = &[u8]> {
    ir.lines().filter(|line| line.starts_with(b"define "))
}

/// If two modules differ only in the order of functions, the stretch that differs, in the order of `plain`.
pub(super) fn reordered(plain: &[u8], other: &[u8]) -> Option<Vec<Vec<u8>>> {
    let variables =
        |ir| ByteSlice::lines(ir).filter(|line: &&[u8]| line.starts_with(b"@")).map(without_numbers);
    if !variables(plain).eq(variables(other)) || sorted_parts(plain) != sorted_parts(other) {
        return None;
    }
    let [plain, other] =
        [plain, other].map(|ir| definitions(ir).filter_map(first_global).collect::<Vec<_>>());
    let differs = |&index: &usize| plain.get(index) != other.get(index);
    let (first, last) = ((0..plain.len()).find(differs)?, (0..plain.len()).rfind(differs)?);
    Some(plain[first..=last].iter().map(|name| name.to_vec()).collect())
}

/// Each function, and each line outside one.
fn sorted_parts(ir: &[u8]) -> Vec<Vec<u8>> {
    let mut parts = Vec::new();
    let mut in_function = false;
    for line in ir::body(ir).lines().filter(|line| !line.is_empty()) {
        match parts.last_mut().filter(|_| in_function) {
            Some(function) => Vec::extend(function, without_numbers(line)),
            None => parts.push(without_numbers(line)),
        }
        in_function = (in_function || line.starts_with(b"define ")) && line != b"}";
    }
    parts.sort();
    parts
}

/// Attributes and metadata are numbered in the order of their first use.
fn without_numbers(line: &[u8]) -> Vec<u8> {
    let mut text: Vec<u8> = Vec::new();
    for &byte in line {
        if !(byte.is_ascii_digit() && matches!(text.last(), Some(b'#' | b'!'))) {
            text.push(byte);
        }
    }
    text
}

/// Whether those of `expected` that the module uses are defined in that order.
pub(super) fn keeps_order(ir: &[u8], expected: &[Vec<u8>]) -> bool {
    if expected.is_empty() {
        return true;
    }
    let mut used: HashSet<&[u8]> = HashSet::new();
    for line in ir.lines() {
        let only_defines = line.starts_with(b"define ") && !line.contains_str("amdgpu_kernel");
        used.extend(globals(line).skip(usize::from(only_defines)));
    }
    let defined = definitions(ir).filter_map(first_global).filter(|name| used.contains(name));
    defined.filter_map(|name| expected.iter().position(|other| other == name)).is_sorted()
}
