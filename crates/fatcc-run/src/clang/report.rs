//! The messages of one source: those of its passes merged, then those of the other tools, then fatcc's own.

use std::collections::BTreeSet;

use fatcc_plan::{Job, Step};

use super::merge::merged;
use crate::process::{own_message, without_color};
use crate::task::{Ended, Fault};

pub(super) fn report(jobs: &[Job], ended: &[Ended], color: bool) -> Vec<u8> {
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
    let text = [merged(passes.into_iter(), color), tools].concat();
    let mut text = if color { text } else { without_color(&text) };
    for Fault::Refused(sentence) | Fault::Other(sentence) in
        ended.iter().filter_map(|task| task.fault.as_ref())
    {
        text.extend(own_message("error", sentence, color));
    }
    text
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
