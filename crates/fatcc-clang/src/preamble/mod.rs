//! Shared preambles: the beginning of many sources, precompiled once for each pass and set of flags.
//!
//! A precompiled header does not carry all of the compiler's state; `PREAMBLES.md` lists what it
//! loses. So by default a preamble holds only a [`closed`] set of headers, and any is used only on evidence that none of that matters:
//!
//! 1. The compiler has passed the [`self_check`].
//! 2. The [`survey`] of its preprocessed text finds nothing that sets such state.
//! 3. A [`probe`] gives the same IR and messages with it as with its text.
//! 4. The [`audit`] of each compile finds no use of the state that only the rest of a source can bring to bear.
//!
//! [`prefix`] finds the beginnings that could be one, [`worth`] ranks them, and [`choose`] takes the best that passes.
//! A [`synonym`] shares the preamble of a prefix that is spelled otherwise. One whose [`balance`] is bad is given up.

mod audit;
mod balance;
mod build;
mod choose;
mod closed;
mod doubt;
mod initializers;
mod mode;
mod names;
mod order;
mod outline;
mod precompiled;
mod prefix;
mod probe;
mod ready;
mod record;
mod scale;
mod self_check;
mod siblings;
mod survey;
mod symbols;
mod synonym;
mod tokens;
mod vocabulary;
mod wording;
mod worth;

pub(super) use balance::Balance;
pub(super) use choose::choose;
pub(super) use doubt::Doubt;
pub(super) use mode::Mode;
pub(super) use ready::Preamble;
pub(super) use record::{record_fate, withdraw};
pub(super) use siblings::Siblings;
