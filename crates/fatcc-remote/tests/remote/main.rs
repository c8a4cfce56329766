//! The clients against real servers, and against fakes for what real ones will not do on demand.

mod cache_faults;
mod caches;
mod fake_farm;
mod farm_faults;
mod real_farm;
mod urls;

use std::path::Path;

use fatcc_remote::{Farm, FileDigest, Input, Result, SharedCache};

/// No test sees the environment of whoever runs it, so none can use their credentials or servers.
fn only<'a>(variables: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<String> + 'a {
    |name| variables.iter().find(|(given, _)| *given == name).map(|(_, value)| value.to_string())
}

fn cache(url: &str) -> SharedCache {
    SharedCache::open_with(url, &only(&[])).unwrap()
}

fn farm(url: &str) -> Farm {
    Farm::open_with(url, &only(&[])).unwrap()
}

fn input(path: &str, source: &Path) -> Input {
    let digest = FileDigest::of_file(source).unwrap();
    Input { path: path.into(), source: source.into(), digest, executable: true }
}

/// Bytes in which a misplaced piece would show.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

/// Asserts that a call failed with a message that has `expected` in it and no secret.
#[track_caller]
fn fails<T>(result: Result<T>, expected: &str) {
    let Err(error) = result else { panic!("succeeded, but should have failed with '{expected}'") };
    assert!(error.to_string().contains(expected), "'{expected}' is not in: {error}");
    assert!(!format!("{error} {error:?}").contains("horse"), "a secret is in: {error}");
}

fn in_parallel<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..threads).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
