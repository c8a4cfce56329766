//! A task that reads headers. It is cached by its command, its source, and the footprint that it leaves.

use std::time::Instant;

use fatcc_cache::{Footprint, Unsafe};
use fatcc_journal::Kind;

use super::verify::{Verified, verify};
use crate::label::Label;
use crate::process::Printed;
use crate::reuse::variants::{Variant, Variants};
use crate::reuse::{Cache, Verdict, product};
use crate::sync::lock;
use crate::task::{Compile, Compiled, Declined, FrontEnd};
use crate::worker::{Failure, Worker};

pub(super) fn perform(worker: &mut Worker<'_>, front_end: &dyn FrontEnd) -> Result<Printed, Failure> {
    let Some(cache) = &worker.build.cache else { return worker.run_plainly() };
    let step = Label { step: front_end.step(), ..worker.label };
    let result = front_end.prepare(worker, cache).and_then(|compile| {
        let printed = through_cache(worker, cache, step, compile.as_ref())?;
        compile.check()?;
        Ok(printed)
    });
    match result {
        Ok(printed) => Ok(printed),
        Err(Declined::Failed(failure)) => Err(failure),
        Err(Declined::NotCacheable(reason)) => {
            worker.record(step.step, &Verdict::NotCached(reason));
            worker.run_plainly()
        }
    }
}

fn through_cache(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    step: Label,
    compile: &dyn Compile,
) -> Result<Printed, Declined> {
    let started = Instant::now();
    let difference = worker.build.histories.compare(&step, compile.inputs());
    let mut variants = Variants::of(cache, compile.inputs());
    let hit = variants.find(|variant| {
        product::restore(&cache.get(variant.product)?, compile.products())?;
        compile.restore(worker, &variant.footprint, &variant.notes)
    });
    if let Some(variant) = hit {
        worker.record(step.step, &Verdict::Hit);
        worker.span("cache hit", Kind::Hit, started);
        let printed = variant.printed.map(|text| cache.roots.reveal(text));
        if let Verified::Differs(plain) = verify(worker, cache, &printed) {
            compile.distrust(&variant.notes);
            variants.discard(&variant);
            return Ok(plain?);
        }
        rely_on(worker, step, compile, variant.footprint);
        return Ok(printed);
    }
    worker.record(step.step, &Verdict::Miss(variants.change.as_ref().unwrap_or(&difference)));

    let Compiled { printed, footprint, ties, product, notes, reused_work } = compile.run(worker)?;
    if reused_work && let Verified::Differs(plain) = verify(worker, cache, &printed) {
        compile.distrust(&notes);
        product.inspect(|&key| cache.discard(key));
        return Ok(plain?);
    }
    worker.release_slot();
    let store_product = || {
        let body = product::pack(&Printed::default(), compile.products())?;
        let key = product::key_of(&body);
        cache.put(key, &body);
        Some(key)
    };
    match footprint {
        Ok(footprint) => {
            if let Some(product) = product.or_else(store_product) {
                let printed = printed.map(|text| cache.roots.hide(text));
                variants.add(Variant { footprint: footprint.clone(), ties, printed, product, notes });
                rely_on(worker, step, compile, footprint);
            }
        }
        Err(Unsafe::Edited) => {
            worker.record(step.step, &Verdict::NotCached("a file changed during the compile"))
        }
        Err(Unsafe::Hazard(hazard)) => worker.record(step.step, &Verdict::NotCached(hazard.name())),
    }
    Ok(printed)
}

/// Adds what a cached result relies on to the evidence for a replay.
fn rely_on(worker: &Worker<'_>, step: Label, compile: &dyn Compile, footprint: Footprint) {
    let mut evidence = lock(&worker.build.evidence);
    evidence.steps.push(step);
    evidence.footprint.merge(footprint);
    match compile.causes() {
        Some(paths) => evidence.watched.extend_from_slice(paths),
        None => evidence.is_incomplete = true,
    }
}
