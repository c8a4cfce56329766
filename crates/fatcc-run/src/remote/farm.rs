//! Running a tool on a build farm.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use fatcc_cache::{Key, Store, bytes_of};
use fatcc_remote::{Action, FileDigest, Input, Outcome, PortableTool};

use super::server::Server;
use crate::memo::{Answer, memoized, with_environment};
use crate::sync::lock;

/// A run of a program in a folder that holds only its inputs.
pub(crate) struct FarmJob<'a> {
    pub program: &'a Path,
    pub args: Vec<String>,
    /// The name of each there, and the file to send.
    pub inputs: Vec<(String, PathBuf)>,
    pub outputs: Vec<String>,
}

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
            Ok(Answer::while_unchanged((tool, digests), watched))
        };
        let key = with_environment(Key::new("portable tool 1")).field("program", bytes_of(program)).finish();
        let load = || {
            memoized(self.store, key, pack).map(Arc::new).map_err(|problem| self.server.give_up(problem)).ok()
        };
        lock(&self.tools).entry(program.to_owned()).or_insert_with(load).clone()
    }

    /// `None` if the farm could not run it, or its result became `unwanted`.
    pub(crate) fn execute(&self, job: FarmJob<'_>, unwanted: impl Fn() -> bool) -> Option<Outcome> {
        let shipped = self.shipped(job.program)?;
        let (tool, digests) = &*shipped;
        let mut inputs = Vec::new();
        for ((path, source), &digest) in tool.files.iter().zip(digests) {
            inputs.push(Input { path: path.clone(), source: source.clone(), digest, executable: true });
        }
        for (path, source) in job.inputs {
            inputs.push(Input {
                path,
                digest: FileDigest::of_file(&source).ok()?,
                source,
                executable: false,
            });
        }
        let arguments = [tool.launch.clone(), job.args].concat();
        let action = Action { arguments, environment: Vec::new(), inputs, outputs: job.outputs };
        self.server.call(unwanted, move |farm| farm.execute(&action))
    }
}
