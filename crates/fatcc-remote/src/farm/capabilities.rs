//! What a farm says that it can do.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bazel_remote_apis::build::bazel::semver::SemVer;
use futures_util::stream::{self, StreamExt, TryStreamExt};

use super::api;
use super::rpc::{Rpc, SHA256};
use crate::digest::FileDigest;
use crate::error::{Attempt, Problem, Remedy};

/// How many transfers one action has under way at a time.
const TRANSFERS_AT_ONCE: usize = 4;

/// Buildbarn's usual limit on a message, which is half of gRPC's, less room for the instance name.
const LARGEST_BATCH: u64 = (2 << 20) - (16 << 10);

/// What a digest and its framing add to a batch.
const ITEM_OVERHEAD: u64 = 100;

#[derive(Clone)]
pub(super) struct Capabilities {
    /// It shrinks whenever the farm refuses a batch for its size.
    batch_size: Arc<AtomicU64>,
    /// An error if it is only a cache.
    pub(super) execution: Attempt<()>,
    pub(super) largest_blob: Option<u64>,
    /// Version 2.1 replaced a command's `output_files` with `output_paths`.
    pub(super) has_output_paths: bool,
}

impl Capabilities {
    pub(super) async fn ask(rpc: &Rpc) -> Attempt<api::ServerCapabilities> {
        let message = api::GetCapabilitiesRequest { instance_name: rpc.instance.clone() };
        rpc.call("GetCapabilities", message, async |request| {
            rpc.capabilities().get_capabilities(request).await
        })
        .await
    }

    pub(super) async fn fetch(rpc: &Rpc) -> Attempt<Self> {
        let server = Self::ask(rpc).await?;
        let version = |given: Option<SemVer>| given.map(|version| (version.major, version.minor));
        let oldest = version(server.deprecated_api_version.or(server.low_api_version)).unwrap_or((2, 0));
        let newest = version(server.high_api_version).unwrap_or((2, 0));
        if oldest.0 > 2 || newest.0 < 2 {
            return Err(Problem::new("the server does not speak version 2 of the Remote Execution API"));
        }
        let no_sha256 = || Problem::new("the server does not accept SHA-256 digests; turn them on there");
        let storage = server.cache_capabilities.unwrap_or_default();
        if !storage.digest_functions.contains(&SHA256) {
            return Err(no_sha256());
        }
        let execution = match server.execution_capabilities.filter(|execution| execution.exec_enabled) {
            None => {
                Err(Problem::new("the server does not execute actions; check its address and '?instance='"))
            }
            Some(execution) if execution.digest_functions.contains(&SHA256) => Ok(()),
            Some(execution)
                if execution.digest_functions.is_empty() && execution.digest_function == SHA256 =>
            {
                Ok(())
            }
            Some(_) => Err(no_sha256()),
        };
        let limit = |bytes: i64| u64::try_from(bytes).ok().filter(|&bytes| bytes > 0);
        Ok(Self {
            batch_size: Arc::new(
                limit(storage.max_batch_total_size_bytes).unwrap_or(u64::MAX).min(LARGEST_BATCH).into(),
            ),
            execution,
            largest_blob: limit(storage.max_cas_blob_size_bytes),
            has_output_paths: newest >= (2, 1),
        })
    }

    /// Moves blobs either way, and starts again with smaller batches if the farm refuses one for its size.
    pub(super) async fn transfer<T>(
        &self,
        blobs: &BTreeSet<FileDigest>,
        run: impl AsyncFn(Transfer) -> Attempt<Vec<T>>,
    ) -> Attempt<Vec<T>> {
        loop {
            let transfers = stream::iter(self.transfers(blobs.iter().copied())).map(|transfer| run(transfer));
            match transfers.buffer_unordered(TRANSFERS_AT_ONCE).try_concat().await {
                Err(problem) => match problem.remedy() {
                    Remedy::SmallerThan(size) => _ = self.batch_size.fetch_min(size / 2, Relaxed),
                    _ => return Err(problem),
                },
                moved => return moved,
            }
        }
    }

    /// Packs blobs into batches within the farm's limit. Those that fit in none must be streamed.
    fn transfers(&self, blobs: impl IntoIterator<Item = FileDigest>) -> Vec<Transfer> {
        let limit = self.batch_size.load(Relaxed);
        let (mut transfers, mut batch, mut room) = (Vec::new(), Vec::new(), limit);
        for blob in blobs {
            let size = blob.size.saturating_add(ITEM_OVERHEAD);
            if size > limit {
                transfers.push(Transfer::Stream(blob));
                continue;
            }
            if size > room {
                transfers.push(Transfer::Batch(std::mem::take(&mut batch)));
                room = limit;
            }
            batch.push(blob);
            room -= size;
        }
        transfers.extend((!batch.is_empty()).then_some(Transfer::Batch(batch)));
        transfers
    }
}

/// One call's worth of blobs, going either way.
pub(super) enum Transfer {
    Batch(Vec<FileDigest>),
    Stream(FileDigest),
}

pub(super) fn batch_size(blobs: &[FileDigest]) -> u64 {
    blobs.iter().map(|blob| blob.size + ITEM_OVERHEAD).sum()
}
