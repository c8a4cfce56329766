//! A task through the cache. It is found by its command and the inputs that it names, and then by its footprint.

use std::thread;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Effect, Footprint, Key, Record, bytes_of};
use fatcc_journal::{Micros, Miss, SpanKind};
use fatcc_target::Side;

use super::verify::{Verified, verify};
use crate::admission::Making;
use crate::label::Label;
use crate::process::Printed;
use crate::reuse::variants::{Occasion, Variant, Variants};
use crate::reuse::written::{Setting, Written};
use crate::reuse::{Cache, Kinship, Verdict, product, replay};
use crate::sync::lock;
use crate::task::{Cacheable, Compile, Compiled, Declined};
use crate::worker::{Failure, Worker};

const POLL: Duration = Duration::from_millis(10);

pub(super) fn perform(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    work: &dyn Cacheable,
) -> Result<Printed, Failure> {
    let step = Label { step: work.step(), ..worker.label };
    let result = work.prepare(worker, cache).and_then(|compile| {
        let occasion =
            Occasion { owner: compile.owner(), appearance: worker.command.appearance(cache.options) };
        let printed =
            CachedStep { cache, label: step, compile: compile.as_ref(), occasion }.perform(worker)?;
        compile.check()?;
        Ok(printed)
    });
    match result {
        Ok(printed) => Ok(printed),
        Err(Declined::Failed(failure)) => Err(failure),
        Err(Declined::NotCacheable(reason)) => {
            worker.record(step.step, &Verdict::not_cached(reason));
            work.run_uncached(worker)
        }
    }
}

struct CachedStep<'a> {
    cache: &'a Cache<'a>,
    label: Label,
    compile: &'a dyn Compile,
    occasion: Occasion<Digest>,
}

impl CachedStep<'_> {
    fn perform(&self, worker: &mut Worker<'_>) -> Result<Printed, Declined> {
        let Self { cache, label, compile, .. } = *self;
        let difference = match compile.inputs() {
            inputs if !inputs.has_source() => Miss::NewInput,
            inputs => worker.build.histories.compare(&label, inputs, &cache.files.roots),
        };
        let mut variants = Variants::of(cache, compile.inputs());
        if let Some(printed) = self.take_hit(worker, &mut variants)? {
            return Ok(printed);
        }
        let _making = match Making::try_to_start(cache.options, self.work_key()) {
            Ok(making) => making,
            Err(_) => {
                self.wait_for_other_process(worker)?;
                variants = Variants::of(cache, compile.inputs());
                if let Some(printed) = self.take_hit(worker, &mut variants)? {
                    return Ok(printed);
                }
                None
            }
        };

        let kinship = compile.kinship(worker);
        let (compiled, took) = match self.adopt(worker, kinship.as_ref())? {
            Some(adopted) => adopted,
            None => {
                worker.record(label.step, &Verdict::Miss(variants.change.clone().unwrap_or(difference)));
                (compile.run(worker)?, worker.record.time_without_shortcuts())
            }
        };
        let Compiled { printed, record, product, notes, reused_work, is_owned } = compiled;
        let effects = record.as_ref().map_or(&[][..], |record| &record.effects);
        if reused_work && let Verified::Differs(plain) = verify(worker, cache, &printed, effects) {
            self.distrust(&notes, product);
            return Ok(plain?);
        }
        worker.release_slot();
        for output in compile.products() {
            worker.build.options.check_whole(output, &printed)?;
        }
        let stored = record.map_err(|reason| reason.name()).and_then(|mut record| {
            let (product, written) = self.store(worker, &mut record, product)?;
            let only_for = Occasion {
                owner: is_owned.then_some(self.occasion.owner),
                appearance: (printed != Printed::default()).then_some(self.occasion.appearance),
            };
            let (footprint, printed) =
                (record.footprint.clone(), printed.map(|text| cache.files.roots.hide_in_text(text)));
            variants.add(Variant { footprint, only_for, printed, product, written, took, notes });
            kinship.inspect(|kinship| kinship.remember(cache, compile.inputs()));
            Ok(record)
        });
        match stored {
            Ok(Record { footprint, effects }) => self.rely_on(worker, footprint, effects),
            Err(reason) => worker.record(label.step, &Verdict::not_cached(reason)),
        }
        Ok(printed)
    }

    fn take_hit(
        &self,
        worker: &mut Worker<'_>,
        variants: &mut Variants<'_>,
    ) -> Result<Option<Printed>, Failure> {
        let started = Instant::now();
        let Some((variant, effects)) = variants.find(self.occasion, |variant| self.restore(worker, variant))
        else {
            return Ok(None);
        };
        self.record_hit(worker, started, variant.took);
        let printed = variant.printed.map(|text| self.cache.files.roots.reveal(text));
        if let Verified::Differs(plain) = verify(worker, self.cache, &printed, &effects) {
            variants.discard();
            self.distrust(&variant.notes, Some(variant.product));
            return plain.map(Some);
        }
        self.rely_on(worker, variant.footprint, effects);
        Ok(Some(printed))
    }

    fn record_hit(&self, worker: &mut Worker<'_>, started: Instant, took: Micros) {
        worker.record(self.label.step, &Verdict::Hit);
        worker.span("cache hit", SpanKind::Hit, started);
        worker.record.saved_by_cache = took;
    }

    /// The same for all processes that would store the same entry.
    fn work_key(&self) -> Digest {
        let key = self.cache.store.name_of(Variants::key_of(self.compile.inputs()));
        Key::new("work").field("cache", bytes_of(self.cache.store.folder())).field("key", key).finish()
    }

    fn wait_for_other_process(&self, worker: &mut Worker<'_>) -> Result<(), Failure> {
        worker.release_slot();
        while Making::try_to_start(self.cache.options, self.work_key()).is_err() {
            if worker.is_stopped() {
                return Err(Failure::Stopped);
            }
            thread::sleep(POLL);
        }
        Ok(())
    }

    /// With the time that the relative took.
    fn adopt(
        &self,
        worker: &mut Worker<'_>,
        kinship: Option<&Kinship>,
    ) -> Result<Option<(Compiled, Micros)>, Failure> {
        let Some((kinship, (relative, took))) =
            kinship.and_then(|it| Some((it, it.find(self.cache, self.compile.inputs())?)))
        else {
            return Ok(None);
        };
        let Some(record) = self.compile.adopt(worker, &kinship.traits, relative)? else { return Ok(None) };
        self.record_hit(worker, Instant::now(), took);
        let is_owned = self.compile.named_output().is_some();
        Ok(Some((
            Compiled { reused_work: true, is_owned, ..Compiled::new(Printed::default(), Ok(record)) },
            took,
        )))
    }

    fn setting(&self) -> Setting<'_> {
        Setting {
            roots: &self.cache.files.roots,
            named_output: self.compile.named_output(),
            layout: self.compile.depfile_layout(),
        }
    }

    fn restore(&self, worker: &Worker<'_>, variant: &Variant) -> Option<Vec<Effect>> {
        let (body, products) = (self.cache.get(variant.product)?, self.compile.products());
        let files = product::unpack(&body, products.len() + variant.written.len())?;
        product::write_all(products, &files)?;
        self.compile.restore(worker, &variant.notes)?;
        let written = variant.written.iter().zip(&files[products.len()..]);
        written.map(|(written, contents)| written.restore(contents, &self.setting())).collect()
    }

    /// Puts the files in an entry, unless `known` is one that holds them. Ties the record to each root that they name.
    fn store(
        &self,
        worker: &Worker<'_>,
        record: &mut Record,
        known: Option<Digest>,
    ) -> Result<(Digest, Vec<Written>), &'static str> {
        const UNREADABLE: &str = "an output cannot be read";
        if let Some(known) = known.filter(|_| record.effects.is_empty()) {
            return Ok((known, Vec::new()));
        }
        let written = record.effects.iter().map(|effect| Written::of(effect, &self.setting()));
        let (written, contents): (Vec<_>, Vec<_>) = written.collect::<Option<_>>().ok_or(UNREADABLE)?;
        let products = product::read_all(self.compile.products()).ok_or(UNREADABLE)?;
        let body = product::pack(&Vec::from_iter(products.into_iter().chain(contents)));
        if body.contains_str(bytes_of(&worker.build.scratch.path)) {
            return Err("an output names a temporary file");
        }
        record.footprint.tie_to(self.cache.files.roots.named_in(&body));
        let key = product::key_of(&body);
        if worker.command.writes_bulk {
            let is_host = self.label.side.is_none_or(|side| side == Side::Host);
            self.cache.store.put_bulk(key, &body, &format!("{} {is_host}", self.label.step));
            self.cache.share(key, &body);
        } else {
            self.cache.put(key, &body);
        }
        Ok((key, written))
    }

    /// Drops whatever else holds a wrong result, or has led to it.
    fn distrust(&self, notes: &[u8], product: Option<Digest>) {
        self.compile.distrust(notes);
        product.inspect(|&key| self.cache.discard(key));
        replay::discard_all(self.cache.store);
    }

    /// Adds what a cached result relies on to the evidence for a replay.
    fn rely_on(&self, worker: &Worker<'_>, footprint: Footprint, effects: Vec<Effect>) {
        let mut all = lock(&worker.build.evidence);
        let evidence = all.entry(self.label.unit).or_default();
        evidence.steps.push(self.label);
        evidence.effects.extend(effects);
        evidence.footprint.merge(footprint);
        match self.compile.footprint_of_inputs() {
            Some(footprint) => evidence.footprint.merge(footprint),
            None => evidence.is_incomplete = true,
        }
    }
}
