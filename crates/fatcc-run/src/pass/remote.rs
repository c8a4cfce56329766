//! Running the back end of a device pass on a build farm.
//!
//! IR alone would not give clang's code (see [`super::back_end`]), so the worker gets the source with
//! its headers copied in. Its result is taken only if its IR equals that of the local front end.

use std::fs;

use bstr::ByteSlice;
use fatcc_cache::bytes_of;

use super::Context;
use super::back_end::{self, WARNINGS};
use super::listing::Listing;
use crate::farm::Farm;
use crate::worker::{Failure, Worker};

impl Context<'_> {
    /// Bitcode has little back end to gain, and DWARF 5 has checksums of files that the worker would not see.
    pub(super) fn can_run_remotely(&self) -> bool {
        let has_checksums = self.cc1.last_value("-debug-info-kind=").is_some()
            && self.cc1.last_value("-dwarf-version=") == Some(b"5");
        (self.cc1.has("-S") || self.cc1.has("-emit-obj"))
            && !self.cc1.has("-emit-llvm")
            && !has_checksums
            && !self.pass.language.ends_with("output")
    }

    /// Puts the output in place and writes the depfile, or returns false.
    pub(super) fn run_remotely(
        &self,
        worker: &mut Worker<'_>,
        farm: &Farm<'_>,
        ir: &[u8],
    ) -> Result<bool, Failure> {
        let flattened = worker.own_path("flat");
        let more = ["-E", "-frewrite-includes", "-w", "-o"]
            .map(Into::into)
            .into_iter()
            .chain([flattened.clone().into()]);
        worker.run(
            "copy headers",
            &self.launch(self.cc1.for_preamble(), more.chain(Listing::at(worker).depfile_flags())),
        )?;

        let name = self.source.file_name().unwrap_or_default().to_string_lossy();
        let source = format!("source/{name}");
        let mut inputs = vec![(source.clone(), flattened)];
        let mut words = self.cc1.for_flattened();
        for (word, file) in self.cc1.named_files() {
            let sent = format!("files/{}", inputs.len());
            words
                .iter_mut()
                .filter(|other| *other == word)
                .for_each(|word| *word = word.replace(bytes_of(file), &sent));
            inputs.push((sent, file.to_owned()));
        }
        // With no folder to write the IR to, the compiler prints it.
        let more = ["-Wno-everything"]
            .into_iter()
            .chain(WARNINGS)
            .chain(["-o", "output"])
            .map(Into::into)
            .chain(back_end::print_flags(&self.cc1));
        let mut args = self.launch(words, more).args;
        args.splice(args.len() - 1.., [source.into()]);
        let Ok(args) = args.into_iter().map(|arg| arg.into_string()).collect() else { return Ok(false) };

        let outcome = farm.execute(
            worker,
            "remote back end",
            (&self.cc1.real_program, args),
            (inputs, vec!["output".into()]),
        );
        // Any message would change the digest too, and is then given by the local run that follows.
        let same = outcome.filter(|outcome| {
            outcome.stderr.starts_with(b"; *** IR Dump")
                && back_end::digest(&outcome.stderr) == back_end::digest(ir)
        });
        let written =
            same.and_then(|outcome| fs::write(self.outputs.first()?, &outcome.outputs.first()?.1).ok());
        Ok(written.is_some())
    }
}
