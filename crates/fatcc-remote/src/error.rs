//! Errors, and the one gate that keeps credentials out of them.

use std::fmt::Display;
use std::time::Duration;

pub type RemoteResult<T> = std::result::Result<T, RemoteError>;

/// One line that says what went wrong and with which server. It never holds a credential.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct RemoteError(String);

impl RemoteError {
    /// For a problem that quotes neither a server nor a URL. Others go through a [`Redactor`].
    pub(crate) fn local(problem: Problem) -> Self {
        Self(problem.text)
    }
}

pub(crate) type Attempt<T> = std::result::Result<T, Problem>;

/// A failure that may still quote a server, and so a credential that the server echoed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub(crate) struct Problem {
    text: String,
    remedy: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    None,
    /// Trying again might succeed, after the pause that the server has asked for.
    Retry(Duration),
    /// The server would take the same blobs in smaller batches than one of this size.
    SmallerThan(u64),
}

impl Problem {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), remedy: Remedy::None }
    }

    /// `what` went wrong because of `cause`, whose innermost source is the one that says something.
    pub(crate) fn caused(what: impl Display, cause: &(dyn std::error::Error + 'static)) -> Self {
        let innermost = std::iter::successors(Some(cause), |error| error.source()).last().unwrap_or(cause);
        Self::new(format!("{what}: {innermost}"))
    }

    /// Says whether trying again at once might succeed.
    pub(crate) fn transient(self, transient: bool) -> Self {
        self.with_remedy(if transient { Remedy::Retry(Duration::ZERO) } else { Remedy::None })
    }

    pub(crate) fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy, ..self }
    }

    pub(crate) fn remedy(&self) -> Remedy {
        self.remedy
    }

    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.remedy, Remedy::Retry(_))
    }

    pub(crate) fn asked_pause(&self) -> Duration {
        if let Remedy::Retry(pause) = self.remedy { pause } else { Duration::ZERO }
    }
}

/// Repeats an attempt that fails transiently. A timeout is never transient, so waits do not add up.
pub(crate) async fn retrying<T, F: Future<Output = Attempt<T>>>(attempt: impl Fn() -> F) -> Attempt<T> {
    for pause in [20, 300].map(Duration::from_millis) {
        match attempt().await {
            Err(problem) if problem.is_transient() => {
                tokio::time::sleep(pause.max(problem.asked_pause())).await
            }
            result => return result,
        }
    }
    attempt().await
}

/// Turns problems with one server into errors that are safe to print.
pub(crate) struct Redactor {
    server: String,
    secrets: Vec<String>,
}

impl Redactor {
    const MOST_CHARACTERS: usize = 500;

    pub(crate) fn new(server: String, mut secrets: Vec<String>) -> Self {
        // The longest goes first, because one secret may hold another.
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { server, secrets }
    }

    pub(crate) fn error(&self, problem: Problem) -> RemoteError {
        let text = self.secrets.iter().fold(problem.text, |text, secret| mask(&text, secret));
        let line = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
        RemoteError(format!("{}: {}", self.server, line.take(Self::MOST_CHARACTERS).collect::<String>()))
    }
}

/// A short secret is masked only as a word: inside another it is chance, and masking would give it away.
fn mask(text: &str, secret: &str) -> String {
    let (mut masked, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let in_word =
            text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
        masked += &text[done..start];
        masked += if in_word && secret.len() < 8 { secret } else { "***" };
        done = end;
    }
    masked + &text[done..]
}
