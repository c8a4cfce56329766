//! The driver with hipcc's flags.

fn main() -> std::process::ExitCode {
    // SAFETY: nothing has run yet.
    unsafe { fatcc::main(fatcc_options::Dialect::Hipcc) }
}
