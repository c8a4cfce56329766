//! The driver with nvcc's flags.

fn main() -> std::process::ExitCode {
    // SAFETY: nothing has opened a file yet.
    let jobserver = unsafe { fatcc_run::jobserver() };
    fatcc::main(fatcc_options::Dialect::Nvcc, jobserver)
}
