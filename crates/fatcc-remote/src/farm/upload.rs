//! Sending the blobs that a farm lacks, once each however many actions need them.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Cursor};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bazel_remote_apis::google::bytestream::WriteRequest;
use futures_util::stream::{self, Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt};
use tonic::Code;

use super::api::{self, batch_update_blobs_request};
use super::capabilities::{Capabilities, Transfer, batch_size};
use super::encode::{Blobs, Content};
use super::rpc::{Rpc, SHA256, batch_problem, check, problem, uuid};
use crate::digest::FileDigest;
use crate::error::{Attempt, Problem, retrying};

const DIGESTS_PER_QUERY: usize = 10_000;
const CHUNK: u64 = 256 << 10;

/// A farm may fall silent while it checks and stores a blob, but is expected to manage this much a second.
const STORED_PER_SECOND: u64 = 20 << 20;

/// What this process knows about each blob. Whoever holds a blob's lock is busy finding out, or sending it.
#[derive(Default)]
pub(super) struct Uploads(Mutex<HashMap<FileDigest, Arc<tokio::sync::Mutex<Knowledge>>>>);

#[derive(Default)]
enum Knowledge {
    #[default]
    Unknown,
    Missing,
    Present(Instant),
    Failed(Instant, Problem),
}

impl Uploads {
    pub(super) async fn ensure(
        &self,
        rpc: &Rpc,
        capabilities: &Capabilities,
        blobs: &Blobs<'_>,
    ) -> Attempt<()> {
        let start = Instant::now();
        let (mut claims, mut doubtful, mut missing) = (Vec::new(), Vec::new(), BTreeSet::new());
        // Everyone locks in the order of digests, so there is no deadlock.
        for &digest in blobs.keys() {
            let knowledge = self.entry(digest).lock_owned().await;
            match &*knowledge {
                Knowledge::Present(_) => continue,
                // Those who queued behind a failure share it, rather than each waiting for their own.
                Knowledge::Failed(when, problem) if *when > start => return Err(problem.clone()),
                Knowledge::Unknown | Knowledge::Failed(..) => doubtful.push(digest),
                Knowledge::Missing => _ = missing.insert(digest),
            }
            claims.push(knowledge);
        }
        let result = async {
            missing.extend(find_missing(rpc, &doubtful).await?);
            send(rpc, capabilities, blobs, missing).await
        };
        let result = result.await;
        for mut claim in claims {
            *claim = match &result {
                Ok(()) => Knowledge::Present(Instant::now()),
                Err(problem) => Knowledge::Failed(Instant::now(), problem.clone()),
            };
        }
        result
    }

    /// Drops what was learnt before `time`, when the farm turned out to lack blobs, among them the `named`.
    pub(super) async fn forget(&self, blobs: &Blobs<'_>, named: &[String], time: Instant) {
        for digest in blobs.keys() {
            let mut knowledge = self.entry(*digest).lock_owned().await;
            if matches!(*knowledge, Knowledge::Present(when) if when <= time) {
                // A named blob is sent unasked, because a proxy may go on claiming to have it.
                let is_named = named.contains(&digest.resource());
                *knowledge = if is_named { Knowledge::Missing } else { Knowledge::Unknown };
            }
        }
    }

    fn entry(&self, digest: FileDigest) -> Arc<tokio::sync::Mutex<Knowledge>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(digest).or_default().clone()
    }
}

async fn find_missing(rpc: &Rpc, digests: &[FileDigest]) -> Attempt<Vec<FileDigest>> {
    let mut missing = Vec::new();
    for asked in digests.chunks(DIGESTS_PER_QUERY) {
        let message = api::FindMissingBlobsRequest {
            instance_name: rpc.instance.clone(),
            blob_digests: asked.iter().map(|digest| digest.to_wire()).collect(),
            digest_function: SHA256,
        };
        let find = async |request| rpc.storage().find_missing_blobs(request).await;
        let reply = rpc.call("FindMissingBlobs", message, find).await?;
        let lacked: BTreeSet<_> =
            reply.missing_blob_digests.iter().filter_map(FileDigest::from_wire).collect();
        missing.extend(asked.iter().filter(|digest| lacked.contains(digest)));
    }
    Ok(missing)
}

async fn send(
    rpc: &Rpc,
    farm: &Capabilities,
    blobs: &Blobs<'_>,
    missing: BTreeSet<FileDigest>,
) -> Attempt<()> {
    let size = missing.iter().map(|digest| digest.size).max().unwrap_or(0);
    if let Some(limit) = farm.largest_blob.filter(|&limit| size > limit) {
        return Err(Problem::new(format!("an input has {size} bytes, and the farm takes at most {limit}")));
    }
    let transfer = async |transfer| {
        match transfer {
            Transfer::Batch(digests) => retrying(|| send_batch(rpc, blobs, &digests)).await?,
            Transfer::Stream(digest) => retrying(|| send_stream(rpc, &blobs[&digest], digest)).await?,
        }
        Ok(Vec::<()>::new())
    };
    farm.transfer(&missing, transfer).await.map(drop)
}

async fn send_batch(rpc: &Rpc, blobs: &Blobs<'_>, digests: &[FileDigest]) -> Attempt<()> {
    let mut message = api::BatchUpdateBlobsRequest {
        instance_name: rpc.instance.clone(),
        digest_function: SHA256,
        requests: Vec::new(),
    };
    for digest in digests {
        let data = BlobReader::open(&blobs[digest], digest).await?.read(digest.size).await?;
        let digest = Some(digest.to_wire());
        message.requests.push(batch_update_blobs_request::Request { digest, data, ..Default::default() });
    }
    let update = async {
        const METHOD: &str = "BatchUpdateBlobs";
        let reply = rpc.storage().batch_update_blobs(rpc.request(message)).await;
        let items = reply
            .map_err(|status| batch_problem(METHOD, &status, batch_size(digests)))?
            .into_inner()
            .responses;
        items.into_iter().try_for_each(|item| check(item.status)).map_err(|status| problem(METHOD, &status))
    };
    rpc.meter.watch(update).await
}

async fn send_stream(rpc: &Rpc, content: &Content<'_>, digest: FileDigest) -> Attempt<()> {
    let resource = rpc.resource(&format!("uploads/{}/{}", uuid()?, digest.resource()));
    let unreadable = Arc::new(OnceLock::new());
    let chunks = chunks(BlobReader::open(content, &digest).await?, resource, digest.size, unreadable.clone());
    let write = async {
        match rpc.byte_stream().write(rpc.request(chunks)).await {
            // The farm answers early, with the whole size, if someone else has finished the same upload.
            Ok(reply) if reply.get_ref().committed_size == digest.size as i64 => Ok(()),
            Ok(_) => Err(Problem::new("the farm stored only part of an upload").transient(true)),
            Err(status) if status.code() == Code::AlreadyExists => Ok(()),
            Err(status) => Err(problem("ByteStream.Write", &status)),
        }
    };
    let timeout = rpc.meter.timeout() + Duration::from_secs(digest.size / STORED_PER_SECOND);
    let result = rpc.meter.watch_for(timeout, write).await;
    result.map_err(|problem| unreadable.get().cloned().unwrap_or(problem))
}

/// The requests of one upload. Their stream cannot carry a failure, so that is left in `unreadable`.
fn chunks(
    source: BlobReader,
    resource: String,
    size: u64,
    unreadable: Arc<OnceLock<Problem>>,
) -> impl Stream<Item = WriteRequest> {
    let requests =
        stream::try_unfold((source, resource, 0), move |(mut source, resource_name, offset)| async move {
            if offset == size {
                return Ok(None);
            }
            let end = size.min(offset + CHUNK);
            let data = source.read(end - offset).await?;
            let request =
                WriteRequest { resource_name, write_offset: offset as i64, finish_write: end == size, data };
            // Only the first request needs the name.
            Ok(Some((request, (source, String::new(), end))))
        });
    requests.filter_map(move |request| {
        std::future::ready(request.map_err(|problem| unreadable.set(problem)).ok())
    })
}

struct BlobReader {
    reader: Box<dyn AsyncRead + Send + Unpin>,
    name: String,
}

impl BlobReader {
    async fn open(content: &Content<'_>, digest: &FileDigest) -> Attempt<Self> {
        match content {
            Content::Message(bytes) => {
                Ok(Self { reader: Box::new(Cursor::new(bytes.clone())), name: digest.resource() })
            }
            Content::File(path) => Self::open_file(path, digest.size)
                .await
                .map_err(|error| Problem::caused(format!("cannot read {}", path.display()), &error)),
        }
    }

    async fn open_file(path: &Path, size: u64) -> io::Result<Self> {
        let file = tokio::fs::File::open(path).await?;
        if file.metadata().await?.len() != size {
            return Err(io::Error::other("it has changed since its digest was taken"));
        }
        Ok(Self { reader: Box::new(file), name: path.display().to_string() })
    }

    async fn read(&mut self, length: u64) -> Attempt<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        match self.reader.read_exact(&mut bytes).await {
            Ok(_) => Ok(bytes),
            Err(error) => Err(Problem::caused(format!("cannot read {}", self.name), &error)),
        }
    }
}
