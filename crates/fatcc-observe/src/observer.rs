//! Running a command under the filter.

use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, mpsc};
use std::{fs, io, thread};

use crate::event::Event;
use crate::filter;
use crate::listener::{Listener, read_string};
use crate::lookups::{LookupLog, Lookups};

/// Before this release, a call that has been reported cannot go on.
const OLDEST_LINUX: [u32; 2] = [5, 5];

/// Why commands cannot be observed here, if they cannot.
pub fn refusal() -> Option<&'static str> {
    static REFUSAL: LazyLock<Option<String>> = LazyLock::new(|| probe().err());
    REFUSAL.as_deref()
}

fn probe() -> Result<(), String> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let numbers = release.split(|letter: char| !letter.is_ascii_digit()).take(2).flat_map(str::parse::<u32>);
    if numbers.lt(OLDEST_LINUX) {
        return Err(format!("Linux {release} is older than 5.5"));
    }
    read_string(std::process::id(), c"".as_ptr() as u64, &mut Vec::new())
        .map_err(|error| format!("process_vm_readv: {error}"))?;
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if scope.trim() == "3" || (scope.trim() == "2" && !rustix::process::geteuid().is_root()) {
        return Err("kernel.yama.ptrace_scope forbids reading a child's memory".into());
    }
    // A filter cannot be taken off, so it is tried on a thread that then ends.
    let tried = thread::Builder::new().spawn(|| filter::install().map(drop));
    let result = tried.and_then(|thread| thread.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())));
    result.map_err(|error| format!("seccomp: {error}"))
}

/// Starts a command, and tells `on_event` what it does until `supervise` returns, which must wait for it.
///
/// A call for which `on_event` returns false fails with `EPERM`. If the kernel refuses the filter, the command
/// still runs, and the only event is [`Event::Unknown`].
pub fn observe<T>(
    mut command: Command,
    lookups: Lookups,
    on_event: &mut (dyn FnMut(Event<'_>) -> bool + Send),
    supervise: impl FnOnce(Child) -> T,
) -> io::Result<T> {
    let log = (lookups == Lookups::Many).then(|| LookupLog::attach(&mut command).ok()).flatten();
    let is_over = AtomicBool::new(false);
    let (send_listener, listener) = mpsc::channel::<io::Result<Listener>>();
    let (send_child, child) = mpsc::channel();
    let result = thread::scope(|scope| {
        let (is_over, log, on_event) = (&is_over, &log, &mut *on_event);
        let mut on_their_event = move |event: Event<'_>| match (event, log) {
            (Event::Path(_, path), Some(log)) if log.owns(path) => true,
            _ => on_event(event),
        };
        thread::Builder::new().spawn_scoped(scope, move || match listener.recv() {
            Ok(Ok(listener)) => listener.serve(is_over, &mut on_their_event),
            _ => _ = on_their_event(Event::Unknown),
        })?;
        // The child inherits the filter of the thread that starts it.
        let (_supervising, ended) = mpsc::channel::<()>();
        thread::Builder::new().spawn_scoped(scope, move || {
            let _ = send_listener.send(Listener::for_children_of_this_thread());
            let child = command.spawn();
            // It may hold the child's end of a stream open.
            drop(command);
            let _ = send_child.send(child);
            let _ = ended.recv();
            // Any call that the filter reports will wake the listener.
            is_over.store(true, Ordering::Release);
            let _ = fs::metadata("/");
        })?;
        child.recv().map_err(io::Error::other)?.map(supervise)
    });
    log.iter().flat_map(LookupLog::paths).for_each(|path| _ = on_event(Event::Missing(path)));
    result
}
