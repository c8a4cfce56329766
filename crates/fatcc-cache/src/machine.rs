//! Which machine this is, as far as a cache must know.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::{Digest, Key};

/// The file systems whose own kernel sets the time of a change, by their numbers in `linux/magic.h`: ext2 to ext4,
/// XFS, Btrfs, tmpfs, F2FS, ZFS and bcachefs.
const LOCAL: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010, 0x2fc1_2fc1, 0xca45_1a4e];
const OVERLAY: u32 = 0x794c_7630;

/// The same until this machine restarts, and on no other; `None` if the kernel does not say.
pub(crate) fn boot() -> Option<Digest> {
    static BOOT: LazyLock<Option<Digest>> =
        LazyLock::new(|| fs::read("/proc/sys/kernel/random/boot_id").ok().map(|id| Digest::of(&id)));
    *BOOT
}

/// All that `-march=native` looks at; `None` if the kernel does not say.
pub(crate) fn cpu() -> Option<Digest> {
    static CPU: LazyLock<Option<Digest>> = LazyLock::new(|| {
        const PASSING: [&str; 3] = ["cpu mhz", "bogomips", "clock"];
        let lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
        let first_core = lines.take_while(|line| !line.is_empty());
        let steady = |line: &String| !PASSING.iter().any(|name| line.to_lowercase().starts_with(name));
        Some(Key::new("cpu").fields("line", first_core.filter(steady)).finish())
    });
    *CPU
}

/// How far a file system's stamps can be trusted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileSystem {
    Local,
    /// A container's. A layer may be an image, whose files were given their times.
    Overlay,
    /// `stat` may answer from memory, or by another machine's clock.
    Other,
}

/// That of a path, which is on this device.
pub(crate) fn file_system(path: &Path, device: u64) -> FileSystem {
    static KNOWN: Mutex<BTreeMap<u64, FileSystem>> = Mutex::new(BTreeMap::new());
    let ask = || match rustix::fs::statfs(path).map(|found| found.f_type as u32) {
        Ok(number) if LOCAL.contains(&number) => FileSystem::Local,
        Ok(OVERLAY) => FileSystem::Overlay,
        _ => FileSystem::Other,
    };
    *KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(device).or_insert_with(ask)
}
