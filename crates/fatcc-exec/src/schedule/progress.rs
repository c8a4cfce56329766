//! One line on a terminal that says what is running.

use std::time::{Duration, Instant};

use super::graph::Graph;
use crate::process::print_stderr;
use crate::sync::lock;
use crate::task::Task;
use crate::worker::SharedState;

/// How often the line is drawn. A build that is quicker than this shows none.
pub(super) const REDRAW: Duration = Duration::from_millis(150);

pub(super) struct Progress {
    started: Instant,
    drawn: bool,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self { started: Instant::now(), drawn: false }
    }

    pub(super) fn draw(&mut self, build: &SharedState<'_>, tasks: &[Task<'_>], graph: &Graph) {
        let elapsed = self.started.elapsed();
        if !build.options.progress || elapsed < REDRAW {
            return;
        }
        let mut running = Vec::new();
        for (&index, &activity) in lock(&build.activities).iter() {
            let label = &tasks[index].label;
            let source = label.unit.and_then(|unit| build.units[unit].file_name());
            let mut words = Vec::from_iter(source.map(|name| name.display().to_string()));
            words.extend(label.side.map(|side| side.to_string()));
            words.push(activity.to_owned());
            running.push(words.join(" "));
        }
        let running = if running.is_empty() { "waiting".to_owned() } else { running.join(", ") };
        let line = format!("[{}/{}] {:.1}s {running}", graph.successes(), tasks.len(), elapsed.as_secs_f32());
        let width = rustix::termios::tcgetwinsize(std::io::stderr())
            .ok()
            .map(|size| usize::from(size.ws_col))
            .filter(|&width| width > 0);
        let line: String =
            line.chars().filter(|letter| !letter.is_control()).take(width.unwrap_or(80) - 1).collect();
        print_stderr(format!("\r{line}\x1b[K").as_bytes());
        self.drawn = true;
    }

    pub(super) fn clear(&mut self) {
        if std::mem::take(&mut self.drawn) {
            print_stderr(b"\r\x1b[K");
        }
    }
}
