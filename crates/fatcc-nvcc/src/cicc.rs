//! cicc's input names each header and the source by its path, and its code seldom depends on those.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Record, bytes_of};
use fatcc_exec::{
    Arg, Cache, Cacheable, Compile, Compiled, Declined, Failure, File, Inputs, KeyBuilder, Kinship, Printed,
    Relative, ToolRun, Trait, Worker,
};
use fatcc_headers::LineMarker;

use crate::files::{MODULE_ID, has_role};
use crate::module_id::has_module_id;

/// The flags whose values are paths of the source. The module id is made from them.
const SOURCE_FLAGS: [&str; 2] = ["--orig_src_file_name", "--orig_src_path_name"];
/// They give a path that the text shows only in a line marker.
const POSITIONS: [&str; 2] = ["__builtin_FILE", "__builtin_source_location"];

pub(crate) struct Cicc(pub ToolRun);

impl Cacheable for Cicc {
    fn step(&self) -> &'static str {
        self.0.step
    }

    fn run_uncached(&self, worker: &mut Worker<'_>) -> Result<Printed, Failure> {
        self.0.run_uncached(worker)
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined> {
        let run = self.0.prepare(worker, cache)?;
        // With line information, or a flag or variable that is not known, any path may matter.
        let is_steered = worker.tool().is_none_or(|tool| cache.options.environment.steers_unseen(tool));
        Ok(if self.0.is_closed && self.0.may_leave_machine && !is_steered {
            Box::new(PreparedCicc { run, cache })
        } else {
            run
        })
    }
}

struct PreparedCicc<'a> {
    run: Box<dyn Compile + 'a>,
    cache: &'a Cache<'a>,
}

/// The digest of a text with a number for each name in its line markers, and those names in their order.
fn without_names(text: &[u8]) -> (Digest, Vec<Trait>) {
    let (mut numbers, mut names, mut rest) = (HashMap::new(), Vec::new(), Vec::with_capacity(text.len()));
    for line in text.lines_with_terminator() {
        let Some(marker) = LineMarker::parse(line).filter(LineMarker::is_file) else {
            rest.extend_from_slice(line);
            continue;
        };
        let number = *numbers.entry(marker.name).or_insert_with(|| {
            names.push(marker.name.to_vec());
            names.len()
        });
        let after = &line[marker.name_offset + marker.name.len()..];
        rest.extend([&line[..marker.name_offset], number.to_string().as_bytes(), after].concat());
    }
    (Digest::of(&rest), names)
}

impl Compile for PreparedCicc<'_> {
    fn inputs(&self) -> &Inputs {
        self.run.inputs()
    }

    fn products(&self) -> &[PathBuf] {
        self.run.products()
    }

    fn owner(&self) -> Digest {
        self.run.owner()
    }

    fn run(&self, worker: &mut Worker<'_>) -> Result<Compiled, Declined> {
        self.run.run(worker)
    }

    /// The first trait is the source's paths and its module id, and the others are the names.
    fn kinship(&self, worker: &Worker<'_>) -> Option<Kinship> {
        let command = worker.command;
        let (is_text, is_id) =
            (|file: &&File| has_role(file, "ii"), |file: &&File| has_role(file, MODULE_ID));
        let text = fs::read(worker.path(command.reads().find(is_text)?)).ok()?;
        (!POSITIONS.iter().any(|name| text.contains_str(name))).then_some(())?;
        let (mut args, mut source) = (command.args.clone(), Vec::new());
        for (previous, arg) in command.args.iter().zip(args.iter_mut().skip(1)) {
            if SOURCE_FLAGS.iter().any(|flag| *previous == Arg::word(flag)) {
                let path = PathBuf::from(arg.resolve(|file| worker.path(file)));
                *arg = Arg::word(path.file_name()?);
                source.extend([bytes_of(&path), b"\0"].concat());
            }
        }
        for id in command.reads().filter(is_id) {
            source.extend(fs::read(worker.path(id)).ok()?);
        }
        let (digest, names) = without_names(&text);
        let inputs = KeyBuilder::new(self.cache, &command.program, worker.tool()?, &command.variables)
            .args(args)
            .files(
                command.reads().filter(|file| !is_text(file) && !is_id(file)).map(|file| worker.path(file)),
            )
            .digests([digest])
            .finish()?;
        Some(Kinship { inputs, traits: [source].into_iter().chain(names).collect() })
    }

    fn adopt(
        &self,
        _: &mut Worker<'_>,
        traits: &[Trait],
        mut relative: Relative,
    ) -> Result<Option<Record>, Failure> {
        let changed = || {
            relative
                .traits
                .iter()
                .zip(traits)
                .filter(|(old, new)| old != new)
                .flat_map(|(old, _)| old.split_str("\0"))
        };
        let has_moved = relative.traits.first() != traits.first();
        let shows_nothing = |output: &Vec<u8>| {
            // Only text can be searched, and only for a name that it would not escape.
            let is_absent = |name: &[u8]| {
                name.is_empty() || (name.is_ascii() && !name.contains(&b'\\') && !output.contains_str(name))
            };
            !output.contains(&0) && changed().all(is_absent) && !(has_moved && has_module_id(output))
        };
        let serves = !relative.is_owned
            && relative.files.len() == self.products().len()
            && relative.files.iter().all(shows_nothing);
        let is_in_place = serves
            && relative.footprint.validate(&self.cache.files).is_ok()
            && self
                .products()
                .iter()
                .zip(&relative.files)
                .all(|(path, contents)| fs::write(path, contents).is_ok());
        Ok(is_in_place.then(|| Record { footprint: relative.footprint, effects: Vec::new() }))
    }
}
