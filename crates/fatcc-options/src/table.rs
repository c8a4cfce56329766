//! Matching words against an option table.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::OptionError;

/// The words of a command line that have yet to be read.
pub(crate) type UnreadWords = VecDeque<OsString>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueSyntax {
    /// `-c`
    Switch,
    /// `-O3`
    Joined,
    /// `-Xclang VALUE`
    Separate,
    /// `-IVALUE` or `-I VALUE`
    Either,
    /// `--sysroot=VALUE` or `--sysroot VALUE`
    Valued,
    /// `-Xarch_NAME VALUE`
    JoinedAndSeparate,
}

impl ValueSyntax {
    pub(crate) fn matches(self, name: &str, word: &OsStr) -> bool {
        word.as_bytes().strip_prefix(name.as_bytes()).is_some_and(|rest| match self {
            Self::Switch | Self::Separate => rest.is_empty(),
            Self::Valued => rest.first().is_none_or(|&byte| byte == b'='),
            Self::Joined | Self::Either | Self::JoinedAndSeparate => true,
        })
    }

    /// Reads the option that `word` begins, taking its value from `rest` where it is separate.
    pub(crate) fn take(
        self,
        name: &'static str,
        word: OsString,
        rest: &mut UnreadWords,
    ) -> Result<WrittenOption, OptionError> {
        let joined = &word.as_bytes()[name.len()..];
        let separate = match self {
            Self::Switch | Self::Joined => false,
            Self::Separate | Self::JoinedAndSeparate => true,
            Self::Either | Self::Valued => joined.is_empty(),
        };
        if separate {
            let value = rest.pop_front().ok_or_else(|| OptionError::MissingValue { flag: lossy(&word) })?;
            return Ok(WrittenOption { name, words: vec![word, value.clone()], value });
        }
        let value = OsStr::from_bytes(&joined[usize::from(self == Self::Valued)..]).to_owned();
        Ok(WrittenOption { name, words: vec![word], value })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct WrittenOption {
    /// The spelling in the table that matched.
    pub name: &'static str,
    pub words: Vec<OsString>,
    /// Empty for a switch.
    pub value: OsString,
}

impl WrittenOption {
    pub(crate) fn text(&self) -> String {
        lossy(&self.value)
    }

    pub(crate) fn spelling(&self) -> String {
        lossy(&self.words.join(OsStr::new(" ")))
    }

    pub(crate) fn path(&self) -> Option<PathBuf> {
        (!self.value.is_empty()).then(|| PathBuf::from(&self.value))
    }

    pub(crate) fn invalid(&self, expected: impl Into<String>) -> OptionError {
        let flag = self.name.trim_end_matches('=').to_owned();
        OptionError::InvalidValue { flag, value: self.text(), expected: expected.into() }
    }

    pub(crate) fn refused(&self, reason: &'static str) -> OptionError {
        OptionError::Refused { flag: self.spelling(), reason }
    }

    pub(crate) fn number<T: FromStr>(&self, expected: &str) -> Result<T, OptionError> {
        self.text().parse().map_err(|_| self.invalid(expected))
    }

    /// The meaning of the value, which must be one of `choices`.
    pub(crate) fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> Result<T, OptionError> {
        let chosen = choices.iter().find(|(name, _)| self.value == *name).map(|(_, meaning)| meaning.clone());
        chosen.ok_or_else(|| {
            self.invalid(choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or "))
        })
    }
}

pub(crate) fn lossy(word: &OsStr) -> String {
    word.to_string_lossy().into_owned()
}

pub fn joined(prefix: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut word = OsString::from(prefix);
    word.push(value);
    word
}
