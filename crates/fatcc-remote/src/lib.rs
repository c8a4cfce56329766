//! Shared caches and remote execution, behind a blocking interface that any thread may call.
//!
//! - [`SharedCache`] keeps bytes under keys in Redis, on an HTTP server, in S3, on a farm or in a folder.
//! - [`FarmConnection`] runs an [`RemoteAction`] through the Bazel Remote Execution API.
//! - [`PortableTool`] lists what a program needs in order to run on a worker that has nothing installed.
//!
//! Nothing starts before `open`, and nothing touches the network before the first call. Every wait is
//! bounded, and no [`RemoteError`] holds a credential.
//!
//! ```
//! use fatcc_remote::{ServerAddress, SharedCache};
//!
//! let folder = tempfile::tempdir()?;
//! let url = format!("file://{}?timeout=10", folder.path().display());
//! let cache = SharedCache::open(&ServerAddress { url, ..ServerAddress::default() })?;
//! assert_eq!(cache.get("v1/ac/1f")?, None);
//! cache.put("v1/ac/1f", b"a result".to_vec())?;
//! assert_eq!(cache.get("v1/ac/1f")?.as_deref(), Some(&b"a result"[..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blocking;
mod cache;
mod digest;
mod error;
mod farm;
mod net;
mod portable;
mod settings;

pub use cache::SharedCache;
pub use digest::FileDigest;
pub use error::{RemoteError, RemoteResult};
pub use farm::{ActionStage, FarmConnection, RemoteAction, RemoteInput, RemoteOutcome, Tracker};
pub use portable::PortableTool;
pub use settings::ServerAddress;
