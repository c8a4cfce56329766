//! What a farm says that it can do.

use bazel_remote_apis::build::bazel::semver::SemVer;

use super::api::{self, digest_function::Value::Sha256};
use super::rpc::Rpc;
use crate::digest::FileDigest;
use crate::error::{Attempt, Problem};

/// gRPC's customary limit on a message, less room for the instance name. It holds whatever a farm claims.
const LARGEST_BATCH: u64 = (4 << 20) - (16 << 10);

/// What a digest and its framing add to a batch.
const ITEM_OVERHEAD: u64 = 100;

#[derive(Clone)]
pub(super) struct Capabilities {
    batch_size: u64,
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
        let Some(execution) = server.execution_capabilities.filter(|execution| execution.exec_enabled) else {
            return Err(Problem::new(
                "the server does not execute actions; check its address and '?instance='",
            ));
        };
        let storage = server.cache_capabilities.unwrap_or_default();
        let executes_sha256 = match &execution.digest_functions[..] {
            [] => execution.digest_function == Sha256 as i32,
            functions => functions.contains(&(Sha256 as i32)),
        };
        if !executes_sha256 || !storage.digest_functions.contains(&(Sha256 as i32)) {
            return Err(Problem::new("the server does not accept SHA-256 digests; turn them on there"));
        }
        let limit = |bytes: i64| u64::try_from(bytes).ok().filter(|&bytes| bytes > 0);
        Ok(Self {
            batch_size: limit(storage.max_batch_total_size_bytes).unwrap_or(u64::MAX).min(LARGEST_BATCH),
            largest_blob: limit(storage.max_cas_blob_size_bytes),
            has_output_paths: newest >= (2, 1),
        })
    }

    /// Packs blobs into batches within the farm's limit. Those that fit in none must be streamed.
    pub(super) fn transfers(&self, blobs: impl IntoIterator<Item = FileDigest>) -> Vec<Transfer> {
        let (mut transfers, mut batch, mut room) = (Vec::new(), Vec::new(), self.batch_size);
        for blob in blobs {
            let size = blob.size.saturating_add(ITEM_OVERHEAD);
            if size > self.batch_size {
                transfers.push(Transfer::Stream(blob));
                continue;
            }
            if size > room {
                transfers.push(Transfer::Batch(std::mem::take(&mut batch)));
                room = self.batch_size;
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

impl Transfer {
    /// How many transfers one action has under way at a time.
    pub(super) const AT_ONCE: usize = 4;
}
