//! Standing in for the compiler that a wrapper starts, by means of `preload/intercept.rs`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

include!("../preload/intercept_protocol.rs");

/// The shared library, which must be put in a file. It is empty where none could be built.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/intercept.so"));
/// The name of that file ends in this.
pub const LIBRARY_SUFFIX: &str = "-fatcc-intercept.so";

const PRELOAD: &str = "LD_PRELOAD";

fn executable_variable() -> &'static OsStr {
    OsStr::from_bytes(EXECUTABLE_VARIABLE.to_bytes())
}

/// The variables under which a wrapper starts `executable` in place of any compiler.
pub fn variables(library: &Path, executable: &Path) -> [(OsString, OsString); 2] {
    let mut preloaded = OsString::from(library);
    preloaded.extend(env::var_os(PRELOAD).into_iter().flat_map(|users| [":".into(), users]));
    [(PRELOAD.into(), preloaded), (executable_variable().into(), executable.into())]
}

/// A command that a wrapper would have started.
pub struct Intercepted<'a> {
    /// A path, or a name on `PATH`.
    pub program: &'a Path,
    /// The name that it would have been given.
    pub name: &'a OsStr,
    /// The other arguments.
    pub args: &'a [OsString],
}

impl<'a> Intercepted<'a> {
    /// From the arguments of this process, less its name.
    pub fn parse(args: &'a [OsString]) -> Option<Self> {
        let [flag, program, name, args @ ..] = args else { return None };
        (flag.as_bytes() == FLAG.to_bytes()).then(|| Self { program: Path::new(program), name, args })
    }
}

/// Turns the library off in this process, and takes those variables out, so that no compiler that it starts sees them.
///
/// # Safety
///
/// No other thread may be running.
pub unsafe fn leave() {
    // SAFETY: the library, if it is loaded, defines that name as an `AtomicBool`.
    let has_left =
        unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"fatcc_has_left".as_ptr()).cast::<AtomicBool>().as_ref() };
    has_left.inspect(|has_left| has_left.store(true, Ordering::Relaxed));
    let Some(preloaded) = env::var_os(executable_variable()).and(env::var_os(PRELOAD)) else { return };
    let all = preloaded.as_bytes().split(|byte| b": ".contains(byte));
    let users: Vec<&[u8]> = all.filter(|library| !library.ends_with(LIBRARY_SUFFIX.as_bytes())).collect();
    // SAFETY: no other thread can be reading the environment.
    unsafe {
        env::remove_var(executable_variable());
        match users[..] {
            [] => env::remove_var(PRELOAD),
            _ => env::set_var(PRELOAD, OsString::from_vec(users.join(&b':'))),
        }
    }
}
