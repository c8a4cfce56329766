//! Running self-contained steps on a build farm. Whatever does not succeed there is done here.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use fatcc_cache::{Key, Store, bytes_of};
use fatcc_plan::{Command, File};
use fatcc_remote::{Action, FileDigest, Input, Outcome, PortableTool};

use crate::lock;
use crate::memo::{memoized, with_environment};
use crate::process::Said;
use crate::server::Server;
use crate::worker::Worker;

/// A tool with its libraries, and the digest of each file.
type Shipped = (PortableTool, Vec<FileDigest>);

pub(crate) struct Farm<'a> {
    pub server: Server<'a, fatcc_remote::Farm>,
    store: Option<&'a Store>,
    tools: Mutex<HashMap<PathBuf, Option<Arc<Shipped>>>>,
}

impl<'a> Farm<'a> {
    pub(crate) fn new(url: &'a str, store: Option<&'a Store>) -> Self {
        Self {
            server: Server::new("FATCC_REMOTE_EXEC", url, store, fatcc_remote::Farm::open),
            store,
            tools: Mutex::default(),
        }
    }

    fn shipped(&self, program: &Path) -> Option<Arc<Shipped>> {
        let pack = || {
            let tool = PortableTool::of(program).map_err(|error| error.to_string())?;
            let digests = tool
                .files
                .iter()
                .map(|(_, path)| FileDigest::of_file(path))
                .collect::<Result<_, _>>()
                .map_err(|error| error.to_string())?;
            let watched =
                tool.files.iter().map(|(_, path)| path.clone()).chain([program.to_owned()]).collect();
            Ok(((tool, digests), watched))
        };
        let key = with_environment(Key::new("portable tool 1")).field("program", bytes_of(program)).finish();
        let load = || {
            memoized(self.store, key, pack).map(Arc::new).map_err(|problem| self.server.give_up(problem)).ok()
        };
        lock(&self.tools).entry(program.to_owned()).or_insert_with(load).clone()
    }

    /// Runs a program in a folder that holds only `inputs`, each a name and the file to send. `None` unless it succeeds.
    pub(crate) fn execute(
        &self,
        worker: &mut Worker<'_>,
        activity: &'static str,
        (program, args): (&Path, Vec<String>),
        (inputs, outputs): (Vec<(String, PathBuf)>, Vec<String>),
    ) -> Option<Outcome> {
        if !self.server.is_up() {
            return None;
        }
        worker.stand_up();
        let started = Instant::now();
        let shipped = self.shipped(program)?;
        let (tool, digests) = &*shipped;
        let tool_files = tool.files.iter().zip(digests).map(|((path, source), digest)| {
            Some(Input { path: path.clone(), source: source.clone(), digest: *digest, executable: true })
        });
        let files = inputs.into_iter().map(|(path, source)| {
            Some(Input { path, digest: FileDigest::of_file(&source).ok()?, source, executable: false })
        });
        let action = Action {
            arguments: [tool.launch.clone(), args].concat(),
            environment: Vec::new(),
            inputs: tool_files.chain(files).collect::<Option<_>>()?,
            outputs,
        };
        let outcome = self.server.call(|farm| farm.execute(&action))?;
        worker.span(activity, None, started, Instant::now());
        // A failure is run again here, so that it reads as a local one and a worker's fault is not ours.
        let counted = if outcome.exit_code == 0 { activity } else { "failed and run here" };
        if let Some(cache) = &worker.build.cache {
            cache.count("build farm", counted);
        }
        Some(outcome).filter(|outcome| outcome.exit_code == 0)
    }

    /// Runs a self-contained command, and puts its outputs where a local run would.
    pub(crate) fn run_tool(&self, worker: &mut Worker<'_>, command: &Command) -> Option<Said> {
        let name =
            |file: &File| worker.path(file).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let args = command
            .args
            .iter()
            .map(|arg| arg.resolve(|file| name(file).into()).into_string().ok())
            .collect::<Option<_>>()?;
        let files = (
            command.inputs().map(|file| (name(file), worker.path(file))).collect(),
            command.outputs().map(name).collect(),
        );
        let outcome = self.execute(worker, "remote ptxas", (&command.program, args), files)?;
        for file in command.outputs() {
            let path = worker.path(file);
            let (_, bytes) = outcome.outputs.iter().find(|(name, _)| path.ends_with(name))?;
            fs::write(path, bytes).ok()?;
        }
        Some(Said { stdout: outcome.stdout, stderr: outcome.stderr })
    }
}
