//! Preloaded into a compiler that searches many folders: it logs each `open` of a file that is not there, and
//! resolves each folder once.
//!
//! Telling the observer of a system call costs more than the call, and such a compiler fails at millions. Whatever
//! this does not log is an ordinary system call, which the observer sees. `src/lookups.rs` reads the log.
#![no_std]

use core::ffi::{CStr, c_char, c_int, c_long};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};
use core::{iter, ptr};

include!("lookups_protocol.rs");

const AT_FDCWD: c_long = -100;
const ENOENT: c_int = 2;
const EINVAL: c_int = 22;
const PATH_MAX: usize = 4096;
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
    fn readlink(path: *const c_char, target: *mut u8, size: usize) -> isize;
    /// The C library's `realpath`, under a name that this library does not hide.
    fn __realpath_chk(path: *const c_char, resolved: *mut c_char, size: usize) -> *mut c_char;
    fn strdup(text: *const u8) -> *mut c_char;
    safe fn malloc(size: usize) -> *mut u8;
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

/// A folder as it was spelled, and its real path. Neither has a slash at its end.
struct Folder {
    spelled: &'static [u8],
    real: &'static [u8],
    earlier: Option<&'static Folder>,
}

static LAST_FOLDER: AtomicPtr<Folder> = AtomicPtr::new(ptr::null_mut());

fn last_folder() -> Option<&'static Folder> {
    // SAFETY: a folder is whole before it is put there, and is never freed.
    unsafe { LAST_FOLDER.load(Acquire).as_ref() }
}

/// A copy that is never freed.
fn kept<T>(items: &[T]) -> Option<&'static [T]> {
    let copy = ptr::NonNull::new(malloc(size_of_val(items)))?.cast::<T>().as_ptr();
    // SAFETY: the block has room for them, and is aligned for any type.
    unsafe {
        ptr::copy_nonoverlapping(items.as_ptr(), copy, items.len());
        Some(core::slice::from_raw_parts(copy, items.len()))
    }
}

/// Of two threads that do this at one moment, one may be forgotten.
fn remember(spelled: &[u8], real: &[u8]) -> Option<()> {
    let folder = kept(&[Folder { spelled: kept(spelled)?, real: kept(real)?, earlier: last_folder() }])?;
    LAST_FOLDER.store(folder.as_ptr().cast_mut(), Release);
    Some(())
}

/// The folder of an absolute path, and the rest if that is a slash and a plain name.
fn split(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let (folder, name) = path.split_at_checked(path.iter().rposition(|&byte| byte == b'/')?)?;
    (folder.starts_with(b"/") && !matches!(name, b"/" | b"/." | b"/..")).then_some((folder, name))
}

/// gcc resolves each path at which a system header might be, and the C library asks about each part of each.
///
/// # Safety
///
/// As for the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn realpath(path: *const c_char, resolved: *mut c_char) -> *mut c_char {
    // SAFETY: the arguments are the caller's, so `path` is a C string and `resolved` is null or has room for any path.
    unsafe {
        let parts = (!path.is_null()).then(|| split(CStr::from_ptr(path).to_bytes())).flatten();
        let Some((folder, name)) = parts else { return __realpath_chk(path, resolved, PATH_MAX) };
        // The log comes after all else, so it would not show that an output was missing only until it was written.
        let failure = (readlink(path, &mut 0, 1) < 0).then(|| *__errno_location());
        if failure == Some(ENOENT) {
            return ptr::null_mut();
        }
        let is_no_link = failure == Some(EINVAL);
        let mut known = iter::successors(last_folder(), |known| known.earlier);
        match known.find(|known| known.spelled == folder).filter(|_| is_no_link) {
            Some(Folder { real, .. }) if real.len() + name.len() < PATH_MAX => {
                let mut joined = [0; PATH_MAX];
                joined.iter_mut().zip(real.iter().chain(name)).for_each(|(to, from)| *to = *from);
                if resolved.is_null() {
                    return strdup(joined.as_ptr());
                }
                ptr::copy_nonoverlapping(joined.as_ptr(), resolved.cast(), real.len() + name.len() + 1);
                resolved
            }
            _ => {
                let whole = __realpath_chk(path, resolved, PATH_MAX);
                if is_no_link && !whole.is_null() {
                    CStr::from_ptr(whole)
                        .to_bytes()
                        .strip_suffix(name)
                        .and_then(|real| remember(folder, real));
                }
                whole
            }
        }
    }
}
