//! A shared cache or a build farm, as something that may fail at any time.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use fatcc_cache::{Key, Moment};
use fatcc_remote::ServerAddress;

use crate::options::RunOptions;

/// How long a server that has failed is left alone, so that the other files of a build do not wait for it too.
const REST: Duration = Duration::from_secs(30);

/// How often a wait for a server asks whether the answer is still wanted.
const POLL: Duration = Duration::from_millis(20);

type Open<T> = fn(&ServerAddress) -> fatcc_remote::RemoteResult<T>;

/// A server that is given up at its first failure.
pub(crate) struct Server<'a, T> {
    variable: &'static str,
    address: &'a ServerAddress,
    options: &'a RunOptions,
    open: Open<T>,
    client: OnceLock<Option<Arc<T>>>,
    failure: OnceLock<String>,
    /// The first problem that was no reason to give it up.
    setback: OnceLock<String>,
}

impl<'a, T: Send + Sync + 'static> Server<'a, T> {
    pub(crate) fn new(
        variable: &'static str,
        address: &'a ServerAddress,
        options: &'a RunOptions,
        open: Open<T>,
    ) -> Self {
        let (client, failure, setback) = Default::default();
        Self { variable, address, options, open, client, failure, setback }
    }

    /// The key of something that is known of this server. The URL may hold a password, so it is no part of it.
    pub(super) fn key(&self, subject: &str) -> Key {
        let (scheme, rest) = self.address.url.split_once(':').unwrap_or_default();
        let place = rest.split('?').next().and_then(|rest| rest.rsplit('@').next()).unwrap_or_default();
        Key::new("server").field("subject", subject).field("scheme", scheme).field("place", place)
    }

    pub(crate) fn is_up(&self) -> bool {
        self.client().is_some()
    }

    pub(super) fn client(&self) -> Option<Arc<T>> {
        let open = || {
            let recent = self
                .options
                .store
                .as_ref()
                .and_then(|store| store.load::<(Moment, String)>(self.key("failure").finish()))
                .filter(|(when, _)| when.elapsed() < REST);
            let opened = recent.map_or_else(
                || (self.open)(self.address).map_err(|error| error.to_string()),
                |(_, problem)| Err(problem),
            );
            opened.map(Arc::new).map_err(|problem| self.failure.set(problem)).ok()
        };
        self.client.get_or_init(open).clone().filter(|_| self.failure.get().is_none())
    }

    /// A server cannot be killed like a tool, so the call has a thread of its own, which is left
    /// behind once the answer is `unwanted`.
    pub(crate) fn call<R: Send + 'static>(
        &self,
        unwanted: impl Fn() -> bool,
        call: impl FnOnce(&T) -> fatcc_remote::RemoteResult<R> + Send + 'static,
    ) -> Option<R> {
        let client = self.client()?;
        let (started, (sender, answer)) = (Moment::now(), mpsc::channel());
        thread::Builder::new().spawn(move || _ = sender.send(call(&client))).ok()?;
        let result = loop {
            match answer.recv_timeout(POLL) {
                Ok(result) => break result,
                Err(RecvTimeoutError::Timeout) if !unwanted() => {}
                Err(_) => return None,
            }
        };
        self.check(started, result)
    }

    /// Gives the server up if a call that began at `started` has failed.
    pub(super) fn check<R>(&self, started: Moment, result: fatcc_remote::RemoteResult<R>) -> Option<R> {
        // A refusal that comes at once costs the next process nothing, so only a wait is remembered.
        if let (Err(error), Some(store), true) =
            (&result, &self.options.store, started.elapsed() > Duration::from_secs(1))
        {
            store.save(self.key("failure").finish(), &(Moment::now(), error.to_string()));
        }
        result.map_err(|error| self.give_up(error.to_string())).ok()
    }

    pub(crate) fn give_up(&self, problem: String) {
        let _ = self.failure.set(problem);
    }

    pub(crate) fn warn(&self, problem: String) {
        let _ = self.setback.set(problem);
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let problem = self
            .failure
            .get()
            .or(self.setback.get())
            .filter(|_| self.options.is_first_in_build(self.variable))?;
        Some(format!("{}: {problem}; the work was done on this machine", self.variable))
    }
}
