// What `preload/lookups.rs` and `src/lookups.rs` agree on.

/// It holds the path of the log.
const LOG_VARIABLE: &core::ffi::CStr = c"FATCC_LOOKUP_LOG";
/// Only the pages that are written take memory.
const LOG_SIZE: usize = 1 << 30;
/// The log begins with the number of bytes that have been claimed. Paths follow, each with its NUL.
const LOG_HEADER: usize = size_of::<usize>();
/// In the upper half of the first argument of `faccessat`, which the kernel ignores, this passes the filter.
pub(crate) const UNOBSERVED: u32 = 0x0fa7_cc01;
