//! Sees what a process really does.
//!
//! [`observe`] runs a command under a seccomp filter that reports each system call with a path in it, of that process
//! and all that it starts. A call that is not known to be harmless is reported as [`Event::Unknown`], so what is
//! reported is all that there was. [`intercept`] needs nothing of the kernel, and shows which compilers a wrapper starts.
//!
//! ```
//! use fatcc_observe::{Event, Lookups, Use, observe};
//!
//! let (mut command, mut read) = (std::process::Command::new("cat"), Vec::new());
//! let mut on_event = |event: Event<'_>| {
//!     if let Event::Path(Use::Read, path) = event {
//!         read.push(path.to_owned());
//!     }
//!     true
//! };
//! command.arg("/dev/null");
//! observe(command, Lookups::Few, &mut on_event, |mut child| child.wait())??;
//! assert!(read.contains(&"/dev/null".into()));
//! # Ok::<(), std::io::Error>(())
//! ```

mod calls;
mod event;
mod filter;
pub mod intercept;
mod listener;
mod lookups;
mod observer;

pub use event::{Event, Use};
pub use lookups::Lookups;
pub use observer::{observe, refusal};
