//! Running a tool on a build farm.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use fatcc_cache::{Digest, Key, Moment, Roots, Stamp, Store, bytes_of};
use fatcc_remote::{
    ActionStage, FileDigest, PortableTool, RemoteAction, RemoteInput, RemoteOutcome, ServerAddress, Tracker,
};

use super::server::Server;
use super::standing::Standing;
use super::submission::{Ending, Submission};
use crate::environment::Overrides;
use crate::options::RunOptions;
use crate::question::Asker;
use crate::sync::lock;
use crate::tool::Tool;

/// How long a command that was stopped waits for its cancellations to go out.
const GRACE: Duration = Duration::from_millis(200);
/// How long a tool that one process has uploaded is taken to be there by the others.
const UPLOAD_LIFETIME: Duration = Duration::from_secs(600);
/// A farm that has had an action for this long, and has not said that a worker has it, is worth a warning.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);

/// A run of a program in a folder that holds only its inputs.
#[derive(Default)]
pub struct FarmJob {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// The name of each there, and the file to send.
    pub inputs: Vec<(String, PathBuf)>,
    pub outputs: Vec<String>,
}

/// A tool with its libraries, and the digest of each file.
type Shipped = (PortableTool, Vec<FileDigest>);

pub struct Farm<'a> {
    pub server: Server<'a, fatcc_remote::FarmConnection>,
    store: Option<&'a Store>,
    options: &'a RunOptions,
    tools: Mutex<HashMap<PathBuf, Option<Arc<Shipped>>>>,
    /// The tasks of a source send the same files.
    digests: Mutex<HashMap<PathBuf, (Stamp, FileDigest)>>,
    endings: Mutex<Vec<Arc<Ending>>>,
}

impl<'a> Farm<'a> {
    pub(crate) fn new(address: &'a ServerAddress, options: &'a RunOptions) -> Self {
        let store = options.store.as_ref();
        Self {
            server: Server::new("FATCC_REMOTE_EXEC", address, options, fatcc_remote::FarmConnection::open),
            store,
            options,
            tools: Mutex::default(),
            digests: Mutex::default(),
            endings: Mutex::default(),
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
        let key = Key::new("portable tool").field("program", bytes_of(program));
        let key = key
            .fields(
                "variable",
                self.options.environment.for_key(
                    Tool::ANY.variables(),
                    &Overrides::default(),
                    &Roots::default(),
                ),
            )
            .finish();
        let load = || {
            // A large tool takes a second to hash, and the processes of a build all want it at once.
            let _one_at_a_time = self.lock_file(key).and_then(|path| locked(&path));
            Asker::new(self.options)
                .derive(key, pack)
                .map(Arc::new)
                .map_err(|problem| self.server.warn(problem))
                .ok()
        };
        lock(&self.tools).entry(program.to_owned()).or_insert_with(load).clone()
    }

    fn lock_file(&self, key: Digest) -> Option<PathBuf> {
        Some(self.options.runtime_folder.as_ref()?.join(format!("farm-{:.16}", key.to_string())))
    }

    fn digest(&self, path: &Path) -> Option<FileDigest> {
        let stamp = Stamp::of(path)?;
        if let Some(&(_, digest)) = lock(&self.digests).get(path).filter(|(known, _)| *known == stamp) {
            return Some(digest);
        }
        let digest = FileDigest::of_file(path).ok()?;
        lock(&self.digests).extend(stamp.trusted(path).map(|stamp| (path.to_owned(), (stamp, digest))));
        Some(digest)
    }

    /// A farm cannot be killed like a tool, so each action has a thread of its own, which may be left behind.
    pub(crate) fn submit(&self, job: FarmJob) -> Option<Submission> {
        let (client, shipped) = (self.server.client()?, self.shipped(&job.program)?);
        let (tool, digests) = &*shipped;
        let mut inputs = Vec::new();
        for ((path, source), &digest) in tool.files.iter().zip(digests) {
            inputs.push(RemoteInput { path: path.clone(), source: source.clone(), digest, executable: true });
        }
        let tool_files = inputs.len();
        for (path, source) in job.inputs {
            inputs.push(RemoteInput { path, digest: self.digest(&source)?, source, executable: false });
        }
        let arguments = [tool.launch.clone(), job.args].concat();
        let action = RemoteAction { arguments, environment: job.variables, inputs, outputs: job.outputs };
        let uploaded = self.lock_file(
            self.server.key("upload").fields("file", digests.iter().map(|file| file.sha256)).finish(),
        );

        let submission =
            Submission { sent: Moment::now(), tracker: Tracker::default(), ending: Arc::default() };
        let (tracker, ending) = (submission.tracker.clone(), Arc::clone(&submission.ending));
        let run = move || {
            if let Some(outcome) = client.cached(&action)? {
                return Ok(outcome);
            }
            upload_once(uploaded.as_deref(), || client.upload(&action.inputs[..tool_files]))?;
            client.execute(&action, &tracker)
        };
        thread::Builder::new().spawn(move || ending.set(run())).ok()?;
        lock(&self.endings).push(Arc::clone(&submission.ending));
        Some(submission)
    }

    /// The outcome of an action that has ended; `None` if the farm has failed.
    pub(crate) fn collect(&self, submission: &Submission) -> Option<RemoteOutcome> {
        self.server.check(submission.sent, submission.result()?)
    }

    fn standing(&self) -> Standing {
        self.store.and_then(|store| store.load(self.server.key("standing").finish())).unwrap_or_default()
    }

    fn set_standing(&self, standing: &Standing) {
        self.store.inspect(|store| store.save(self.server.key("standing").finish(), standing));
    }

    pub(crate) fn is_winning(&self) -> bool {
        self.standing().is_winning()
    }

    pub(crate) fn is_resting(&self) -> bool {
        !self.standing().rest_left().is_zero()
    }

    pub(crate) fn note_win(&self) {
        self.set_standing(&Standing::after_win());
    }

    /// This machine has finished the task first, and had spent `wasted` on sending it.
    pub(crate) fn note_loss(&self, submission: &Submission, wasted: Duration) {
        // It may have failed meanwhile, which the user should hear of.
        if !submission.tracker.is_cancelled() {
            self.collect(submission);
        }
        let (standing, waited) = (self.standing(), submission.sent.elapsed());
        if !standing.is_winning()
            && waited > LONGEST_SILENCE
            && submission.tracker.stage() != ActionStage::Executing
        {
            self.server.warn(format!("no worker had started an action after {} s", waited.as_secs()));
        }
        self.set_standing(&standing.after_loss(submission.sent, wasted));
    }

    /// Gives the cancellations of a command that was stopped a moment to reach the farm.
    pub(crate) fn wait_for_cancellations(&self) {
        let deadline = Instant::now() + GRACE;
        for ending in lock(&self.endings).iter() {
            ending.arrives_within(deadline.saturating_duration_since(Instant::now()));
        }
    }
}

/// Waits for the lock of a file, but not for a holder that has been suspended.
fn locked(path: &Path) -> Option<File> {
    let file = File::options().append(true).create(true).open(path).ok()?;
    let pause = Duration::from_millis(20);
    (0..6000).find(|_| file.try_lock().inspect_err(|_| thread::sleep(pause)).is_ok()).map(|_| file)
}

/// Keeps the processes of a build from all sending the same compiler at once. `mark` is written to once one has.
fn upload_once(
    mark: Option<&Path>,
    upload: impl FnOnce() -> fatcc_remote::RemoteResult<()>,
) -> fatcc_remote::RemoteResult<()> {
    let Some(mut mark) = mark.and_then(locked) else { return Ok(()) };
    let age = mark
        .metadata()
        .ok()
        .filter(|file| file.len() > 0)
        .and_then(|file| file.modified().ok()?.elapsed().ok());
    if age.is_none_or(|age| age > UPLOAD_LIFETIME) {
        upload()?;
        let _ = mark.write_all(b".");
    }
    Ok(())
}
