//! `fatcc run`. The build runs as a wrapper does, so its files name the real compilers and it needs no change.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, io, thread};

use fatcc_exec::{NO_LIBRARY, Outcome, Overrides, Severity, interception, locate, signals_that_interrupt};
use fatcc_journal::{BuildId, Journal, Summary, one_line};
use fatcc_observe::intercept::Intercepted;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

use crate::report::{Result, exit_as};
use crate::settings::Settings;

#[derive(clap::Args)]
pub(super) struct RunArgs {
    /// The build, such as make -j8, cmake --build build, pip install . or cargo build
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

pub(super) fn run(RunArgs { command: words }: &RunArgs, mut settings: Settings) -> Result<ExitCode> {
    // The first compile warns of a cache that cannot be used.
    let _ = settings.open_folders();
    let (options, name, build) = (&settings.run, &words[0], BuildId::led_by_this_process());
    locate(name.as_ref(), &Overrides::default(), &options.environment).ok_or_else(|| {
        format!("cannot find the program '{}'; put it on PATH, or give its path", name.display())
    })?;
    interception(options).ok_or_else(|| {
        format!("{NO_LIBRARY}; set FATCC_RUNTIME_DIR to one without a space, ':' or noexec")
    })?;

    let mut command = Command::new(env::current_exe()?);
    command.args(Intercepted { program: Path::new(name), name, args: &words[1..] }.words());
    command.env(BuildId::VARIABLE, build.name());
    // The compiles start in other folders, which may be outside the project.
    command.envs(
        settings.cache_folder.iter().flat_map(std::path::absolute).map(|folder| ("FATCC_CACHE_DIR", folder)),
    );
    options.jobserver.as_ref().inspect(|jobserver| jobserver.configure(&mut command));
    let status =
        wait_for(&mut command).map_err(|error| format!("cannot run '{}': {error}", name.display()))?;

    if let Some(store) = &options.store {
        let summary = Summary::of(&Journal::within(store.folder()).commands_of(&build));
        let line = match summary.compiles.total() {
            0 => "no compile was seen".to_owned(),
            _ => one_line(&summary),
        };
        Severity::Note.of(line).print(options.color);
    }
    exit_as(
        status
            .signal()
            .map_or_else(|| Outcome::Failure(status.code().unwrap_or(1) as u8), Outcome::Interrupted),
    )
}

/// It is for the build to decide what a signal does. The terminal has sent it Ctrl-C already.
fn wait_for(command: &mut Command) -> io::Result<ExitStatus> {
    let mut signals = Signals::new(signals_that_interrupt())?;
    let (mut child, listener) = (command.spawn()?, signals.handle());
    let (id, is_on_terminal) = (Pid::from_child(&child), rustix::termios::isatty(io::stdin()));
    thread::scope(|scope| {
        scope.spawn(move || {
            let others = signals.forever().filter(|&signal| signal != SIGINT || !is_on_terminal);
            others.filter_map(Signal::from_named_raw).for_each(|signal| _ = kill_process(id, signal));
        });
        let status = child.wait();
        listener.close();
        status
    })
}
