//! Fetching an action's results, and believing none that does not match its digest.

use std::collections::{BTreeSet, HashMap};

use bazel_remote_apis::google::bytestream::ReadRequest;
use tonic::{Code, Status};

use super::action::{RemoteAction, RemoteOutcome};
use super::api;
use super::capabilities::{Capabilities, Transfer, batch_size};
use super::rpc::{Rpc, SHA256, batch_problem, check, problem};
use crate::digest::FileDigest;
use crate::error::{Attempt, Problem, retrying};
use crate::net::LARGEST_DOWNLOAD;

/// Blobs by digest. One that the farm no longer has is absent.
type Fetched = HashMap<FileDigest, Vec<u8>>;

/// Returns `None` if the farm has lost a part of the result.
pub(super) async fn outcome(
    rpc: &Rpc,
    capabilities: &Capabilities,
    action: &RemoteAction,
    result: api::ActionResult,
) -> Attempt<Option<RemoteOutcome>> {
    let mut blobs = Fetched::from([(FileDigest::of_bytes(&[]), Vec::new())]);
    let stdout = identify(result.stdout_digest, result.stdout_raw, &mut blobs)?;
    let stderr = identify(result.stderr_digest, result.stderr_raw, &mut blobs)?;
    let mut made = HashMap::new();
    for file in result.output_files {
        if file.digest.is_some() && action.outputs.contains(&file.path) {
            made.insert(file.path, identify(file.digest, file.contents, &mut blobs)?);
        }
    }
    if let (0, Some(path)) = (result.exit_code, action.outputs.iter().find(|path| !made.contains_key(*path)))
    {
        return Err(Problem::new(format!("an action succeeded, but the farm returned no file '{path}'")));
    }

    let wanted: BTreeSet<_> =
        made.values().copied().chain([stdout, stderr]).filter(|digest| !blobs.contains_key(digest)).collect();
    let transfer = async |transfer| retrying(|| rpc.meter.watch(fetch(rpc, &transfer))).await;
    blobs.extend(capabilities.transfer(&wanted, transfer).await?);

    let assemble = || {
        let outputs = action.outputs.iter().filter_map(|path| Some((path, made.get(path)?)));
        let outputs = outputs.map(|(path, digest)| Some((path.clone(), blobs.get(digest)?.clone())));
        Some(RemoteOutcome {
            exit_code: result.exit_code,
            stdout: blobs.get(&stdout)?.clone(),
            stderr: blobs.get(&stderr)?.clone(),
            outputs: outputs.collect::<Option<_>>()?,
        })
    };
    Ok(assemble())
}

/// The digest of a part of a result, which may come as a digest, as bytes, or as both.
fn identify(digest: Option<api::Digest>, inline: Vec<u8>, blobs: &mut Fetched) -> Attempt<FileDigest> {
    let digest = match digest.filter(|digest| *digest != api::Digest::default()) {
        None => FileDigest::of_bytes(&inline),
        Some(digest) => FileDigest::from_wire(&digest)
            .filter(|digest| digest.size <= LARGEST_DOWNLOAD)
            .ok_or_else(|| Problem::new("a result has a malformed digest, or is over 1 GiB"))?,
    };
    if !inline.is_empty() {
        verify(&digest, &inline)?;
        blobs.insert(digest, inline);
    }
    Ok(digest)
}

fn verify(digest: &FileDigest, bytes: &[u8]) -> Attempt<()> {
    if FileDigest::of_bytes(bytes) == *digest {
        return Ok(());
    }
    Err(Problem::new(format!(
        "the farm sent bytes that do not match their digest, for {}",
        digest.resource()
    )))
}

async fn fetch(rpc: &Rpc, transfer: &Transfer) -> Attempt<Vec<(FileDigest, Vec<u8>)>> {
    let result = match transfer {
        Transfer::Batch(digests) => read_batch(rpc, digests).await,
        Transfer::Stream(digest) => read_stream(rpc, *digest).await.map(|blob| vec![blob]),
    };
    let blobs = match (result, transfer) {
        (Ok(blobs), _) => blobs,
        (Err(status), _) if status.code() == Code::NotFound => Vec::new(),
        (Err(status), Transfer::Batch(digests)) => {
            return Err(batch_problem("BatchReadBlobs", &status, batch_size(digests)));
        }
        (Err(status), Transfer::Stream(_)) => return Err(problem("ByteStream.Read", &status)),
    };
    blobs.iter().try_for_each(|(digest, bytes)| verify(digest, bytes))?;
    Ok(blobs)
}

async fn read_batch(rpc: &Rpc, digests: &[FileDigest]) -> Result<Vec<(FileDigest, Vec<u8>)>, Status> {
    let message = api::BatchReadBlobsRequest {
        instance_name: rpc.instance.clone(),
        digests: digests.iter().map(|digest| digest.to_wire()).collect(),
        digest_function: SHA256,
        ..Default::default()
    };
    let mut blobs = Vec::new();
    for item in rpc.storage().batch_read_blobs(rpc.request(message)).await?.into_inner().responses {
        check(item.status)?;
        blobs.extend(item.digest.as_ref().and_then(FileDigest::from_wire).map(|digest| (digest, item.data)));
    }
    Ok(blobs)
}

async fn read_stream(rpc: &Rpc, digest: FileDigest) -> Result<(FileDigest, Vec<u8>), Status> {
    let message = ReadRequest { resource_name: rpc.resource(&digest.resource()), ..Default::default() };
    let mut chunks = rpc.byte_stream().read(rpc.request(message)).await?.into_inner();
    let mut bytes = Vec::new();
    // One byte too many is enough to fail the check.
    while bytes.len() as u64 <= digest.size
        && let Some(chunk) = chunks.message().await?
    {
        bytes.extend_from_slice(&chunk.data);
    }
    Ok((digest, bytes))
}
