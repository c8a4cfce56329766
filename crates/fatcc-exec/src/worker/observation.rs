//! Recording what the tools of a task do.

use fatcc_cache::{Habits, Incomplete, Record, Recording, bytes_of};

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
