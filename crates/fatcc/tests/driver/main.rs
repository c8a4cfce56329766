//! The executables, end to end, against stock clang and the vendors' tools.

mod builds;
mod cache;
mod cmake;
mod dialect;
mod differential;
mod faults;
mod files;
mod generated;
mod hazards;
mod hip;
mod jobs;
mod launcher;
mod manual;
mod messages;
mod model;
mod native;
mod oracle;
mod preambles;
mod remote;
mod separate;
mod space;
mod stages;
mod upgrade;
mod verify;
