//! What each command of a build did, and reports on where the build's time went.
//!
//! Each process appends one [`CommandRecord`] to the [`Journal`] of its build. This crate serves fatcc's own; other
//! programs read `fatcc cache report --json`.

mod advice;
mod build_id;
mod compiles;
mod html;
mod journal;
mod reasons;
mod record;
mod summary;
mod tables;
mod text;
mod timeline;

pub use advice::{Advice, advise};
pub use build_id::BuildId;
pub use compiles::Compiles;
pub use html::page;
pub use journal::Journal;
pub use reasons::{Miss, PreambleFate};
pub use record::{CommandRecord, Lookup, Micros, PREPROCESS, Span, SpanKind, TaskRecord};
pub use summary::{Summary, seconds};
pub use tables::duration;
pub use text::{one_line, report};
pub use timeline::{trace_of_build, trace_of_command};
