//! Really running an action, in a temporary folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bazel_remote_apis::build::bazel::remote::execution::v2::{self as api, ActionResult, Digest};
use prost::Message;
use ring::digest::{SHA256, digest};

use super::state::State;

/// A file that is open for writing cannot be run, and a child that is being started holds every open file.
static STARTING: Mutex<()> = Mutex::new(());

fn blob(state: &State, digest: &Option<Digest>) -> Arc<Vec<u8>> {
    match digest.as_ref().expect("a digest") {
        Digest { size_bytes: 0, .. } => Arc::default(),
        Digest { hash, .. } => Arc::clone(&state.blobs[hash]),
    }
}

fn message<M: Message + Default>(state: &State, digest: &Option<Digest>) -> M {
    M::decode(&blob(state, digest)[..]).expect("a message")
}

pub(super) fn store(state: &mut State, bytes: Vec<u8>) -> Digest {
    let hash: String = digest(&SHA256, &bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let digest = Digest { hash: hash.clone(), size_bytes: bytes.len() as i64 };
    state.blobs.insert(hash, Arc::new(bytes));
    digest
}

fn list_inputs(
    state: &mut State,
    folder: &Path,
    digest: &Option<Digest>,
    files: &mut Vec<(PathBuf, Arc<Vec<u8>>)>,
) {
    let directory: api::Directory = message(state, digest);
    for file in directory.files {
        files.push((folder.join(file.name), blob(state, &file.digest)));
        state.uploaded.extend(file.digest.filter(|_| file.is_executable).map(|digest| (digest.hash, true)));
    }
    for inner in directory.directories {
        list_inputs(state, &folder.join(inner.name), &inner.digest, files);
    }
}

/// Returns the result, and how long the command took.
pub(super) fn run(state: &Mutex<State>, action: &Option<Digest>) -> (ActionResult, Duration) {
    let (root, state) =
        (tempfile::tempdir().expect("a temporary folder"), || state.lock().expect("no panic"));
    let action: api::Action = message(&state(), action);
    let (command, mut files): (api::Command, _) = (message(&state(), &action.command_digest), Vec::new());
    list_inputs(&mut state(), root.path(), &action.input_root_digest, &mut files);

    let one_at_a_time = STARTING.lock().expect("no panic");
    for (path, contents) in files {
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(&path, &*contents))
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o755)))
            .expect("a writable folder");
    }
    let started = Instant::now();
    let child = Command::new(root.path().join(&command.arguments[0]))
        .args(&command.arguments[1..])
        .current_dir(root.path())
        .env_clear()
        .envs(command.environment_variables.iter().map(|variable| (&variable.name, &variable.value)))
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn();
    drop(one_at_a_time);
    let output = child.and_then(|child| child.wait_with_output()).expect("the tool starts");
    let took = started.elapsed();

    let made = |path: &String| {
        let digest = Some(store(&mut state(), fs::read(root.path().join(path)).ok()?));
        Some(api::OutputFile { path: path.clone(), digest, ..Default::default() })
    };
    let result = ActionResult {
        exit_code: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap_or(0)),
        output_files: command.output_paths.iter().filter_map(made).collect(),
        stdout_raw: output.stdout,
        stderr_raw: output.stderr,
        ..Default::default()
    };
    (result, took)
}
