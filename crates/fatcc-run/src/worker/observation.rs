//! Recording what the tools of a task do.

use std::path::PathBuf;

use fatcc_cache::{Dates, Habits, Incomplete, Record, Recording, bytes_of};
use fatcc_observe::{Event, Use};
use fatcc_plan::Arg;

use super::tools::Worker;
use crate::program::{variables, vouch_for_programs};
use crate::reuse::Cache;

impl<'a> Worker<'a> {
    /// An empty one for this task.
    pub(crate) fn new_recording(&self) -> Option<Recording<'a>> {
        let cache = self.build.cache.as_ref()?;
        let mut recording = Recording::new(
            &cache.files,
            vec![self.build.scratch.path.clone(), cache.store.folder().to_owned()],
        );
        for arg in &self.command.args {
            if let Arg::Word(word) = arg {
                recording.note_argument(bytes_of(word));
            }
        }
        Some(recording)
    }

    /// Adds to a recording all that the tools of `work` do, if they can be observed. With `None`, they are not.
    pub(crate) fn observed<T>(
        &mut self,
        recording: &mut Option<Recording<'a>>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        std::mem::swap(&mut self.recording, recording);
        let result = work(self);
        std::mem::swap(&mut self.recording, recording);
        result
    }

    /// Those of a tool that has no preprocessor.
    pub(crate) fn habits(&self) -> Habits {
        Habits {
            path_prefix: variables::path_prefix(&self.command.variables).into_encoded_bytes(),
            ..Habits::default()
        }
    }

    pub(crate) fn preprocessors_habits(&self, dates: Dates) -> Habits {
        let reads_clock = std::env::var_os("SOURCE_DATE_EPOCH").is_none();
        Habits { preprocesses: true, reads_clock, dates, ..self.habits() }
    }

    /// Whether a compile that reads these files may be cached, as a farm would do in any case.
    pub(crate) fn may_be_reused(&self, files: &[PathBuf]) -> bool {
        let mut recording = self.new_recording();
        if let Some(recording) = &mut recording {
            files.iter().for_each(|file| recording.note(Event::Path(Use::Read, file)));
        }
        self.finish_recording(recording, &self.preprocessors_habits(Dates::Ignored)).is_ok()
    }

    pub(crate) fn finish_recording(
        &self,
        recording: Option<Recording<'_>>,
        habits: &Habits,
    ) -> Result<Record, Incomplete> {
        let (Some(mut recording), Some(tool), Some(Cache { files, .. })) =
            (recording, self.tool(), &self.build.cache)
        else {
            return Err(Incomplete::UnknownVariables);
        };
        vouch_for_programs(&mut recording, files, tool, |_| false);
        recording.finish(habits)
    }
}
