//! Preloaded into a wrapper: where that would start a compiler, it starts `fatcc --intercepted PROGRAM ARGV...`.
//!
//! It may run between `vfork` and `exec`, so it takes no lock and does not use the heap.
#![no_std]

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use core::{mem, ptr, slice};

include!("intercept_protocol.rs");

/// A program with none of these in its name is not worth a look by fatcc.
const NAMES: [&[u8]; 7] = [b"cc", b"++", b"clang", b"ptxas", b"fatbinary", b"nvlink", b"lld"];
const X_OK: c_int = 1;
const READ_WRITE: c_int = 3;
const MAP_PRIVATE_ANONYMOUS: c_int = 0x22;
const RTLD_NEXT: *mut c_void = -1isize as *mut c_void;

type Text = *const c_char;
type List = *const Text;
type Exec = unsafe extern "C" fn(Text, List, List) -> c_int;
type Spawn = unsafe extern "C" fn(*mut c_int, Text, *const c_void, *const c_void, List, List) -> c_int;

#[link(name = "c")]
#[link(name = "dl")]
unsafe extern "C" {
    static environ: List;
    fn dlsym(library: *mut c_void, name: Text) -> *mut c_void;
    fn access(path: Text, mode: c_int) -> c_int;
    fn mmap(at: *mut u8, length: usize, access: c_int, flags: c_int, file: c_int, offset: c_long) -> *mut u8;
    safe fn abort() -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}

/// A function of the C library that this library hides.
struct Hidden(&'static CStr, AtomicPtr<c_void>);

static EXECVE: Hidden = Hidden(c"execve", AtomicPtr::new(ptr::null_mut()));
static EXECVPE: Hidden = Hidden(c"execvpe", AtomicPtr::new(ptr::null_mut()));
static SPAWN: Hidden = Hidden(c"posix_spawn", AtomicPtr::new(ptr::null_mut()));
static SPAWNP: Hidden = Hidden(c"posix_spawnp", AtomicPtr::new(ptr::null_mut()));

impl Hidden {
    fn address(&self) -> *mut c_void {
        if self.1.load(Relaxed).is_null() {
            // SAFETY: the name is a C string.
            self.1.store(unsafe { dlsym(RTLD_NEXT, self.0.as_ptr()) }, Relaxed);
        }
        self.1.load(Relaxed)
    }
}

/// `dlsym` locks, so it is called before any fork.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn find_all() {
        [&EXECVE, &EXECVPE, &SPAWN, &SPAWNP].iter().for_each(|function| _ = function.address());
    }
    find_all
};

/// fatcc sets this, when it finds the library loaded into itself.
#[unsafe(export_name = "fatcc_has_left")]
static HAS_LEFT: AtomicBool = AtomicBool::new(false);

unsafe fn items<'a>(list: List) -> &'a [Text] {
    // SAFETY: such a list is null, or ends with a null.
    unsafe {
        if list.is_null() {
            &[]
        } else {
            slice::from_raw_parts(list, (0..).take_while(|&at| !(*list.add(at)).is_null()).count())
        }
    }
}

unsafe fn variable<'a>(list: List, name: &[u8]) -> Option<&'a [u8]> {
    // SAFETY: the items of an environment are C strings.
    let mut all = unsafe { items(list).iter().map(|&item| CStr::from_ptr(item).to_bytes()) };
    all.find_map(|item| item.strip_prefix(name)?.strip_prefix(b"="))
}

/// Whether `execvp` would find a program. One that is not there must fail in the caller, which may try another.
unsafe fn is_on_path(name: &[u8]) -> bool {
    // SAFETY: `environ` is the C library's own list.
    let folders = unsafe { variable(environ, b"PATH") }.unwrap_or_default();
    folders.split(|&byte| byte == b':').any(|folder| {
        let mut path = [0; 4096];
        let bytes = folder.iter().chain(b"/").chain(name);
        path.iter_mut().take(4095).zip(bytes).for_each(|(place, &byte)| *place = byte);
        // SAFETY: the last byte is still NUL.
        unsafe { access(path.as_ptr().cast(), X_OK) == 0 }
    })
}

/// The arguments for fatcc, whose path is the first, if it should stand in for this program.
unsafe fn redirected(program: Text, searches: bool, args: List, variables: List) -> Option<List> {
    // SAFETY: the arguments are those of an `exec`, and the new list has room for three more items and a null.
    unsafe {
        let fatcc: Text = variable(variables, EXECUTABLE_VARIABLE.to_bytes())?.as_ptr().cast();
        let path = CStr::from_ptr(program.as_ref()?).to_bytes();
        let name = path.rsplit(|&byte| byte == b'/').next()?;
        let has =
            |part: &[u8]| (0..name.len()).any(|at| name.get(at..).is_some_and(|rest| rest.starts_with(part)));
        let exists = || match name.len() == path.len() {
            true => searches && is_on_path(name),
            false => access(program, X_OK) == 0,
        };
        let args = items(args);
        if HAS_LEFT.load(Relaxed)
            || args.is_empty()
            || !NAMES.into_iter().any(has)
            || !exists()
            || access(fatcc, X_OK) != 0
        {
            return None;
        }
        let size = (args.len() + 4) * size_of::<Text>();
        let list = mmap(ptr::null_mut(), size, READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1, 0).cast::<Text>();
        (list as isize != -1).then(|| {
            let all = [fatcc, FLAG.as_ptr(), program].into_iter().chain(args.iter().copied());
            all.enumerate().for_each(|(index, arg)| list.add(index).write(arg));
            list.cast_const()
        })
    }
}

unsafe fn exec(real: &Hidden, searches: bool, program: Text, args: List, variables: List) -> c_int {
    // SAFETY: both functions have this type, and get arguments as valid as the caller's.
    unsafe {
        let real = mem::transmute::<*mut c_void, Exec>(real.address());
        if let Some(args) = redirected(program, searches, args, variables) {
            real(*args, args, variables);
        }
        real(program, args, variables)
    }
}

/// Defines functions of the C library, each with the safety conditions that it has there.
macro_rules! replace {
    ($(fn $name:ident($($parameter:ident: $kind:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $kind),*) -> c_int {
            // SAFETY: the caller's arguments are passed on.
            unsafe { $body }
        }
    )*};
}

replace! {
    fn execve(program: Text, args: List, variables: List) { exec(&EXECVE, false, program, args, variables) }
    fn execv(program: Text, args: List) { exec(&EXECVE, false, program, args, environ) }
    fn execvpe(program: Text, args: List, variables: List) { exec(&EXECVPE, true, program, args, variables) }
    fn execvp(program: Text, args: List) { exec(&EXECVPE, true, program, args, environ) }
    fn posix_spawn(id: *mut c_int, program: Text, files: *const c_void, how: *const c_void, args: List, variables: List) {
        let (program, args) = redirected(program, false, args, variables).map_or((program, args), |args| (*args, args));
        mem::transmute::<*mut c_void, Spawn>(SPAWN.address())(id, program, files, how, args, variables)
    }
    fn posix_spawnp(id: *mut c_int, program: Text, files: *const c_void, how: *const c_void, args: List, variables: List) {
        let (program, args) = redirected(program, true, args, variables).map_or((program, args), |args| (*args, args));
        mem::transmute::<*mut c_void, Spawn>(SPAWNP.address())(id, program, files, how, args, variables)
    }
}
