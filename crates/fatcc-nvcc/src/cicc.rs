//! cicc through the cache. A new text may still have known PTX: if only its paths are new, or if its GPU code is not.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Record, bytes_of};
use fatcc_exec::{
    Arg, Cache, Cacheable, CheaperKey, Compile, Compiled, Declined, Failure, File, Inputs, KeyBuilder,
    Kinship, Printed, Relative, ToolRun, Trait, Worker,
};
use fatcc_headers::LineMarker;

use crate::files::{MODULE_ID, has_role};
use crate::front_end::{FrontEnd, Parsed, read, write};
use crate::module_id::{has_module_id, has_unique_id};
use crate::outlook::{Outlook, SkipOptimiser};

const OPTIMISER: &str = "cicc's optimiser";

/// The flags whose values are paths of the source. The module id is made from them.
const SOURCE_FLAGS: [&str; 2] = ["--orig_src_file_name", "--orig_src_path_name"];
/// They give a path that the text shows only in a line marker.
const POSITIONS: [&str; 2] = ["__builtin_FILE", "__builtin_source_location"];

pub(crate) struct Cicc {
    pub run: ToolRun,
    pub skip_optimiser: SkipOptimiser,
}

impl Cacheable for Cicc {
    fn step(&self) -> &'static str {
        self.run.step
    }

    fn run_uncached(&self, worker: &mut Worker<'_>) -> Result<Printed, Failure> {
        self.run.run_uncached(worker)
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined> {
        let run = self.run.prepare(worker, cache)?;
        // With line information, or a flag or variable that is not known, any path and any line may matter.
        Ok(if self.run.is_closed_for(worker) && self.run.may_leave_machine {
            Box::new(PreparedCicc { run, cache, skip_optimiser: self.skip_optimiser })
        } else {
            run
        })
    }
}

struct PreparedCicc<'a> {
    run: Box<dyn Compile + 'a>,
    cache: &'a Cache<'a>,
    skip_optimiser: SkipOptimiser,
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

/// What `work` gives, and the CPU time of the tools that it runs.
fn timed<T>(worker: &mut Worker<'_>, work: impl FnOnce(&mut Worker<'_>) -> T) -> (T, Duration) {
    let before = worker.record.cpu_time;
    let result = work(worker);
    (result, Duration::from_micros(worker.record.cpu_time - before))
}

impl PreparedCicc<'_> {
    fn run_unless_known(
        &self,
        worker: &mut Worker<'_>,
        front_end: &FrontEnd<'_>,
        outlook: &mut Outlook,
    ) -> Result<Compiled, Declined> {
        let ptx = [worker.path(front_end.ptx)];
        let parse = |worker: &mut Worker<'_>, outlook: &mut Outlook| {
            let (parsed, took) = timed(worker, |worker| front_end.parse(worker, self.cache));
            outlook.front_end = Some(took);
            parsed
        };
        let key_of = |parsed: &Parsed| CheaperKey::new(self.cache, OPTIMISER, &parsed.inputs, &ptx);

        let (mut parsed, is_tried_first) =
            (None, self.skip_optimiser == SkipOptimiser::Always || outlook.pays());
        if is_tried_first {
            let mut recording = worker.recording_of_declared(&[]);
            parsed = worker.observed(&mut recording, |worker| parse(worker, outlook))?;
            if let Some(parsed) = &parsed
                && let mut key = key_of(parsed)
                && key.look_up()
            {
                key.settle(worker, false)?;
                outlook.note(&read(&ptx[0])?);
                let record = worker.finish_recording(recording, &worker.habits());
                return Ok(Compiled { reused_work: true, ..Compiled::new(parsed.printed.clone(), record) });
            }
        }

        let (compiled, took) = timed(worker, |worker| self.run.run(worker));
        let (compiled, code) = (compiled?, read(&ptx[0])?);
        let stub = front_end.stub.map(|stub| read(&worker.path(stub))).transpose()?;
        outlook.whole = took;
        outlook.note(&code);
        // The next change will want this one's key.
        if !is_tried_first && outlook.pays() {
            parsed = parse(worker, outlook)?;
            if let Some((file, contents)) = front_end.stub.zip(stub.as_ref()) {
                write(worker.path(file), contents)?;
            }
        }
        if let Some(parsed) = parsed {
            let gave_only_ptx = parsed.printed == compiled.printed && parsed.stub == stub;
            key_of(&parsed)
                .settle(worker, gave_only_ptx && parsed.accounts_for(&code) && !has_unique_id(&code))?;
        }
        Ok(compiled)
    }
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
        let front_end = FrontEnd::of(worker.command).filter(|_| self.skip_optimiser != SkipOptimiser::Never);
        let Some(front_end) = front_end else { return self.run.run(worker) };
        let mut outlook = Outlook::of(self.cache.store, worker);
        let compiled = self.run_unless_known(worker, &front_end, &mut outlook)?;
        outlook.save(self.cache.store, worker);
        Ok(compiled)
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
            && relative.put_in_place(self.products()).is_some();
        Ok(is_in_place.then(|| Record { footprint: relative.footprint, effects: Vec::new() }))
    }
}
