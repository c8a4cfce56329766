//! A bounded, checksummed store, and proof that the inputs of a compile are unchanged.
//!
//! Nothing here can fail a build: what cannot be read is a miss, and what cannot be written is dropped.
//!
//! ```
//! use fatcc_cache::{Key, Store};
//!
//! let folder = tempfile::tempdir()?;
//! let store = Store::open(folder.path(), 1 << 20)?;
//! let key = Key::new("example").field("input", b"abc").finish();
//! store.put(key, b"result");
//! assert_eq!(store.get(key).as_deref(), Some(&b"result"[..]));
//! # Ok::<(), std::io::Error>(())
//! ```

mod digest;
pub mod entry;
mod footprint;
mod ledger;
mod roots;
mod routes;
mod search;
mod sources;
mod stamp;
mod store;
mod text;
mod twins;

pub use digest::{Digest, Key};
pub use footprint::{Change, Footprint, Reading, Stamps, Unsafe, Validity};
pub use ledger::{Counters, Usage};
pub use roots::Roots;
pub use routes::Routes;
pub use search::{Found, SearchPath, beside, folder_of};
pub use sources::{Source, Sources};
pub use stamp::{Moment, Stamp};
pub use store::{Lock, Store, make_private};
pub use text::{bytes_of, path_of};
