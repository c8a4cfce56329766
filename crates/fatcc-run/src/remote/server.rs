//! A shared cache or a build farm, as something that may fail at any time.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use fatcc_cache::{Digest, Key, Moment, Store};

/// How long a server that has failed is left alone, so that the other files of a build do not wait for it too.
const REST: Duration = Duration::from_secs(30);

/// How often a wait for a server asks whether the answer is still wanted.
const POLL: Duration = Duration::from_millis(20);

/// A server that is given up at its first failure.
pub(crate) struct Server<'a, T> {
    variable: &'static str,
    url: &'a str,
    store: Option<&'a Store>,
    open: fn(&str) -> fatcc_remote::Result<T>,
    client: OnceLock<Option<Arc<T>>>,
    failure: OnceLock<String>,
}

impl<'a, T: Send + Sync + 'static> Server<'a, T> {
    pub(crate) fn new(
        variable: &'static str,
        url: &'a str,
        store: Option<&'a Store>,
        open: fn(&str) -> fatcc_remote::Result<T>,
    ) -> Self {
        Self { variable, url, store, open, client: OnceLock::new(), failure: OnceLock::new() }
    }

    /// The URL may hold a password, so it is no part of the key.
    fn failure_key(&self) -> Digest {
        let (scheme, rest) = self.url.split_once(':').unwrap_or_default();
        let place = rest.split('?').next().and_then(|rest| rest.rsplit('@').next()).unwrap_or_default();
        Key::new("server failure 1").field("scheme", scheme).field("place", place).finish()
    }

    pub(crate) fn is_up(&self) -> bool {
        self.client().is_some()
    }

    fn client(&self) -> Option<&Arc<T>> {
        let open = || {
            let recent = self
                .store
                .and_then(|store| store.load::<(Moment, String)>(self.failure_key()))
                .filter(|(when, _)| when.elapsed() < REST);
            let opened = recent.map_or_else(
                || (self.open)(self.url).map_err(|error| error.to_string()),
                |(_, problem)| Err(problem),
            );
            opened.map(Arc::new).map_err(|problem| self.failure.set(problem)).ok()
        };
        self.client.get_or_init(open).as_ref().filter(|_| self.failure.get().is_none())
    }

    /// A server cannot be killed like a tool, so the call has a thread of its own, which is left
    /// behind once the answer is `unwanted`.
    pub(crate) fn call<R: Send + 'static>(
        &self,
        unwanted: impl Fn() -> bool,
        call: impl FnOnce(&T) -> fatcc_remote::Result<R> + Send + 'static,
    ) -> Option<R> {
        let client = Arc::clone(self.client()?);
        let (started, (sender, answer)) = (Moment::now(), mpsc::channel());
        thread::Builder::new().spawn(move || _ = sender.send(call(&client))).ok()?;
        let result = loop {
            match answer.recv_timeout(POLL) {
                Ok(result) => break result,
                Err(RecvTimeoutError::Timeout) if !unwanted() => {}
                Err(_) => return None,
            }
        };
        // A refusal that comes at once costs the next process nothing, so only a wait is remembered.
        if let (Err(error), Some(store), true) =
            (&result, self.store, started.elapsed() > Duration::from_secs(1))
        {
            store.save(self.failure_key(), &(Moment::now(), error.to_string()));
        }
        result.map_err(|error| self.give_up(error.to_string())).ok()
    }

    pub(crate) fn give_up(&self, problem: String) {
        let _ = self.failure.set(problem);
    }

    pub(crate) fn warning(&self) -> Option<String> {
        self.failure
            .get()
            .map(|problem| format!("{}: {problem}; the work was done on this machine", self.variable))
    }
}
