//! A task through the cache. It is found by its command and the inputs that it names, and then by its footprint.

use std::time::Instant;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Effect, Footprint, Record, bytes_of};
use fatcc_journal::{Miss, SpanKind};

use super::verify::{Verified, verify};
use crate::label::Label;
use crate::process::Printed;
use crate::reuse::variants::{Occasion, Variant, Variants};
use crate::reuse::written::{Setting, Written};
use crate::reuse::{Cache, Verdict, product, replay};
use crate::sync::lock;
use crate::task::{Cacheable, Compile, Compiled, Declined};
use crate::worker::{Failure, Worker};

pub(super) fn perform(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    work: &dyn Cacheable,
) -> Result<Printed, Failure> {
    let step = Label { step: work.step(), ..worker.label };
    let result = work.prepare(worker, cache).and_then(|compile| {
        let printed = CachedStep { cache, label: step, compile: compile.as_ref() }.perform(worker)?;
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
}

impl CachedStep<'_> {
    fn perform(&self, worker: &mut Worker<'_>) -> Result<Printed, Declined> {
        let (&Self { cache, label, compile }, started) = (self, Instant::now());
        let occasion =
            Occasion { owner: compile.owner(), appearance: worker.command.appearance(cache.options) };
        let difference = match compile.inputs() {
            inputs if !inputs.has_source() => Miss::NewInput,
            inputs => worker.build.histories.compare(&label, inputs),
        };
        let mut variants = Variants::of(cache, compile.inputs());
        if let Some((variant, effects)) = variants.find(occasion, |variant| self.restore(worker, variant)) {
            worker.record(label.step, &Verdict::Hit);
            worker.span("cache hit", SpanKind::Hit, started);
            let printed = variant.printed.map(|text| cache.files.roots.reveal(text));
            if let Verified::Differs(plain) = verify(worker, cache, &printed, &effects) {
                variants.discard();
                self.distrust(&variant.notes, Some(variant.product));
                return Ok(plain?);
            }
            self.rely_on(worker, variant.footprint, effects);
            return Ok(printed);
        }
        worker.record(label.step, &Verdict::Miss(variants.change.clone().unwrap_or(difference)));

        let Compiled { printed, record, product, notes, reused_work, is_owned } = compile.run(worker)?;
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
                owner: is_owned.then_some(occasion.owner),
                appearance: (printed != Printed::default()).then_some(occasion.appearance),
            };
            let (footprint, printed) =
                (record.footprint.clone(), printed.map(|text| cache.files.roots.hide_in_text(text)));
            variants.add(Variant { footprint, only_for, printed, product, written, notes });
            Ok(record)
        });
        match stored {
            Ok(Record { footprint, effects }) => self.rely_on(worker, footprint, effects),
            Err(reason) => worker.record(label.step, &Verdict::not_cached(reason)),
        }
        Ok(printed)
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
        let body = product::pack(
            &[product::read_all(self.compile.products()).ok_or(UNREADABLE)?, contents].concat(),
        );
        if body.contains_str(bytes_of(&worker.build.scratch.path)) {
            return Err("an output names a temporary file");
        }
        record.footprint.tie_to(self.cache.files.roots.named_in(&body));
        let key = product::key_of(&body);
        self.cache.put(key, &body);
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
