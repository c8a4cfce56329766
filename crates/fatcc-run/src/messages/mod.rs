//! What the tools print, held back until their source is done so that sources do not mingle.

mod merge;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use bstr::ByteSlice;
use fatcc_plan::{Job, Plan, Side, Step};

use crate::process::Said;
use crate::worker::Failure;
use merge::merged;

/// A closed pipe must not stop a build, so what cannot be printed is dropped.
pub(crate) fn print_stderr(text: &[u8]) {
    let _ = io::stderr().write_all(text);
}

pub(crate) fn without_color(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split_str("\x1b[");
    let first = pieces.next().unwrap_or_default();
    let after_code = |piece: &[u8]| {
        piece[piece.iter().position(u8::is_ascii_alphabetic).map_or(0, |end| end + 1)..].to_vec()
    };
    first.iter().copied().chain(pieces.flat_map(after_code)).collect()
}

/// What the jobs of one source have printed so far.
#[derive(Default)]
struct Pending {
    jobs_left: usize,
    said: Vec<(usize, Said)>,
    /// Our own word on each job that failed.
    failures: Vec<String>,
}

pub(crate) struct Messages<'a> {
    plan: &'a Plan,
    color: bool,
    /// By unit, then the jobs that belong to none.
    pending: Vec<Pending>,
}

impl<'a> Messages<'a> {
    pub(crate) fn new(plan: &'a Plan, color: bool) -> Self {
        let mut pending: Vec<Pending> = (0..=plan.units.len()).map(|_| Pending::default()).collect();
        for job in &plan.jobs {
            pending[job.unit.unwrap_or(plan.units.len())].jobs_left += 1;
        }
        let messages = Self { plan, color, pending };
        plan.remarks
            .iter()
            .filter_map(|remark| remark.split_once(": "))
            .for_each(|(severity, text)| messages.say(severity, text));
        messages
    }

    fn say(&self, severity: &str, text: &str) {
        print_stderr(&ours(severity, text, self.color));
    }

    pub(crate) fn error(&mut self, text: &str) {
        self.say("error", text);
    }

    pub(crate) fn warning(&mut self, text: &str) {
        self.say("warning", text);
    }

    /// Takes in the result of a job. Returns the exit code, if it failed.
    pub(crate) fn job_ended(
        &mut self,
        index: usize,
        result: Result<Said, Failure>,
        scratch: &Path,
    ) -> Option<u8> {
        let job = &self.plan.jobs[index];
        let unit = job.unit.unwrap_or(self.plan.units.len());
        let subject = describe(self.plan, job);
        let (said, failure) = match result {
            Ok(said) => (Some(said), None),
            Err(Failure::Stopped) => (None, None),
            Err(Failure::Tool { code, said }) => {
                (Some(said), Some((code, format!("{subject} failed with exit code {code}"))))
            }
            Err(Failure::Other { problem, said }) => {
                (Some(said), Some((1, format!("{subject} failed: {problem}"))))
            }
        };
        let pending = &mut self.pending[unit];
        // The temporary folder will be gone by the time that anyone reads this.
        let folder = [fatcc_cache::bytes_of(scratch), b"/"].concat();
        let tidy = |said: Said| Said {
            stderr: if job.step == Step::DeviceLink { demangled(&said.stderr) } else { said.stderr }
                .replace(&folder, ""),
            ..said
        };
        pending.said.extend(said.map(|said| (index, tidy(said))));
        let (code, text) = failure.unzip();
        pending.failures.extend(text);
        pending.jobs_left -= 1;
        if pending.jobs_left == 0 {
            self.print(unit);
        }
        code
    }

    /// Prints what is held back for sources that did not finish.
    pub(crate) fn flush(&mut self) {
        (0..self.pending.len()).for_each(|unit| self.print(unit));
    }

    fn print(&mut self, unit: usize) {
        let Pending { mut said, failures, .. } = std::mem::take(&mut self.pending[unit]);
        let is_pass = |job: &Job| matches!(job.step, Step::DevicePass | Step::HostPass);
        said.sort_by_key(|&(index, _)| (!is_pass(&self.plan.jobs[index]), index));
        let _ = said
            .iter()
            .try_for_each(|(_, said)| io::stdout().write_all(&said.stdout))
            .and_then(|()| io::stdout().flush());

        let (passes, tools): (Vec<_>, Vec<_>) = said
            .iter()
            .map(|(index, said)| (&self.plan.jobs[*index], &said.stderr))
            .partition(|(job, _)| is_pass(job));
        let mut text = merged(
            passes.iter().filter_map(|(job, stderr)| Some((job.side?, stderr.as_slice()))),
            self.color,
        );
        let mut seen = BTreeSet::new();
        text.extend(
            tools.into_iter().filter(|(_, stderr)| seen.insert(*stderr)).flat_map(|(_, stderr)| stderr),
        );
        print_stderr(&if self.color { text } else { without_color(&text) });
        failures.iter().for_each(|failure| self.say("error", failure));
    }
}

fn ours(severity: &str, text: &str, color: bool) -> Vec<u8> {
    let code = match severity {
        "error" => 31,
        "warning" => 35,
        _ => 36,
    };
    let line = if color {
        format!("fatcc: \x1b[1;{code}m{severity}:\x1b[0m {text}\n")
    } else {
        format!("fatcc: {severity}: {text}\n")
    };
    line.into_bytes()
}

/// A job in words: `ptxas for sm_80 of 'x.cu'`.
pub(crate) fn describe(plan: &Plan, job: &Job) -> String {
    let target =
        if let Some(Side::Device(target)) = job.side { format!(" for {target}") } else { String::new() };
    let source = job.unit.map(|unit| format!(" of '{}'", plan.units[unit].display())).unwrap_or_default();
    format!("{}{target}{source}", job.step.name())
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
