//! An action as blobs: a command, a Merkle tree of inputs, and the message that names both.
//!
//! The encoding is canonical, so equal actions have equal digests and meet in the farm's own cache.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bazel_remote_apis::google::protobuf::Duration;
use prost::Message;

use super::action::{RemoteAction, RemoteInput};
use super::api::command::EnvironmentVariable;
use super::api::{self};
use super::capabilities::Capabilities;
use super::operation::Limits;
use crate::digest::FileDigest;
use crate::error::{Attempt, Problem};

pub(super) enum Content<'a> {
    Message(Vec<u8>),
    File(&'a Path),
}

pub(super) type Blobs<'a> = BTreeMap<FileDigest, Content<'a>>;

pub(super) struct Encoded<'a> {
    pub(super) digest: FileDigest,
    /// All that the farm needs, but for the empty blob, which every farm has.
    pub(super) blobs: Blobs<'a>,
}

impl<'a> Encoded<'a> {
    pub(super) fn new(
        action: &'a RemoteAction,
        platform: &api::Platform,
        limits: &Limits,
        capabilities: &Capabilities,
    ) -> Attempt<Self> {
        let mut root = InputTree::default();
        action.inputs.iter().try_for_each(|input| root.insert(input))?;
        let platform = (!platform.properties.is_empty()).then(|| platform.clone());
        let command = command(action, platform.clone(), capabilities)?;
        let timeout = (limits.chosen_for_action)
            .map(|limit| Duration { seconds: limit.as_secs() as i64, nanos: limit.subsec_nanos() as i32 });

        let mut blobs = Blobs::new();
        let message = api::Action {
            command_digest: Some(add(&mut blobs, &command).to_wire()),
            input_root_digest: Some(root.encode(&mut blobs).to_wire()),
            platform,
            timeout,
            ..Default::default()
        };
        let digest = add(&mut blobs, &message);
        blobs.retain(|digest, _| digest.size > 0);
        Ok(Self { digest, blobs })
    }
}

#[allow(deprecated, reason = "farms before version 2.2 read only the old fields")]
fn command(
    action: &RemoteAction,
    platform: Option<api::Platform>,
    farm: &Capabilities,
) -> Attempt<api::Command> {
    if action.arguments.is_empty() {
        return Err(Problem::new("an action needs a program to run"));
    }
    action.outputs.iter().try_for_each(|path| check_path(path))?;
    let outputs = BTreeSet::from_iter(&action.outputs).into_iter().cloned().collect();
    let (output_paths, output_files) =
        if farm.has_output_paths { (outputs, vec![]) } else { (vec![], outputs) };
    let variables = BTreeMap::from_iter(action.environment.iter().cloned());
    Ok(api::Command {
        arguments: action.arguments.clone(),
        environment_variables: variables
            .into_iter()
            .map(|(name, value)| EnvironmentVariable { name, value })
            .collect(),
        output_paths,
        output_files,
        platform,
        ..Default::default()
    })
}

fn add(blobs: &mut Blobs, message: &impl Message) -> FileDigest {
    let bytes = message.encode_to_vec();
    let digest = FileDigest::of_bytes(&bytes);
    blobs.insert(digest, Content::Message(bytes));
    digest
}

fn check_path(path: &str) -> Attempt<()> {
    if path.split('/').any(|name| matches!(name, "" | "." | "..")) {
        return Err(Problem::new(format!("'{path}' must be a relative path with no '.' or '..' in it")));
    }
    Ok(())
}

#[derive(Default)]
struct InputTree<'a> {
    files: BTreeMap<&'a str, &'a RemoteInput>,
    folders: BTreeMap<&'a str, InputTree<'a>>,
}

impl<'a> InputTree<'a> {
    fn insert(&mut self, input: &'a RemoteInput) -> Attempt<()> {
        check_path(&input.path)?;
        let clash = || Err(Problem::new(format!("the input '{}' clashes with another", input.path)));
        let (mut folder, mut name) = (self, input.path.as_str());
        while let Some((first, rest)) = name.split_once('/') {
            if folder.files.contains_key(first) {
                return clash();
            }
            (folder, name) = (folder.folders.entry(first).or_default(), rest);
        }
        let earlier = folder.files.insert(name, input).unwrap_or(input);
        let differs = (earlier.digest, earlier.executable) != (input.digest, input.executable);
        if differs || folder.folders.contains_key(name) { clash() } else { Ok(()) }
    }

    fn encode(&self, blobs: &mut Blobs<'a>) -> FileDigest {
        let mut directory = api::Directory::default();
        for (&name, &input) in &self.files {
            blobs.insert(input.digest, Content::File(&input.source));
            directory.files.push(api::FileNode {
                name: name.into(),
                digest: Some(input.digest.to_wire()),
                is_executable: input.executable,
                node_properties: None,
            });
        }
        for (&name, folder) in &self.folders {
            let digest = Some(folder.encode(blobs).to_wire());
            directory.directories.push(api::DirectoryNode { name: name.into(), digest });
        }
        add(blobs, &directory)
    }
}
