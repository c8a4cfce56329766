//! Checking one compile for the lost state that only the rest of its source can bring to bear.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::doubt::Doubt;
use super::survey::{ANY_SCOPE, SurveyFindings};
use super::symbols::{first_global, globals, is_discardable, qualified_name};
use super::tokens::{is_word, words};
use super::{initializers, order};
use crate::cc1::Cc1;

/// What device code may use without defining it.
#[rustfmt::skip]
const PROVIDED: &[&str] = &[
    "llvm.", "vprintf", "malloc", "free", "__assertfail", "__nvvm_", "__cxa_pure_virtual", "__cxa_deleted_virtual", "__ockl_", "__ocml_", "__oclc_",
];
/// What valid code never has on the device, and on the host.
const NOT_ON_DEVICE: &[&str] =
    &["@llvm.x86.", "@llvm.aarch64.", "@llvm.ppc.", "@llvm.threadlocal.", "@llvm.va_start", " fp128 "];
const NOT_ON_HOST: &[&str] = &["@llvm.nvvm.", "@llvm.amdgcn."];
/// The flags that turn on `-Wunused-private-field`.
const PRIVATE_FIELD_WARNINGS: &[&str] =
    &["-Wall", "-Wmost", "-Wunused", "-Weverything", "-Werror=all", "-Werror=most", "-Werror=unused"];

pub(super) fn check_ir(ir: &[u8], cc1: &Cc1, facts: &SurveyFindings) -> Result<(), Doubt> {
    // Unnamed types are numbered as they are first mangled, and a precompiled header is mangled only as far as it is used.
    if ir.find_iter("$_").any(|at| {
        ir[..at].last().is_some_and(u8::is_ascii_digit) && ir.get(at + 2).is_some_and(u8::is_ascii_digit)
    }) {
        return Err(Doubt::UnnamedType);
    }
    if cc1.emits_ir() && ir.contains_str("!srcloc") {
        return Err(Doubt::SourcePositions);
    }
    if !order::keeps_order(ir, &facts.reordered) {
        return Err(Doubt::FunctionOrder);
    }
    if !initializers::keep_their_order(ir) {
        return Err(Doubt::InitializerOrder);
    }
    if !cc1.is_device() && has_misregistered_variable(ir, cc1.has("-fgpu-rdc"), facts) {
        return Err(Doubt::UnregisteredVariable);
    }
    if may_hide_deferred_error(ir, cc1.is_device(), facts) {
        return Err(Doubt::WrongSide);
    }
    let mut members = ir
        .lines()
        .filter(|line| line.starts_with(b"define ") && !is_discardable(line))
        .filter_map(first_global);
    if watches_private_fields(cc1, facts)
        && members.any(|symbol| facts.private_classes.contains_key(&qualified_name(symbol).0))
    {
        return Err(Doubt::PrivateFields);
    }
    Ok(())
}

/// Checks a file that is not in the preamble. clang warns of an unused private field once every member and friend is defined.
pub(super) fn check_text(text: &[u8], cc1: &Cc1, facts: &SurveyFindings) -> Result<(), Doubt> {
    if !watches_private_fields(cc1, facts) {
        return Ok(());
    }
    let mentioned: HashSet<&[u8]> = words(text).collect();
    for (class, friends) in facts.private_classes.iter().filter(|(class, _)| mentioned.contains(&class[..])) {
        let qualifies = |at: usize| {
            !text[..at].last().is_some_and(|&byte| is_word(byte))
                && text[at + class.len()..].trim_ascii_start().starts_with(b"::")
        };
        if text.find_iter(class).any(qualifies)
            || friends.iter().any(|friend| mentioned.contains(&friend[..]))
        {
            return Err(Doubt::PrivateFields);
        }
    }
    Ok(())
}

pub(super) fn may_read_file_names(text: &[u8]) -> bool {
    ["__builtin_FILE", "source_location"].iter().any(|name| text.contains_str(name))
}

fn watches_private_fields(cc1: &Cc1, facts: &SurveyFindings) -> bool {
    let is_on =
        PRIVATE_FIELD_WARNINGS.iter().any(|flag| cc1.has(flag)) || cc1.mentions(b"unused-private-field");
    !facts.private_classes.is_empty() && (is_on || facts.enables_warnings)
}

/// The host has a stand-in without a value for each device variable. Only if clang knows that host code uses it
/// does it register an inline one, and give a static one in relocatable code the suffix that it has on the device.
fn has_misregistered_variable(ir: &[u8], is_relocatable: bool, facts: &SurveyFindings) -> bool {
    let is_stand_in = |line: &&[u8]| {
        line.starts_with(b"@")
            && [" undef, ", " poison, "].iter().any(|value| line.contains_str(value))
            && !line.contains_str("{ ")
    };
    let stand_ins: Vec<&[u8]> = ir.lines().filter(is_stand_in).collect();
    if stand_ins.is_empty() {
        return false;
    }
    let registers = |line: &&[u8]| {
        ["@__cudaRegister", "@__hipRegister", "offloading.entry."].iter().any(|name| line.contains_str(name))
    };
    let registered: HashSet<&[u8]> = ir.lines().filter(registers).flat_map(globals).collect();
    stand_ins.iter().any(|line| {
        let name = first_global(line).unwrap_or_default();
        let needs_suffix = is_relocatable && line.contains_str(" = internal ");
        let is_amiss = !registered.contains(name)
            || (needs_suffix && ir.contains_str([b"c\"", name, b"\\00\""].concat()));
        is_amiss && facts.vocabulary.may_have(name)
    })
}

/// CUDA defers the errors of an inline `__host__ __device__` function until it is used, and a precompiled
/// header forgets them. What they are about is still in the IR.
fn may_hide_deferred_error(ir: &[u8], is_device: bool, facts: &SurveyFindings) -> bool {
    let is_external = |line: &&[u8]| {
        line.starts_with(b"declare ")
            || (line.starts_with(b"@")
                && line.contains_str(" = external ")
                && !line.contains_str("addrspace(3)"))
    };
    let is_wrong_side = |name: &&[u8]| match is_device {
        true => !PROVIDED.iter().any(|prefix| name.starts_with(prefix.as_bytes())),
        false => is_device_function(name, facts),
    };
    let unavailable: HashSet<&[u8]> =
        ir.lines().filter(is_external).filter_map(first_global).filter(is_wrong_side).collect();
    let foreign: Vec<&str> = if is_device { NOT_ON_DEVICE } else { NOT_ON_HOST }
        .iter()
        .copied()
        .filter(|text| ir.contains_str(text))
        .collect();

    // The discardable function that the line is in.
    let mut function = None;
    for line in ir.lines() {
        if line.starts_with(b"define ") || line == b"}" {
            function = is_discardable(line).then(|| first_global(line).unwrap_or_default());
        }
        let is_variable_length_array = || {
            is_device
                && line.contains_str(" = alloca ")
                && (line.contains_str(", i64 %") || line.contains_str(", i32 %"))
        };
        let uses_unavailable =
            || !unavailable.is_empty() && globals(line).any(|name| unavailable.contains(name));
        if let Some(function) = function
            && (uses_unavailable()
                || is_variable_length_array()
                || foreign.iter().any(|text| line.contains_str(text)))
            && facts.vocabulary.may_have(function)
        {
            return true;
        }
    }
    false
}

/// Whether a function that the host's IR only declares may be one that only the device has.
fn is_device_function(symbol: &[u8], facts: &SurveyFindings) -> bool {
    // Nothing static or local can be defined elsewhere.
    if symbol.starts_with(b"_ZL") || symbol.starts_with(b"_ZZ") || symbol.contains_str("12_GLOBAL__N") {
        return true;
    }
    let (scope, name) = qualified_name(symbol);
    facts.device_functions.contains(&(scope, name.clone()))
        || facts.device_functions.contains(&(ANY_SCOPE.to_vec(), name))
}
