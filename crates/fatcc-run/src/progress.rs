//! One line on a terminal that says what is running.

use std::time::{Duration, Instant};

use crate::graph::Graph;
use crate::lock;
use crate::messages::print_stderr;
use crate::shared::Build;

/// How often the line is drawn. A build that is quicker than this shows none.
pub(crate) const REDRAW: Duration = Duration::from_millis(150);

pub(crate) struct Progress<'a> {
    build: &'a Build<'a>,
    started: Instant,
    drawn: bool,
}

impl<'a> Progress<'a> {
    pub(crate) fn new(build: &'a Build<'a>) -> Self {
        Self { build, started: Instant::now(), drawn: false }
    }

    pub(crate) fn draw(&mut self, graph: &Graph) {
        let (plan, elapsed) = (self.build.plan, self.started.elapsed());
        if !self.build.settings.progress || elapsed < REDRAW {
            return;
        }
        let describe = |(&index, activity): (&usize, &&str)| {
            let job = &plan.jobs[index];
            let source =
                job.unit.and_then(|unit| plan.units[unit].file_name()).map(|name| name.display().to_string());
            [source, job.side.map(|side| side.to_string()), Some((*activity).to_owned())]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" ")
        };
        let running: Vec<String> = lock(&self.build.activities).iter().map(describe).collect();
        let running = if running.is_empty() { "waiting".to_owned() } else { running.join(", ") };
        let line =
            format!("[{}/{}] {:.1}s {running}", graph.successes(), plan.jobs.len(), elapsed.as_secs_f32());
        let width = rustix::termios::tcgetwinsize(std::io::stderr())
            .ok()
            .map(|size| usize::from(size.ws_col))
            .filter(|&width| width > 0);
        let line: String =
            line.chars().filter(|letter| !letter.is_control()).take(width.unwrap_or(80) - 1).collect();
        print_stderr(format!("\r{line}\x1b[K").as_bytes());
        self.drawn = true;
    }

    pub(crate) fn clear(&mut self) {
        if std::mem::take(&mut self.drawn) {
            print_stderr(b"\r\x1b[K");
        }
    }
}
