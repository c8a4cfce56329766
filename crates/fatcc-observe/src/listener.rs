//! The end of a filter at which system calls wait.

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem};

use libc::{seccomp_notif, seccomp_notif_resp};
use rustix::process::Pid;

use crate::calls::{Operand, operands};
use crate::event::Event;
use crate::filter::{self, ARCHITECTURE};

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: the tool and the listener take turns on one core. Linux 6.6 has it.
const TAKE_TURNS: u64 = 1;
/// Most paths are shorter. No read of this size, at a multiple of it, crosses the end of a page.
const CHUNK: usize = 256;

pub(crate) struct Listener {
    descriptor: OwnedFd,
    /// The thread of ours that has the filter too.
    parent: Pid,
}

impl Listener {
    pub(crate) fn for_children_of_this_thread() -> io::Result<Self> {
        let descriptor = filter::install()?;
        // SAFETY: this request takes a number.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, TAKE_TURNS) };
        Ok(Self { descriptor, parent: rustix::thread::gettid() })
    }

    /// Reports calls until our own thread makes one when it `is_over`. One for which `on_event` returns false fails.
    ///
    /// Polling for another way to stop would be the largest cost of each call.
    pub(crate) fn serve(&self, is_over: &AtomicBool, on_event: &mut dyn FnMut(Event<'_>) -> bool) {
        let (mut path, mut has_started) = (Vec::new(), false);
        loop {
            let Some(call) = self.receive() else { continue };
            let is_parents = call.pid == self.parent.as_raw_pid().unsigned_abs();
            if is_parents && is_over.load(Ordering::Acquire) {
                return self.answer(&call, true);
            }
            // Until its first `execve`, the child runs our own code.
            has_started |= libc::c_long::from(call.data.nr) == libc::SYS_execve;
            self.answer(&call, !has_started || is_parents || self.report(&call, &mut path, on_event));
        }
    }

    fn report(
        &self,
        call: &seccomp_notif,
        path: &mut Vec<u8>,
        on_event: &mut dyn FnMut(Event<'_>) -> bool,
    ) -> bool {
        let known =
            operands(call.data.nr.into(), call.data.args).filter(|_| Some(call.data.arch) == ARCHITECTURE);
        let Some(operands) = known else { return on_event(Event::Unknown) };
        operands.into_iter().flatten().all(|Operand { usage, folder, address }| {
            match read_string(call.pid, address, path) {
                Ok(()) if folder == libc::AT_FDCWD || path.starts_with(b"/") => {
                    on_event(Event::Path(usage, Path::new(OsStr::from_bytes(path))))
                }
                // A process that has been killed meanwhile does nothing.
                _ => !self.is_waiting(call) || on_event(Event::Unknown),
            }
        })
    }

    /// `None` if the wait was interrupted, or the caller has been killed meanwhile.
    fn receive(&self) -> Option<seccomp_notif> {
        // SAFETY: zero is a valid notification, and the kernel fills in that type.
        unsafe {
            let mut call: seccomp_notif = mem::zeroed();
            (libc::ioctl(self.descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) == 0)
                .then_some(call)
        }
    }

    fn is_waiting(&self, call: &seccomp_notif) -> bool {
        // SAFETY: the kernel reads one id.
        unsafe {
            libc::ioctl(self.descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const call.id)
                == 0
        }
    }

    fn answer(&self, call: &seccomp_notif, may_go_on: bool) {
        let (error, flags) =
            if may_go_on { (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32) } else { (-libc::EPERM, 0) };
        let answer = seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: the kernel reads one answer.
        unsafe {
            libc::ioctl(self.descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer)
        };
    }
}

pub(crate) fn read_string(process: u32, mut address: u64, text: &mut Vec<u8>) -> io::Result<()> {
    text.clear();
    while text.len() < libc::PATH_MAX as usize {
        let mut chunk = [0u8; CHUNK];
        let length = CHUNK - address as usize % CHUNK;
        let here = libc::iovec { iov_base: chunk.as_mut_ptr().cast(), iov_len: length };
        let there = libc::iovec { iov_base: address as *mut _, iov_len: length };
        // SAFETY: the kernel writes at most `length` bytes to `chunk`, and checks the other address itself.
        if unsafe { libc::process_vm_readv(process as libc::pid_t, &here, 1, &there, 1, 0) }
            != length as isize
        {
            return Err(io::Error::last_os_error());
        }
        let end = memchr::memchr(0, &chunk[..length]);
        text.extend(&chunk[..end.unwrap_or(length)]);
        if end.is_some() {
            return Ok(());
        }
        address += length as u64;
    }
    Err(io::ErrorKind::InvalidFilename.into())
}
