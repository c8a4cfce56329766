//! Standing in for the compiler that a wrapper starts, by means of `preload/intercept.rs`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

include!("../preload/intercept_protocol.rs");

/// The shared library, which must be put in a file. It is empty where none could be built.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/intercept.so"));
/// The name of that file ends in this.
pub const LIBRARY_SUFFIX: &str = "-fatcc-intercept.so";

pub const PRELOAD: &str = "LD_PRELOAD";

fn executable_variable() -> &'static OsStr {
    OsStr::from_bytes(EXECUTABLE_VARIABLE.to_bytes())
}

/// The variables under which a wrapper starts `executable` in place of any compiler. `users` is its own [`PRELOAD`].
pub fn variables(library: &Path, executable: &Path, users: Option<&OsStr>) -> [(OsString, OsString); 2] {
    let mut preloaded = OsString::from(library);
    preloaded.extend(users.into_iter().flat_map(|users| [":".as_ref(), users]));
    [(PRELOAD.into(), preloaded), (executable_variable().into(), executable.into())]
}

/// A command that a wrapper would have started.
pub struct Intercepted<'a> {
    /// A path, or a name on `PATH`.
    pub program: &'a Path,
    /// The name that it would have been given.
    pub name: &'a OsStr,
    pub args: &'a [OsString],
}

impl<'a> Intercepted<'a> {
    /// The arguments with which fatcc is started for it.
    pub fn words(&self) -> impl Iterator<Item = &OsStr> {
        let first = [OsStr::from_bytes(FLAG.to_bytes()), self.program.as_os_str(), self.name];
        first.into_iter().chain(self.args.iter().map(OsString::as_os_str))
    }

    /// From the arguments of this process, less its name.
    pub fn parse(args: &'a [OsString]) -> Option<Self> {
        let [flag, program, name, args @ ..] = args else { return None };
        (flag.as_bytes() == FLAG.to_bytes()).then(|| Self { program: Path::new(program), name, args })
    }
}

pub fn turn_off() {
    // SAFETY: the library, if it is loaded, defines that name as an `AtomicBool`.
    let has_left =
        unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"fatcc_has_left".as_ptr()).cast::<AtomicBool>().as_ref() };
    has_left.inspect(|has_left| has_left.store(true, Ordering::Relaxed));
}

/// Undoes [`variables`], so that no compiler sees them.
pub fn remove_from(variables: &mut BTreeMap<OsString, OsString>) {
    let Some(preloaded) =
        variables.remove(executable_variable()).and_then(|_| variables.remove(OsStr::new(PRELOAD)))
    else {
        return;
    };
    let all = preloaded.as_bytes().split(|byte| b": ".contains(byte));
    let users: Vec<&[u8]> = all.filter(|library| !library.ends_with(LIBRARY_SUFFIX.as_bytes())).collect();
    variables.extend((!users.is_empty()).then(|| (PRELOAD.into(), OsString::from_vec(users.join(&b':')))));
}
