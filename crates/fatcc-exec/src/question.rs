//! What a tool says of itself or of a command. An answer is remembered for as long as its footprint holds.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::{env, io};

use fatcc_cache::{
    Dates, Digest, Files, Footprint, Habits, Key, Manner, Recording, Roots, Validity, bytes_of,
};
use fatcc_observe::{Event, Lookups, Use, observe};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::options::RunOptions;
use crate::process::Launch;
use crate::program::{identify, vouch_for_programs};
use crate::role::Role;
use crate::tool::Tool;

#[derive(Serialize, Deserialize)]
pub struct Answer<T> {
    pub value: T,
    /// `None` if that is not known, and the value holds only for now.
    pub footprint: Option<Footprint>,
}

/// Asks tools, unless it knows what they would say.
pub struct Asker<'a> {
    files: Files<'a>,
    options: &'a RunOptions,
}

impl<'a> Asker<'a> {
    /// Without a store, or without observation, every question is asked.
    pub fn new(options: &'a RunOptions) -> Self {
        Self { files: options.files(Roots::default()), options }
    }

    pub fn text(&self, program: &Path, args: &[OsString]) -> io::Result<String> {
        let launch = Launch::new(program, args.to_vec());
        let key = Key::new("text").fields("arg", args.iter().map(bytes_of));
        let answer = self.ask(key, &launch, &[], |output| match output? {
            Output { status, .. } if status.code().is_none_or(|code| code > 128) => {
                Err(io::Error::other(format!("it ended with {status}")))
            }
            Output { stdout, stderr, .. } => {
                Ok(String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned())
            }
        });
        answer.map(|answer| answer.value)
    }

    /// `key` has the arguments that matter. What `read` makes of the output may not depend on the `ignored` files.
    pub fn ask<T: Serialize + DeserializeOwned, E>(
        &self,
        key: Key,
        launch: &Launch,
        ignored: &[PathBuf],
        read: impl FnOnce(io::Result<Output>) -> Result<T, E>,
    ) -> Result<Answer<T>, E> {
        let environment = &self.options.environment;
        let tool = self
            .files
            .store
            .filter(|_| self.options.may_observe)
            .and_then(|_| identify(self.options, &launch.program));
        let Some(tool) = tool else {
            return read(self.process(launch).output()).map(|value| Answer { value, footprint: None });
        };
        let key = key
            .field("program", bytes_of(&launch.program))
            .fields("name", launch.name.iter().map(bytes_of))
            .fields("variable", environment.for_key(tool.variables(), &launch.variables, &Roots::default()))
            .field("folder", bytes_of(&env::current_dir().unwrap_or_default()))
            .fields("place", ["PATH", "PWD"].map(|name| bytes_of(environment.get(name).unwrap_or_default())));
        self.remembered(key.finish(), || {
            let (output, footprint) = match self.observe(tool, launch, ignored) {
                Some((output, footprint)) => (Ok(output), footprint),
                None => (self.process(launch).output(), None),
            };
            read(output).map(|value| Answer { value, footprint })
        })
    }

    /// A value that follows from the files that `compute` lists with it.
    pub(crate) fn derive<T: Serialize + DeserializeOwned, E>(
        &self,
        key: Digest,
        compute: impl FnOnce() -> Result<(T, Vec<PathBuf>), E>,
    ) -> Result<T, E> {
        let answer = self.remembered(key, || {
            let (value, files) = compute()?;
            let mut recording = Recording::new(&self.files, Vec::new());
            files.iter().for_each(|file| recording.note(Event::Path(Use::Read, file)));
            Ok(Answer {
                value,
                footprint: recording.finish(&Habits::default()).ok().map(|record| record.footprint),
            })
        });
        answer.map(|answer| answer.value)
    }

    fn remembered<T: Serialize + DeserializeOwned, E>(
        &self,
        key: Digest,
        compute: impl FnOnce() -> Result<Answer<T>, E>,
    ) -> Result<Answer<T>, E> {
        let Some(store) = self.files.store else { return compute() };
        if let Some(mut known) = store.load::<Answer<T>>(key)
            && let Some(Ok(validity)) =
                known.footprint.as_mut().map(|footprint| footprint.validate(&self.files))
        {
            if validity == Validity::Restamped {
                store.save(key, &known);
            }
            return Ok(known);
        }
        compute().inspect(|answer| _ = answer.footprint.is_some().then(|| store.save(key, answer)))
    }

    fn process(&self, launch: &Launch) -> Command {
        let mut command = launch.process(&self.options.environment);
        command.envs([Role::Bystander.variable()]).env_remove("MAKEFLAGS");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `None` if the question must be asked again, without observation.
    fn observe(
        &self,
        tool: Tool,
        launch: &Launch,
        ignored: &[PathBuf],
    ) -> Option<(Output, Option<Footprint>)> {
        fatcc_observe::refusal().is_none().then_some(())?;
        let (mut recording, mut has_stranger) = (Recording::new(&self.files, Vec::new()), false);
        let mut on_event = |event: Event<'_>| {
            // A wrapper could start a server, which must not be left behind under the filter.
            if let Event::Path(Use::Run, program) = event {
                has_stranger |=
                    program.is_file() && !tool.excuses(program) && identify(self.options, program).is_none();
            }
            recording.note(event);
            !has_stranger
        };
        let output =
            observe(self.process(launch), Lookups::Few, &mut on_event, Child::wait_with_output).ok()?.ok()?;
        if has_stranger {
            return None;
        }

        launch.args.iter().for_each(|word| recording.note_argument(bytes_of(word)));
        vouch_for_programs(&mut recording, self.options, tool);
        let temporary = self.options.environment.temporary_folder();
        let ignored = ignored.iter().cloned().chain(temporary.ancestors().map(Path::to_owned)).collect();
        let record = recording.finish(&Habits { dates: Dates::Ignored, ignored, ..Habits::default() }).ok();
        // A failure can depend on anything.
        let record = record.filter(|record| {
            output.status.success() && record.effects.iter().all(|effect| effect.manner == Manner::Remove)
        });
        Some((output, record.map(|record| record.footprint)))
    }
}
