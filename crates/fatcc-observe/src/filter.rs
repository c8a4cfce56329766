//! The seccomp filter: harmless calls pass, and every other waits for the listener.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::*;

use crate::calls::HARMLESS;
use crate::lookups::UNOBSERVED;

/// As `linux/audit.h` numbers it.
pub(crate) const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};

fn instruction(code: u32, operand: u32, skip_if_false: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k: operand }
}

fn program(architecture: u32) -> Vec<sock_filter> {
    let load = |offset: usize| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0);
    let unless_equal = |value: u32, skip: u8| instruction(BPF_JMP | BPF_JEQ | BPF_K, value, skip);
    let unless_set = |bits: u32, skip: u8| instruction(BPF_JMP | BPF_JSET | BPF_K, bits, skip);
    let [allow, notify] =
        [SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF].map(|action| instruction(BPF_RET | BPF_K, action, 0));
    let argument = |index: usize| offset_of!(seccomp_data, args) + index * size_of::<u64>();

    let is_native = sock_filter { jt: 1, ..unless_equal(architecture, 0) };
    let mut program =
        vec![load(offset_of!(seccomp_data, arch)), is_native, notify, load(offset_of!(seccomp_data, nr))];
    // glibc spells `fstat` as `fstatat` of an empty path.
    for (call, word, test) in [
        (SYS_faccessat, argument(0) + size_of::<u32>(), unless_equal(UNOBSERVED, 1)),
        (SYS_newfstatat, argument(3), unless_set(AT_EMPTY_PATH as u32, 1)),
        (SYS_statx, argument(2), unless_set(AT_EMPTY_PATH as u32, 1)),
    ] {
        program.extend([unless_equal(call as u32, 4), load(word), test, allow, notify]);
    }
    program.extend(HARMLESS.concat().into_iter().flat_map(|call| [unless_equal(call as u32, 1), allow]));
    program.push(notify);
    program
}

/// Puts the filter on this thread for good, and on every process that the thread starts. Returns its listener.
pub(crate) fn install() -> io::Result<OwnedFd> {
    let mut program = program(ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?);
    let description = sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    // The filter confines nothing, so the tool need not be slowed by defences against speculation.
    let flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the description and its program outlive the call, which returns a new descriptor or fails.
    unsafe {
        prctl(PR_SET_NO_NEW_PRIVS, 1 as c_ulong, 0 as c_ulong, 0 as c_ulong, 0 as c_ulong);
        match syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &raw const description) {
            listener @ 1.. => Ok(OwnedFd::from_raw_fd(listener as c_int)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
