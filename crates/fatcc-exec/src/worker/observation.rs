//! Recording what the tools of a task do.

use std::path::PathBuf;

use fatcc_cache::{Habits, Incomplete, Record, Recording, bytes_of};
use fatcc_observe::{Event, Use};

use super::tools::Worker;
use crate::arg::Arg;
use crate::program::vouch_for_programs;

impl<'a> Worker<'a> {
    pub fn new_recording(&self) -> Option<Recording<'a>> {
        let cache = self.build.cache.as_ref()?;
        let mut recording = Recording::new(
            &cache.files,
            vec![self.build.scratch.path.clone(), cache.store.folder().to_owned()],
        );
        for arg in &self.command.args {
            if let Arg::Word(_) | Arg::Path(..) = arg {
                recording.note_argument(bytes_of(&arg.resolve(|file| self.path(file))));
            }
        }
        Some(recording)
    }

    /// For a run that is elsewhere or is not observed, and that touches only the files that its command declares.
    /// It may also look at the dates of `dated`.
    pub fn recording_of_declared(&self, dated: &[PathBuf]) -> Option<Recording<'a>> {
        let (command, mut recording) = (self.command, self.new_recording()?);
        let parts = self.build.cache.as_ref()?.parts_of(&command.program, &command.variables)?;
        let inputs = command.reads().map(|file| self.path(file));
        parts.into_iter().chain(inputs).for_each(|file| recording.note(Event::Path(Use::Read, &file)));
        dated.iter().for_each(|file| recording.note(Event::Path(Use::Stat, file)));
        command.writes().for_each(|file| recording.note(Event::Path(Use::Write, &self.path(file))));
        Some(recording)
    }

    /// Adds to a recording all that the tools of `work` do, if they can be observed. With `None`, they are not.
    pub fn observed<T>(
        &mut self,
        recording: &mut Option<Recording<'a>>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        std::mem::swap(&mut self.recording, recording);
        let result = work(self);
        std::mem::swap(&mut self.recording, recording);
        result
    }

    pub fn habits(&self) -> Habits {
        Habits { path_prefix: bytes_of(&self.command.variables.path_prefix).to_vec(), ..Habits::default() }
    }

    pub fn finish_recording(
        &self,
        recording: Option<Recording<'_>>,
        habits: &Habits,
    ) -> Result<Record, Incomplete> {
        let (Some(mut recording), Some(tool)) = (recording, self.tool()) else {
            return Err(Incomplete::UnknownVariables);
        };
        vouch_for_programs(&mut recording, self.build.options, tool);
        recording.finish(habits)
    }
}
