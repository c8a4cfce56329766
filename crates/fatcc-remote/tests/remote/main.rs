//! The clients against real servers, and against fakes for what real ones will not do on demand.

mod cache_faults;
mod caches;
mod fake_farm;
mod farm_faults;
mod real_farm;
mod urls;

use std::path::Path;

use fatcc_remote::{
    FarmConnection, FileDigest, RemoteAction, RemoteInput, RemoteOutcome, RemoteResult, ServerAddress,
    SharedCache, Tracker,
};

/// The secret goes by the name of its setting.
fn server_at(url: &str, variables: &[(&str, &str)]) -> ServerAddress {
    let secret =
        variables.iter().find(|(name, _)| name.starts_with("FATCC_")).map(|(_, value)| value.to_string());
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    ServerAddress { url: url.to_owned(), secret, variables, private_folder: None }
}

trait Run {
    fn run(&self, action: &RemoteAction) -> RemoteResult<RemoteOutcome>;
}

impl Run for FarmConnection {
    fn run(&self, action: &RemoteAction) -> RemoteResult<RemoteOutcome> {
        self.cached(action)?.map_or_else(|| self.execute(action, &Tracker::default()), Ok)
    }
}

fn cache(url: &str) -> SharedCache {
    SharedCache::open(&server_at(url, &[])).unwrap()
}

fn farm(url: &str) -> FarmConnection {
    FarmConnection::open(&server_at(url, &[])).unwrap()
}

fn input(path: &str, source: &Path) -> RemoteInput {
    let digest = FileDigest::of_file(source).unwrap();
    RemoteInput { path: path.into(), source: source.into(), digest, executable: true }
}

/// Bytes in which a misplaced piece would show.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

/// Asserts that a call failed with a message that has `expected` in it and no secret.
#[track_caller]
fn fails<T>(result: RemoteResult<T>, expected: &str) {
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
