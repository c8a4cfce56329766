//! The rule for giving up: within each timeout, a call must end or [`STRIDE`] bytes must move.
//!
//! A fixed deadline would fail a large upload on a sound link, and a limit on silence alone would wait
//! for ever on a trickle. Calls to one server share a meter, because they share its bandwidth.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::error::{Attempt, Problem};
use crate::settings::ServerSettings;

const STRIDE: u64 = 256 << 10;
const CHECKS_PER_TIMEOUT: u32 = 10;

/// Counts the bytes that move to and from one server.
#[derive(Clone)]
pub(crate) struct Meter {
    moved: Arc<AtomicU64>,
    chosen_timeout: Option<Duration>,
}

impl Meter {
    pub(crate) fn new(settings: &mut ServerSettings) -> Attempt<Self> {
        Ok(Self { moved: Arc::default(), chosen_timeout: settings.seconds("timeout")? })
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.chosen_timeout.unwrap_or(Duration::from_secs(5))
    }

    pub(crate) fn connect_timeout(&self) -> Duration {
        self.chosen_timeout.unwrap_or(Duration::from_secs(2))
    }

    pub(crate) fn record(&self, bytes: usize) {
        self.moved.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn wrap<S>(&self, socket: S) -> Metered<S> {
        Metered { socket, meter: self.clone() }
    }

    /// Runs a call for as long as there is progress.
    pub(crate) async fn watch<T>(&self, call: impl Future<Output = Attempt<T>>) -> Attempt<T> {
        self.watch_for(self.timeout(), call).await
    }

    pub(crate) async fn watch_for<T>(
        &self,
        timeout: Duration,
        call: impl Future<Output = Attempt<T>>,
    ) -> Attempt<T> {
        let mut call = pin!(call);
        // Counting checks, not seconds, spares the server the blame when this process is suspended.
        let (mut mark, mut idle_checks) = (self.moved.load(Relaxed), 0);
        while idle_checks < CHECKS_PER_TIMEOUT {
            if let Ok(result) = tokio::time::timeout(timeout / CHECKS_PER_TIMEOUT, &mut call).await {
                return result;
            }
            let moved = self.moved.load(Relaxed);
            (mark, idle_checks) = if moved - mark >= STRIDE { (moved, 0) } else { (mark, idle_checks + 1) };
        }
        Err(Problem::new(format!(
            "too slow: no answer and under {} KiB moved in {timeout:.1?}; '?timeout=SECONDS' allows longer",
            STRIDE >> 10
        )))
    }
}

/// A socket that reports its traffic to a [`Meter`].
pub(crate) struct Metered<S> {
    socket: S,
    meter: Meter,
}

impl<S: AsyncRead + Unpin> AsyncRead for Metered<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(cx, buffer))?;
        self.meter.record(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Metered<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.socket).poll_write(cx, bytes))?;
        self.meter.record(written);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
