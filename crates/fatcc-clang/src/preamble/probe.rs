//! Compiling one text twice, plainly and from a precompiled header, to see whether the compiler can tell.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use fatcc_exec::{Failure, Worker, without_color};
use fatcc_target::Side;

use super::names::Renamed;
use super::order;
use super::precompiled::VirtualFile;
use super::prefix::Prefix;
use super::wording::Wording;
use crate::invocation::Invocation;
use crate::ir::{self, Positions};
use crate::merge::merged;

/// Code whose IR shows the state of the pragmas: packing, floating point, optimisation, visibility, sections and sides.
const CANARY: &str = r#"#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Weverything"
struct __fatcc_record { char __a; double __b; char __c : 3; int __d : 5; };
__attribute__((host, device)) float __fatcc_both(float __a, float __b, float __c) {
    return __a * __b + __c / sizeof(__fatcc_record) + __COUNTER__;
}
int __fatcc_data = 1, __fatcc_zero;
int __fatcc_host() { return __fatcc_data; }
#define __fatcc_quote(...) #__VA_ARGS__
#define __fatcc_expand(...) __fatcc_quote(__VA_ARGS__)
#define __fatcc_keep(name, ...) __attribute__((device, used)) char name[] = __fatcc_expand(__VA_ARGS__);
"#;

/// A source to follow a preamble, which also shows whether any of these macros has been left pushed.
pub(super) fn canary<'a>(pushed_macros: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut text = CANARY.to_owned();
    for name in pushed_macros.map(String::from_utf8_lossy) {
        text += &format!(
            "#undef {name}\n#define {name} unpushed\n#pragma pop_macro(\"{name}\")\n\
             __fatcc_keep(__fatcc_macro_{name}, {name})\nchar __fatcc_host_macro_{name}[] = __fatcc_expand({name});\n#undef {name}\n"
        );
    }
    // Some warnings are given at the end of the file, and only if they are on there.
    (text + "#pragma clang diagnostic pop\n").into_bytes()
}

/// A precompiled header that is on trial.
pub(super) struct ProbeSubject<'a> {
    pub prefix: &'a Prefix,
    pub lines: &'a VirtualFile,
    pub precompiled: &'a Path,
    /// What the compiler printed while it made that.
    pub stderr: &'a [u8],
    pub renamed: &'a [Renamed],
    pub folder: &'a Path,
}

pub(super) enum Finding {
    Same,
    /// The same but for the order of these functions, which is given as the plain compile has it.
    Reordered(Vec<Vec<u8>>),
    /// With the first line of the plain compile's messages or IR that the other lacks.
    Differs(Vec<u8>),
    /// The text does not compile even plainly.
    Unknown,
}

/// `rest` is the text that follows the prefix.
pub(super) fn probe(
    invocation: &Invocation<'_>,
    worker: &mut Worker<'_>,
    subject: &ProbeSubject<'_>,
    rest: &[u8],
) -> Result<Finding, Failure> {
    let ProbeSubject { lines, renamed, .. } = subject;
    let top = subject.prefix.text();
    let source =
        VirtualFile::new(worker, lines.name.with_file_name("__fatcc_probe"), &[&top, rest].concat())?;
    let Some(load) = lines.load_flags(subject.precompiled, top.len(), subject.folder) else {
        return Ok(Finding::Unknown);
    };
    let output = worker.own_path("probe.ll");
    let mut compile = |load: Vec<_>| {
        let words = invocation.cc1.for_probe(!load.is_empty(), &invocation.ours);
        let more = ["-cuid=probe".into(), "-o".into(), output.clone().into()].into_iter().chain(load);
        let finished = source.compile(invocation, worker, "probe", words, more)?;
        let ir = finished.status.success().then(|| fs::read(&output).ok()).flatten();
        Ok(ir.map(|ir| (ir, finished.printed.stderr)))
    };
    let Some((plain_ir, plain_stderr)) = compile(Vec::new())? else { return Ok(Finding::Unknown) };
    let Some((ir, stderr)) = compile(load)? else { return Ok(Finding::Differs(Vec::new())) };

    let prefix = subject.prefix.at_top_of(&source.name);
    let stderr =
        Wording { prefix: &prefix, renamed, early: subject.stderr }.as_if_plain(&stderr).unwrap_or_default();
    let counted_once = |text: &[u8]| without_color(&merged([(Side::Host, text)].into_iter(), false));
    let (plain_messages, messages) = (counted_once(&plain_stderr), counted_once(&stderr));
    Ok(if plain_messages != messages {
        Finding::Differs(first_missing(&plain_messages, &messages))
    } else if ir::digest(&plain_ir, Positions::Ignored) != ir::digest(&ir, Positions::Ignored) {
        let reordered =
            order::drops_unused_functions(&invocation.cc1).then(|| order::reordered(&plain_ir, &ir));
        reordered
            .flatten()
            .map_or_else(|| Finding::Differs(first_missing(&plain_ir, &ir)), Finding::Reordered)
    } else {
        Finding::Same
    })
}

fn first_missing(plain: &[u8], other: &[u8]) -> Vec<u8> {
    let present: std::collections::HashSet<&[u8]> = other.lines().collect();
    let is_telling = |line: &&[u8]| !line.starts_with(b"%") && !line.starts_with(b"In file included");
    plain.lines().filter(is_telling).find(|line| !present.contains(line)).unwrap_or_default().to_vec()
}
