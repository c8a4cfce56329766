//! The messages of one source: those of its passes merged, then those of the other tools, then fatcc's own.

use std::collections::BTreeSet;

use fatcc_exec::{Ended, Fault, Severity, without_color};
use fatcc_plan::{Job, Step};

use crate::merge::merged;

/// Finds in the messages of a failure any reason why another compiler should take over.
pub type GivesUp<'a> = &'a (dyn Fn(&[u8]) -> Option<&'static str> + Sync);

/// How the messages of a source's passes are put together.
#[derive(Clone, Copy)]
pub(crate) enum MessageStyle<'a> {
    /// Each is printed once, unless another compiler takes over.
    MergedUnless(GivesUp<'a>),
    /// These warnings of the driver's come first, and then those of each job. If one fails, clang takes over.
    AsClangs(&'a [u8]),
}

pub(crate) fn report(jobs: &[Job], ended: &[Ended], messages: MessageStyle<'_>, color: bool) -> Vec<u8> {
    let text = match messages {
        MessageStyle::MergedUnless(_) => each_once(jobs, ended, color),
        MessageStyle::AsClangs(warnings) => [warnings, &in_a_row(jobs, ended, color)].concat(),
    };
    let mut text = if color { text } else { without_color(&text) };
    for Fault::Refused(sentence) | Fault::Other(sentence) in
        ended.iter().filter_map(|task| task.fault.as_ref())
    {
        text.extend(Severity::Error.of(sentence).line(color));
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
    let all = ended.iter().map(|task| (&jobs[task.task], &task.printed.stderr[..]));
    let words = |(job, stderr): (&Job, &[u8])| match (job.step, job.side) {
        (Step::DevicePass | Step::HostPass, Some(side)) => {
            // With a preamble, the pass has counted its warnings in two parts.
            let text = merged([(side, stderr)].into_iter(), color);
            text.strip_suffix(b" generated.\n").map_or(text.clone(), |text| {
                let name = side.to_string();
                let processor = name.split(':').next().unwrap_or_default();
                [text, format!(" generated when compiling for {processor}.\n").as_bytes()].concat()
            })
        }
        _ => stderr.to_vec(),
    };
    all.flat_map(words).collect()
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
