//! What each system call means. One that is in neither table is [`crate::Event::Unknown`].

use libc::*;

use crate::event::Use;

/// The calls that touch only the process itself, its children, and descriptors that it has already.
#[rustfmt::skip]
pub(crate) const HARMLESS: &[&[c_long]] = &[
    // The most frequent come first, for kernels that run the filter on every call.
    &[SYS_read, SYS_write, SYS_close, SYS_fstat, SYS_mmap, SYS_munmap, SYS_brk, SYS_futex, SYS_lseek, SYS_pread64, SYS_mprotect],
    &[SYS_readv, SYS_writev, SYS_pwrite64, SYS_fcntl, SYS_ioctl, SYS_dup, SYS_dup3, SYS_pipe2, SYS_ppoll, SYS_pselect6, SYS_close_range],
    &[SYS_getdents64, SYS_fstatfs, SYS_ftruncate, SYS_fallocate, SYS_fsync, SYS_fdatasync, SYS_fchmod, SYS_fchown, SYS_flock],
    &[SYS_mremap, SYS_madvise, SYS_msync, SYS_mincore, SYS_membarrier, SYS_memfd_create, SYS_copy_file_range, SYS_umask],
    &[SYS_clone, SYS_clone3, SYS_wait4, SYS_waitid, SYS_exit, SYS_exit_group, SYS_kill, SYS_tgkill, SYS_prctl, SYS_restart_syscall],
    &[SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_sigaltstack],
    &[SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_prlimit64, SYS_getrusage, SYS_times, SYS_sysinfo, SYS_uname, SYS_getcwd],
    &[SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getpgid, SYS_getrandom, SYS_getcpu],
    &[SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_nanosleep, SYS_clock_nanosleep],
    &[SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_get_priority_min, SYS_sched_get_priority_max, SYS_getpriority, SYS_setpriority],
    #[cfg(target_arch = "x86_64")]
    &[SYS_arch_prctl, SYS_fadvise64, SYS_fork, SYS_vfork, SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_time, SYS_alarm, SYS_getpgrp, SYS_getrlimit, SYS_setrlimit],
];

/// A path among the arguments of a call.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub usage: Use,
    /// The descriptor that it counts from.
    pub folder: c_int,
    /// Where it is in the caller's memory.
    pub address: u64,
}

/// The paths of a call; `None` if it is not known.
pub(crate) fn operands(number: c_long, args: [u64; 6]) -> Option<[Option<Operand>; 2]> {
    let path = |usage: Use, index: usize| Some(Operand { usage, folder: AT_FDCWD, address: args[index] });
    let at = |usage: Use, index: usize| {
        Some(Operand { usage, folder: args[index] as c_int, address: args[index + 1] })
    };
    #[allow(non_upper_case_globals, reason = "they are the C library's names")]
    let only = match number {
        SYS_openat => at(opened_for(args[2] as c_int)?, 0),
        SYS_newfstatat | SYS_statx => at(Use::Stat, 0),
        SYS_faccessat | SYS_faccessat2 | SYS_readlinkat => at(Use::Find, 0),
        SYS_statfs => path(Use::Find, 0),
        SYS_execve => path(Use::Run, 0),
        SYS_unlinkat => at(Use::Remove, 0),
        // Without a path, it means the descriptor.
        SYS_utimensat if args[1] == 0 => None,
        SYS_fchmodat | SYS_fchownat | SYS_utimensat | SYS_mkdirat => at(Use::Alter, 0),
        SYS_renameat2 if args[4] == 0 => return Some([at(Use::Remove, 0), at(Use::Replace, 2)]),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        SYS_renameat => return Some([at(Use::Remove, 0), at(Use::Replace, 2)]),
        #[cfg(target_arch = "x86_64")]
        _ => match number {
            SYS_open => path(opened_for(args[1] as c_int)?, 0),
            SYS_stat | SYS_lstat => path(Use::Stat, 0),
            SYS_access | SYS_readlink => path(Use::Find, 0),
            SYS_unlink => path(Use::Remove, 0),
            SYS_chmod | SYS_chown | SYS_utime | SYS_utimes | SYS_mkdir => path(Use::Alter, 0),
            SYS_rename => return Some([path(Use::Remove, 0), path(Use::Replace, 1)]),
            _ => return None,
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => return None,
    };
    Some([only, None])
}

fn opened_for(flags: c_int) -> Option<Use> {
    match flags {
        _ if flags & O_TMPFILE == O_TMPFILE => None,
        _ if flags & (O_ACCMODE | O_CREAT | O_TRUNC) == 0 => Some(Use::Read),
        _ if flags & (O_TRUNC | O_EXCL) != 0 => Some(Use::Write),
        _ => Some(Use::Alter),
    }
}
