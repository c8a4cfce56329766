//! Running the back end of a device pass on a build farm.
//!
//! IR alone would not give clang's code (see [`super::ir`]), so the worker gets the source with
//! its headers copied in. Its result is taken only if its IR equals that of the local front end.

use bstr::ByteSlice;
use fatcc_cache::bytes_of;

use super::invocation::Invocation;
use super::ir::{self, BACK_END_WARNINGS, Positions};
use crate::remote::FarmJob;
use crate::worker::{Failure, Worker};

/// Bitcode has little back end to gain, and DWARF 5 has checksums of files that the worker would not see.
pub(super) fn can_run(Invocation { cc1, language, .. }: &Invocation<'_>) -> bool {
    let has_checksums = cc1.debug_info().is_some() && cc1.last_value("-dwarf-version=") == Some(b"5");
    (cc1.has("-S") || cc1.has("-emit-obj"))
        && !cc1.emits_ir()
        && !has_checksums
        && !language.ends_with("output")
}

/// The output of the pass whose IR is `local_ir`; `None` if it must be made here.
pub(super) fn run_back_end(
    invocation: &Invocation<'_>,
    worker: &mut Worker<'_>,
    local_ir: &[u8],
) -> Result<Option<Vec<u8>>, Failure> {
    let (cc1, flattened) = (&invocation.cc1, worker.own_path("flat"));
    let more = ["-E".into(), "-frewrite-includes".into(), "-w".into(), "-o".into(), flattened.clone().into()];
    worker.run("copy headers", &invocation.launch(cc1.for_preprocessing(), more))?;

    let source = format!("source/{}", invocation.source.file_name().unwrap_or_default().display());
    let mut inputs = vec![(source.clone(), flattened)];
    let mut words = cc1.for_flattened();
    for (naming, file) in cc1.named_files() {
        let sent = format!("files/{}", inputs.len());
        for word in words.iter_mut().filter(|word| *word == naming) {
            *word = word.replace(bytes_of(file), &sent);
        }
        inputs.push((sent, file.to_owned()));
    }
    // With no folder to write the IR to, the compiler prints it.
    let more = ["-Wno-everything"].into_iter().chain(BACK_END_WARNINGS).chain(["-o", "output"]);
    let mut args = invocation.launch(words, more.map(Into::into).chain(ir::print_flags(cc1))).args;
    args.splice(args.len() - 1.., [source.into()]);
    let Ok(args) = args.into_iter().map(|arg| arg.into_string()).collect() else { return Ok(None) };

    let job = FarmJob { program: &cc1.real_program, args, inputs, outputs: vec!["output".into()] };
    let Some(mut outcome) = worker.run_remotely("back end", job) else { return Ok(None) };
    // Any message would change the digest too, and is then given by the local run that follows.
    let digest = |text: &[u8]| ir::digest(text, Positions::Ignored);
    let is_same = outcome.stderr.starts_with(b"; *** IR Dump") && digest(&outcome.stderr) == digest(local_ir);
    Ok(outcome.outputs.pop().filter(|_| is_same).map(|(_, bytes)| bytes))
}
