//! Random changes to the world around a compile: variables, links, wrappers, specs files, precompiled headers, folders
//! and flags. After each, the compiler runs by itself and behind fatcc, and both must leave the same.
//!
//! `FATCC_WORLD_STEPS` and `FATCC_WORLD_SEED` choose a longer or another run.

mod changes;
mod state;

use std::collections::BTreeMap;

use fastrand::Rng;

use self::changes::CHANGES;
use self::state::{Family, World};
use crate::space::setting;

fn run(family: Family, observe: &str, default_steps: u64) {
    let (steps, seed) = (setting("FATCC_WORLD_STEPS", default_steps), setting("FATCC_WORLD_SEED", 1));
    let (mut random, mut world) = (Rng::with_seed(seed), World::new(family, observe));
    let (mut differences, mut successes, mut hits) = (BTreeMap::<&str, Vec<u64>>::new(), 0, 0);
    for step in 0..steps {
        // The first step shows that the cache is in use, whatever the seed.
        let (name, change) = CHANGES[if step == 0 { 0 } else { random.usize(..CHANGES.len()) }];
        world.tend_to_normal(&mut random);
        change(&mut world, &mut random);
        let plain = world.build(false);
        world.has_failed = plain.status != Some(0);
        successes += u64::from(plain.status == Some(0));
        // The first would show a stale entry, and the second a hit that is unlike a run.
        if let Some(difference) = (0..2).find_map(|_| world.build(true).difference_from(&plain)) {
            println!("seed {seed}, step {step}, after a change of {name}: {world}\n{difference}");
            differences.entry(name).or_default().push(step);
            // Otherwise one stale entry would count against every later change.
            hits += world.hits();
            world.space.fatcc("cache clear").ok();
        }
    }
    hits += world.hits();
    println!(
        "{family:?}, observe = {observe}, seed {seed}: {steps} steps, {successes} that compile, {hits} hits"
    );
    assert!(differences.is_empty(), "steps with a difference, by the change before them: {differences:?}");
    assert!(hits > 0 && successes > 0);
}

#[test]
fn gcc_observed() {
    run(Family::Gcc, "on", 100);
}

#[test]
fn gcc_unobserved() {
    run(Family::Gcc, "off", 50);
}

#[test]
fn clang_observed() {
    run(Family::Clang, "on", 40);
}

#[test]
fn clang_unobserved() {
    run(Family::Clang, "off", 20);
}

#[test]
fn nvcc_observed() {
    run(Family::Nvcc, "on", 8);
}

#[test]
fn nvcc_unobserved() {
    run(Family::Nvcc, "off", 4);
}
