//! The messages of one source: those of its passes merged, then those of the other tools, then fatcc's own.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use fatcc_plan::{Job, Side, Step};

use super::merge::merged;
use crate::process::{own_message, without_color};
use crate::task::{Ended, Fault};

/// How the messages of a source's passes are put together.
#[derive(Clone, Copy)]
pub(crate) enum Messages<'a> {
    /// Each is printed once.
    Merged,
    /// These warnings of the driver's come first, then those of each target, and last the host's.
    AsClangs(&'a [u8]),
}

pub(super) fn report(jobs: &[Job], ended: &[Ended], messages: Messages<'_>, color: bool) -> Vec<u8> {
    let text = match messages {
        Messages::Merged => each_once(jobs, ended, color),
        Messages::AsClangs(warnings) => [warnings, &in_a_row(jobs, ended, color)].concat(),
    };
    let mut text = if color { text } else { without_color(&text) };
    for Fault::Refused(sentence) | Fault::Other(sentence) in
        ended.iter().filter_map(|task| task.fault.as_ref())
    {
        text.extend(own_message("error", sentence, color));
    }
    text
}

fn each_once(jobs: &[Job], ended: &[Ended], color: bool) -> Vec<u8> {
    let (mut passes, mut tools, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    for task in ended {
        let (job, stderr) = (&jobs[task.task], &task.printed.stderr[..]);
        match (job.step, job.side) {
            (Step::DevicePass | Step::HostPass, Some(side)) => passes.push((side, stderr)),
            _ if !seen.insert(stderr) => {}
            (Step::DeviceLink, _) => tools.extend(demangled(stderr)),
            _ => tools.extend(stderr),
        }
    }
    [merged(passes.into_iter(), color), tools].concat()
}

fn in_a_row(jobs: &[Job], ended: &[Ended], color: bool) -> Vec<u8> {
    let mut all = Vec::from_iter(ended.iter().map(|task| (&jobs[task.task], &task.printed.stderr[..])));
    all.sort_by_key(|(job, _)| {
        (job.side == Some(Side::Host), job.side.is_none(), job.side.map(|side| side.to_string()))
    });
    let words = |(job, stderr): (&Job, &[u8])| match (job.step, job.side) {
        (Step::DevicePass | Step::HostPass, Some(side)) => {
            let is_drivers = |line: &&[u8]| {
                without_color(line)
                    .split_once_str(": ")
                    .is_some_and(|(name, _)| name.starts_with(b"clang") && !name.contains(&b':'))
            };
            let own: Vec<u8> =
                stderr.lines_with_terminator().skip_while(is_drivers).flatten().copied().collect();
            // With a preamble, the pass has counted its warnings in two parts.
            let text = merged([(side, &own[..])].into_iter(), color);
            text.strip_suffix(b" generated.\n").map_or(text.clone(), |text| {
                [text, format!(" generated when compiling for {side}.\n").as_bytes()].concat()
            })
        }
        _ => stderr.to_vec(),
    };
    all.into_iter().flat_map(words).collect()
}

/// A linker's messages, with C++ names as they were written.
fn demangled(text: &[u8]) -> Vec<u8> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let readable = |word: &[u8]| {
        cpp_demangle::Symbol::new(word.starts_with(b"_Z").then_some(word)?).ok()?.demangle().ok()
    };
    text.chunk_by(|a, b| is_word(a) == is_word(b))
        .flat_map(|word| readable(word).map_or_else(|| word.to_vec(), String::into_bytes))
        .collect()
}
