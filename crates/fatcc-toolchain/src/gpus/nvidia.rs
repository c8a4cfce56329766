//! Asking NVIDIA's driver, which itself applies `CUDA_VISIBLE_DEVICES` and `CUDA_DEVICE_ORDER`.

use std::ffi::{CStr, c_int, c_uint};
use std::fmt::Write;

use libloading::Library;

const NO_DEVICE: c_int = 100;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;

/// Loads the driver into this process and lists its GPUs, in the form that [`super::probe`] reads.
/// With no driver installed the list is empty. This can hang, so call it in a child process.
pub fn ask_nvidia_driver() -> Result<String, String> {
    // SAFETY: loading runs the driver's initialisers, as it does in every CUDA program.
    let Ok(driver) = (unsafe { Library::new("libcuda.so.1") }) else { return Ok(String::new()) };

    macro_rules! call {
        ($name:ident($($value:expr => $kind:ty),*)) => {{
            // SAFETY: each use gives the signature of cuda.h, and pointers to live values of the size stated.
            unsafe { driver.get::<unsafe extern "C" fn($($kind),*) -> c_int>(stringify!($name)).map(|function| function($($value),*)) }
                .map_err(|_| format!("the NVIDIA driver has no {}", stringify!($name)))
        }};
    }
    let check = |status: Result<c_int, String>| match status? {
        0 => Ok(()),
        code => Err(format!("the NVIDIA driver failed with CUDA error {code}; does nvidia-smi work?")),
    };

    let mut listing = String::new();
    let (mut version, mut count) = (0, 0);
    if call!(cuDriverGetVersion(&raw mut version => *mut c_int)) == Ok(0) {
        let _ = writeln!(listing, "driver {}.{}", version / 1000, version % 1000 / 10);
    }
    match call!(cuInit(0 => c_uint)) {
        Ok(NO_DEVICE) => return Ok(listing),
        status => check(status)?,
    }
    check(call!(cuDeviceGetCount(&raw mut count => *mut c_int)))?;
    for index in 0..count {
        let (mut device, mut capability, mut name) = (0, [0, 0], [0_u8; 256]);
        check(call!(cuDeviceGet(&raw mut device => *mut c_int, index => c_int)))?;
        for (part, attribute) in capability.iter_mut().zip([CAPABILITY_MAJOR, CAPABILITY_MINOR]) {
            check(call!(cuDeviceGetAttribute(part => *mut c_int, attribute => c_int, device => c_int)))?;
        }
        // The name is a courtesy: without it the buffer stays empty.
        let _ = call!(cuDeviceGetName(name.as_mut_ptr() => *mut u8, 255 => c_int, device => c_int));
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let _ = writeln!(listing, "sm_{}{} {name}", capability[0], capability[1]);
    }
    Ok(listing)
}
