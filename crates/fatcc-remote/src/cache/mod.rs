//! Bytes under keys, on a server that many machines share.

mod aws;
mod bazel;
mod folder;
mod http;
mod redis;
mod s3;
mod web;
mod web_identity;

use bytes::Bytes;

use self::bazel::Bazel;
use self::folder::FolderCache;
use self::redis::Redis;
use self::s3::S3;
use self::web::Web;
use crate::blocking::Bridge;
use crate::error::{Attempt, Problem, Redactor, RemoteError, RemoteResult, retrying};
use crate::farm::{FarmClient, Rpc};
use crate::net::Meter;
use crate::settings::{ServerAddress, ServerSettings};

/// A cache in Redis, on an HTTP server, in S3, in the action cache of a build farm, or in a folder.
///
/// A key is a relative path of letters, digits, `-`, `_` and `.`, such as `v1/ac/1f`. The cache returns
/// whatever the server sends, so the caller must check it.
pub struct SharedCache {
    backend: Backend,
    meter: Meter,
    read_only: bool,
    bridge: Bridge,
}

enum Backend {
    ActionCache(Box<FarmClient>),
    Bazel(Bazel),
    Folder(FolderCache),
    Redis(Redis),
    S3(S3),
    Web(Web),
}

impl SharedCache {
    /// The first `get` or `put` connects.
    pub fn open(address: &ServerAddress) -> RemoteResult<Self> {
        let (backend, meter, read_only, redactor) = Self::configure(address).map_err(RemoteError::local)?;
        Ok(Self { backend, meter, read_only, bridge: Bridge::start(redactor)? })
    }

    fn configure(address: &ServerAddress) -> Attempt<(Backend, Meter, bool, Redactor)> {
        let mut settings = ServerSettings::parse(address)?;
        let (read_only, meter) = (settings.switch("read-only")?, Meter::new(&mut settings)?);
        let backend = match settings.url.scheme() {
            "file" => Backend::Folder(FolderCache::new(&settings, meter.clone())?),
            "redis" | "rediss" => Backend::Redis(Redis::new(&mut settings, meter.clone())?),
            "s3" => Backend::S3(S3::new(&mut settings, meter.clone())?),
            "http" | "https" => match settings.option("layout").as_deref() {
                None => Backend::Web(Web::new(&mut settings, meter.clone())?),
                Some("bazel") => Backend::Bazel(Bazel(Web::new(&mut settings, meter.clone())?)),
                Some(_) => return Err(Problem::new("the URL option 'layout' takes only 'bazel'")),
            },
            "grpc" | "grpcs" | "unix" => {
                let rpc = Rpc::to_cache(&mut settings, meter.clone())?;
                Backend::ActionCache(Box::new(FarmClient::new(&mut settings, rpc)?))
            }
            _ => {
                return Err(Problem::new(
                    "a cache's URL starts with redis://, rediss://, http://, https://, s3://, grpc://, grpcs://, unix:, file:// or /",
                ));
            }
        };
        Ok((backend, meter, read_only, settings.finish()?))
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The bytes under a key, or `None` if there are none.
    pub fn get(&self, key: &str) -> RemoteResult<Option<Vec<u8>>> {
        check(key)?;
        self.bridge.run(retrying(|| self.meter.watch(self.backend.get(key))))
    }

    /// Stores bytes under a key, in place of any others. A read-only cache does nothing.
    pub fn put(&self, key: &str, bytes: Vec<u8>) -> RemoteResult<()> {
        check(key)?;
        if self.read_only {
            return Ok(());
        }
        let bytes = Bytes::from(bytes);
        self.bridge.run(retrying(|| self.meter.watch(self.backend.put(key, bytes.clone()))))
    }
}

impl Backend {
    async fn get(&self, key: &str) -> Attempt<Option<Vec<u8>>> {
        match self {
            Self::ActionCache(client) => client.get(key).await,
            Self::Bazel(bazel) => bazel.get(key).await,
            Self::Folder(folder) => folder.get(key).await,
            Self::Redis(redis) => redis.get(key).await,
            Self::S3(s3) => s3.get(key).await,
            Self::Web(web) => web.get(key).await,
        }
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Attempt<()> {
        match self {
            Self::ActionCache(client) => client.put(key, &bytes).await,
            Self::Bazel(bazel) => bazel.put(key, bytes).await,
            Self::Folder(folder) => folder.put(key, bytes).await,
            Self::Redis(redis) => redis.put(key, bytes).await,
            Self::S3(s3) => s3.put(key, bytes).await,
            Self::Web(web) => web.put(key, bytes).await,
        }
    }
}

/// A key must mean the same as a path, in a URL and in a bucket, and stay below the cache's root.
fn check(key: &str) -> RemoteResult<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if key.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && part.bytes().all(is_plain)) {
        return Ok(());
    }
    Err(RemoteError::local(Problem::new(format!("{key:?} is not a cache key; write one like 'v1/ac/1f'"))))
}
