//! A bounded, checksummed store, and records of what a step depends on.
//!
//! Nothing here can fail a build: what cannot be read is a miss, and what cannot be written is dropped.
//!
//! ```
//! use fatcc_cache::{Digest, Key, Store};
//!
//! let folder = tempfile::tempdir()?;
//! let store = Store::open(folder.path(), 1 << 20, Digest::of(b"this build"))?;
//! let key = Key::new("example").field("input", b"abc").finish();
//! store.put(key, b"result");
//! assert_eq!(store.get(key).as_deref(), Some(&b"result"[..]));
//! # Ok::<(), std::io::Error>(())
//! ```

mod digest;
mod effects;
pub mod entry;
mod export;
mod files;
mod footprint;
mod found;
mod ledger;
mod machine;
mod mentions;
mod missing;
mod moves;
mod packing;
mod record;
mod recording;
mod roots;
mod search_path;
mod stamp;
mod store;
mod text;
mod twins;

pub use digest::{Digest, Key};
pub use effects::{Effect, Manner};
pub use export::Imported;
pub use files::Files;
pub use footprint::{Change, Footprint, Validity};
pub use ledger::{Counters, Usage};
pub use record::{Dates, Habits, Record};
pub use recording::{Incomplete, Recording};
pub use roots::{Root, Roots};
pub use search_path::programs_named;
pub use stamp::{Moment, Stamp};
pub use store::{Lock, Store, make_private};
pub use text::{bytes_of, folder_of, path_of};
