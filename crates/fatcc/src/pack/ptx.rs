//! What clang's PTX needs to mean what nvcc's does.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use crate::report::Result;

/// What `nvcc/attributes.h` adds to a number of registers.
const MARK: u32 = 1_000_000;
const BOUND: &str = "\n.maxntid ";
/// What follows the name of a static variable that the host uses, in relocatable code.
const EXPORTED: &str = "__static__";
const CONSTANT_MEMORY: u64 = 64 << 10;

pub(super) fn edited(ptx: &[u8]) -> Result<Vec<u8>> {
    // ptxas says so too, but PTX may be all that is asked for.
    if constant_bytes(ptx) > CONSTANT_MEMORY {
        return Err(
            "too much global constant data: clang puts const variables in constant memory; drop 'const'"
                .into(),
        );
    }
    with_one_name_for_each_variable(with_register_limits(ptx))
}

/// Of the arrays that it defines in constant memory. clang writes nearly all as arrays of bytes.
fn constant_bytes(ptx: &[u8]) -> u64 {
    let size = |line: &[u8]| {
        let (head, rest) = line.split_once_str("[").filter(|(head, _)| head.starts_with(b"."))?;
        let is_defined = head.contains_str(".const ") && !head.starts_with(b".extern");
        rest.split_once_str("]").filter(|_| is_defined)?.0.to_str().ok()?.parse::<u64>().ok()
    };
    ptx.lines().filter_map(size).sum()
}

/// The header writes `__maxnreg__` as a launch bound that no block can reach. nvcc allows a kernel only one
/// of the two, so none is lost.
fn with_register_limits(ptx: &[u8]) -> Vec<u8> {
    let (mut edited, mut done) = (Vec::with_capacity(ptx.len()), 0);
    for at in ptx.find_iter(BOUND) {
        let sizes = ptx[at + BOUND.len()..].lines().next().unwrap_or_default();
        let threads = sizes
            .split(|byte| !byte.is_ascii_digit())
            .next()
            .and_then(|size| size.to_str().ok()?.parse::<u32>().ok());
        if let Some(registers) = threads.and_then(|threads| threads.checked_sub(MARK)) {
            edited.extend_from_slice(&ptx[done..at]);
            edited.extend_from_slice(format!("\n.maxnreg {registers}").as_bytes());
            done = at + BOUND.len() + sizes.len();
        }
    }
    edited.extend_from_slice(&ptx[done..]);
    edited
}

/// clang renames a static variable once it sees the host use it. Device code before that point keeps the
/// first name, which nothing defines.
fn with_one_name_for_each_variable(mut ptx: Vec<u8>) -> Result<Vec<u8>> {
    let renamed: BTreeSet<(Vec<u8>, Vec<u8>)> = ptx
        .find_iter(EXPORTED)
        .map(|at| {
            let start = ptx[..at].iter().rposition(|byte| !is_in_name(byte)).map_or(0, |before| before + 1);
            let length = ptx[start..].iter().take_while(|byte| is_in_name(byte)).count();
            (ptx[start..at].to_vec(), ptx[start..start + length].to_vec())
        })
        .filter(|(old, _)| old.starts_with(b"_Z"))
        .collect();
    for (old, new) in &renamed {
        let is_stale = |line: &[u8]| line.starts_with(b".extern ") && places(line, old).next().is_some();
        if !ptx.lines().any(is_stale) {
            continue;
        }
        // The optimiser took the two for different variables.
        let mut bodies = ptx.split_str("\n{\n").skip(1).filter_map(|rest| rest.split_str("\n}\n").next());
        if bodies.any(|body| [old, new].iter().all(|name| places(body, name).next().is_some())) {
            return Err(format!(
                "in relocatable code, clang splits the static variable '{}' in two; \
                 put the host's first use of it before the device's, or drop 'static'",
                old.as_bstr()
            )
            .into());
        }
        let (mut edited, mut done) = (Vec::with_capacity(ptx.len()), 0);
        for at in places(&ptx, old) {
            edited.extend_from_slice(&ptx[done..at]);
            edited.extend_from_slice(new);
            done = at + old.len();
        }
        edited.extend_from_slice(&ptx[done..]);
        ptx = edited;
    }
    Ok(ptx)
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(byte)
}

/// Where `name` is a whole word of `text`.
fn places<'a>(text: &'a [u8], name: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    let is_whole = move |&at: &usize| {
        !text[..at].last().is_some_and(is_in_name) && !text.get(at + name.len()).is_some_and(is_in_name)
    };
    text.find_iter(name).filter(is_whole)
}
