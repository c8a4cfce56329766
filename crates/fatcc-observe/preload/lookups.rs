//! Preloaded into a compiler that searches many folders: it logs each `open` of a file that is not there.
//!
//! Telling the observer of a system call costs more than the call, and such a compiler fails at millions. Whatever
//! this does not log is an ordinary system call, which the observer sees. `src/lookups.rs` reads the log.
#![no_std]

use core::ffi::{CStr, c_char, c_int, c_long};
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

include!("lookups_protocol.rs");

const AT_FDCWD: c_long = -100;
const ENOENT: c_int = 2;
const O_RDWR: c_int = 2;
/// `O_ACCMODE | O_CREAT`
const WRITES: c_int = 0o103;
const READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const SYS_OPENAT: c_long = if cfg!(target_arch = "x86_64") { 257 } else { 56 };
const SYS_FACCESSAT: c_long = if cfg!(target_arch = "x86_64") { 269 } else { 48 };

#[link(name = "c")]
unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
    fn getenv(name: *const c_char) -> *const c_char;
    fn mmap(at: *mut u8, length: usize, access: c_int, flags: c_int, file: c_int, offset: c_long) -> *mut u8;
    fn close(file: c_int) -> c_int;
    safe fn __errno_location() -> *mut c_int;
    safe fn abort() -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}

static LOG: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = map_log;

extern "C" fn map_log() {
    // SAFETY: a variable's value is a C string, and the kernel chooses where the mapping goes.
    unsafe {
        let name = getenv(LOG_VARIABLE.as_ptr());
        let file = if name.is_null() { -1 } else { open(name, O_RDWR, 0) };
        if file >= 0 {
            let log = mmap(ptr::null_mut(), LOG_SIZE, READ_WRITE, MAP_SHARED, file, 0);
            LOG.store(if log as isize == -1 { ptr::null_mut() } else { log }, Relaxed);
            close(file);
        }
    }
}

/// Logs a path if it leads nowhere and the log has room.
unsafe fn log_if_missing(path: *const c_char) -> bool {
    let log = LOG.load(Relaxed);
    let folder = c_long::from(UNOBSERVED) << 32 | AT_FDCWD & 0xffff_ffff;
    // SAFETY: the kernel has read `path` as a C string. The counter gives each caller bytes of its own in the mapping.
    unsafe {
        if log.is_null() || syscall(SYS_FACCESSAT, folder, path, 0) == 0 || *__errno_location() != ENOENT {
            return false;
        }
        let path = CStr::from_ptr(path).to_bytes_with_nul();
        let start = LOG_HEADER + AtomicUsize::from_ptr(log.cast()).fetch_add(path.len(), Relaxed);
        let fits = start + path.len() <= LOG_SIZE;
        if fits {
            ptr::copy_nonoverlapping(path.as_ptr(), log.add(start), path.len());
        }
        fits
    }
}

/// # Safety
///
/// As for the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe {
        if flags & WRITES == 0 && log_if_missing(path) {
            return -1;
        }
        syscall(SYS_OPENAT, AT_FDCWD, path, flags, mode) as c_int
    }
}

/// # Safety
///
/// As for the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: on 64-bit machines the two are one function.
    unsafe { open(path, flags, mode) }
}
