//! What a process is seen to do.

use std::path::Path;

/// Something that a process is about to do. Its outcome is not seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// A path as the process spells it. A relative one counts from the folder that the command started in.
    Path(Use, &'a Path),
    /// It has failed to open this path, which led nowhere. These come last.
    Missing(&'a Path),
    /// Something whose effect or cause is not seen, such as a connection.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Asks whether it is there, or where it leads.
    Find,
    /// Asks for its kind, size and date.
    Stat,
    /// Reads a file, or lists a folder.
    Read,
    Run,
    /// Makes or empties a file, to write it.
    Write,
    Replace,
    /// Changes it in a way that depends on what is there: appends to it, sets its mode or date, or makes it a folder.
    Alter,
    Remove,
}
