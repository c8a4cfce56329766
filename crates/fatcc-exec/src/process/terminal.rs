//! A terminal for a tool's messages, so that it chooses their colours, links and width as it would without fatcc.

use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags, open};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

/// The widths of the terminals at standard error and at standard input, where a tool may ask. `None` if messages go to none.
pub(crate) fn widths() -> Option<[u16; 2]> {
    let sizes = || [tcgetwinsize(io::stderr()), tcgetwinsize(io::stdin())];
    io::stderr().is_terminal().then(|| sizes().map(|size| size.map_or(0, |size| size.ws_col)))
}

/// The end to read and the end to write of a new terminal that is as wide as ours, and changes no byte.
pub(super) fn open_like_ours() -> io::Result<(OwnedFd, OwnedFd)> {
    let reader = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    unlockpt(&reader)?;
    let writer =
        open(ptsname(&reader, Vec::new())?, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    let mut modes = tcgetattr(&writer)?;
    modes.make_raw();
    tcsetattr(&writer, OptionalActions::Now, &modes)?;
    tcsetwinsize(&writer, tcgetwinsize(io::stderr())?)?;
    Ok((reader, writer))
}
