// What `preload/intercept.rs` and `src/intercept.rs` agree on.

/// It holds the path of fatcc.
const EXECUTABLE_VARIABLE: &core::ffi::CStr = c"FATCC_INTERCEPTOR";
/// fatcc's first argument. The program follows, and then all of its arguments, the name that it was given included.
const FLAG: &core::ffi::CStr = c"--intercepted";
