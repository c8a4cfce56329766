//! What a signal does during a build. Before and after one, it has its default effect.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, mpsc};
use std::time::Duration;
use std::{io, mem, ptr, thread};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGTSTP, SIGXFSZ};
use signal_hook::low_level::{emulate_default_handler, unregister};
use signal_hook::{SigId, flag, iterator};

use super::children::Children;
use crate::sync::lock;

/// How long an interrupted build has to end in good order. One that is blocked, as on a full pipe,
/// then dies and leaves the rest to the janitor.
const GRACE: Duration = Duration::from_secs(2);

/// The handlers of this process, which cannot be taken out again.
struct Handlers {
    caught: Vec<i32>,
    builds: Mutex<usize>,
    no_build_runs: Arc<AtomicBool>,
}

static HANDLERS: LazyLock<Handlers> = LazyLock::new(|| {
    let no_build_runs = Arc::new(AtomicBool::new(true));
    let mut caught = Vec::new();
    for signal in [SIGHUP, SIGINT, SIGTERM, SIGTSTP] {
        match disposition(signal) {
            // So it is for the tools, which inherit that.
            libc::SIG_IGN => continue,
            libc::SIG_DFL => _ = flag::register_conditional_default(signal, Arc::clone(&no_build_runs)),
            _ => {}
        }
        caught.push(signal);
    }
    Handlers { caught, builds: Mutex::new(0), no_build_runs }
});

fn disposition(signal: i32) -> libc::sighandler_t {
    // SAFETY: zero is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction
    }
}

/// Those that end a build, but for any that it has been told to ignore.
pub fn signals_that_interrupt() -> impl Iterator<Item = i32> {
    [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| disposition(signal) != libc::SIG_IGN)
}

/// Makes a write past `ulimit -f` an error like any other, and lets children be waited for though SIGCHLD was ignored.
/// Both take a handler that does nothing, which no child inherits.
pub fn prepare_signals() {
    for (signal, troublesome) in [(SIGXFSZ, libc::SIG_DFL), (SIGCHLD, libc::SIG_IGN)] {
        if disposition(signal) == troublesome {
            let _ = flag::register(signal, Arc::default());
        }
    }
}

/// Catches signals until it is released.
pub(crate) struct Signals {
    interrupt: Arc<AtomicUsize>,
    recorders: Vec<SigId>,
    critical: Arc<Mutex<()>>,
    listener: iterator::Handle,
    _running: mpsc::Sender<()>,
}

impl Signals {
    pub(crate) fn catch(children: Arc<Children>) -> io::Result<Self> {
        let interrupt = Arc::new(AtomicUsize::new(0));
        let mut recorders = Vec::new();
        for &signal in HANDLERS.caught.iter().filter(|&&signal| signal != SIGTSTP) {
            recorders.push(flag::register_usize(signal, Arc::clone(&interrupt), signal as usize)?);
        }
        let mut arrivals = iterator::Signals::new(&HANDLERS.caught)?;
        let (listener, critical, (running, ended)) =
            (arrivals.handle(), Arc::new(Mutex::new(())), mpsc::channel::<()>());
        let section = Arc::clone(&critical);
        thread::Builder::new().spawn(move || {
            for signal in arrivals.forever() {
                match signal {
                    SIGTSTP => children.suspend_during(|| _ = emulate_default_handler(SIGTSTP)),
                    _ => {
                        children.stop_from(0);
                        if ended.recv_timeout(GRACE) == Err(mpsc::RecvTimeoutError::Timeout) {
                            let _between_sections = lock(&section);
                            let _ = emulate_default_handler(signal);
                        }
                    }
                }
            }
        })?;
        count_builds(1);
        Ok(Self { interrupt, recorders, critical, listener, _running: running })
    }

    /// The SIGHUP, SIGINT or SIGTERM that has arrived.
    pub(crate) fn interrupt(&self) -> Option<i32> {
        Some(self.interrupt.load(Ordering::SeqCst) as i32).filter(|&signal| signal != 0)
    }

    /// While this is held, an interrupt does not end the process.
    pub(crate) fn critical_section(&self) -> MutexGuard<'_, ()> {
        lock(&self.critical)
    }

    /// Returns the interrupt that has arrived. Any later one ends the process by itself.
    pub(crate) fn release(self) -> Option<i32> {
        count_builds(-1);
        self.listener.close();
        for &recorder in &self.recorders {
            unregister(recorder);
        }
        self.interrupt()
    }
}

fn count_builds(change: isize) {
    let mut builds = lock(&HANDLERS.builds);
    *builds = builds.saturating_add_signed(change);
    HANDLERS.no_build_runs.store(*builds == 0, Ordering::SeqCst);
}
