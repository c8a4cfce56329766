//! Memory, shared out among all of a user's fatcc processes.
//!
//! Each running job keeps a locked file with what it expects to need and what it uses. A file that
//! nobody has locked is not counted, so a dead process keeps no reservation.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::shared_files::{is_suspended, open_shared};
use crate::options::RunOptions;

/// A reservation that leaves room for nothing else.
pub(crate) const ALONE: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Claim {
    reserved: u64,
    resident: u64,
    /// When it was admitted; the youngest job is the one to step back.
    since: u64,
    holder: u64,
}

impl Claim {
    fn read(file: &File) -> Option<Self> {
        let mut bytes = [0; 32];
        file.read_exact_at(&mut bytes, 0).ok()?;
        let [reserved, resident, since, holder] =
            std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        Some(Self { reserved, resident, since, holder })
    }

    fn write(self, file: &File) {
        let _ = file.write_all_at(
            [self.reserved, self.resident, self.since, self.holder].map(u64::to_le_bytes).as_flattened(),
            0,
        );
    }
}

#[derive(Clone)]
pub(super) struct MemoryLedger {
    folder: Option<PathBuf>,
    budget: Option<u64>,
}

pub(crate) struct Reservation {
    ledger: MemoryLedger,
    claim: Claim,
    file: Option<File>,
}

impl MemoryLedger {
    pub(super) fn new(options: &RunOptions) -> Self {
        Self { folder: options.runtime_folder.clone(), budget: options.memory }
    }

    /// Locks the ledger and reads the live claims, with a file for one more.
    fn survey(&self) -> Option<(File, Vec<Claim>, File)> {
        let open = |name: &str| open_shared(&self.folder.as_ref()?.join(name));
        let guard = open("memory-v1")?;
        // It is held for microseconds, unless its holder has been suspended.
        (0..500)
            .find(|_| guard.try_lock().inspect_err(|_| thread::sleep(Duration::from_micros(500))).is_ok())?;
        let (mut claims, mut free) = (Vec::new(), None);
        for number in 0.. {
            let name = format!("memory-v1-{number}");
            if free.is_some() && !self.folder.as_ref()?.join(&name).exists() {
                break;
            }
            let file = open(&name)?;
            match file.try_lock() {
                Ok(()) => free = free.or(Some(file)),
                Err(_) => claims.extend(Claim::read(&file).filter(|claim| !is_suspended(claim.holder))),
            }
        }
        Some((guard, claims, free?))
    }

    /// Reserves `bytes`, if they fit. One job always fits. `idle` says whether this process runs no other.
    pub(super) fn reserve(&self, bytes: u64, idle: bool) -> Option<Reservation> {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_micros() as u64);
        let claim = Claim { reserved: bytes, resident: 0, since, holder: std::process::id().into() };
        let reservation = |file| Reservation { ledger: self.clone(), claim, file };
        let Some((_guard, others, file)) = self.survey() else {
            return (idle || bytes <= self.budget.map_or_else(available, |budget| budget / 2))
                .then(|| reservation(None));
        };
        let promised = |of: fn(&Claim) -> u64| others.iter().map(of).fold(bytes, u64::saturating_add);
        let fits = others.is_empty()
            || match self.budget {
                Some(budget) => promised(|other| other.reserved.max(other.resident)) <= budget,
                // What the others already use is no longer available; what they will yet use still is.
                None => promised(|other| other.reserved.saturating_sub(other.resident)) <= available(),
            };
        if !fits {
            return None;
        }
        claim.write(&file);
        Some(reservation(Some(file)))
    }
}

impl Reservation {
    /// Records what the job uses. Returns false if it has outgrown the machine's share and should start again later.
    pub(crate) fn update(&mut self, resident: u64) -> bool {
        self.claim.resident = resident;
        let Some(file) = &self.file else { return true };
        self.claim.write(file);
        let Some((_guard, claims, _)) = self.ledger.survey() else { return true };
        // Only a guess that proved too low can overrun the budget.
        let misjudged = claims.iter().any(|claim| claim.resident > claim.reserved);
        let youngest = claims.iter().all(|claim| claim.since <= self.claim.since);
        let overrun = || match self.ledger.budget {
            Some(budget) => claims.iter().map(|claim| claim.resident).sum::<u64>() > budget,
            None => available() < RESERVE,
        };
        !(claims.len() > 1 && misjudged && youngest && overrun())
    }

    pub(super) fn release(&mut self) {
        self.file = None;
    }
}

/// What is left for the rest of the machine before a job steps back.
const RESERVE: u64 = 256 << 20;

/// The memory that can be had without swapping, within every cgroup that this process is in.
fn available() -> u64 {
    available_below(Path::new("/"))
}

fn available_below(root: &Path) -> u64 {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let field = |text: &str, name: &str| {
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    let machine = field(&read(&root.join("proc/meminfo")), "MemAvailable:")
        .map_or(u64::MAX - 1, |kibibytes| kibibytes << 10);

    let groups = read(&root.join("proc/self/cgroup"));
    let headrooms = groups.lines().filter_map(|line| {
        let (mount, limits, usage, prefix, group) = match line.split_once(':')?.1.split_once(':')? {
            // Above `memory.high` a process is slowed to a crawl.
            ("", group) => ("sys/fs/cgroup", &["memory.max", "memory.high"][..], "memory.current", "", group),
            ("memory", group) => (
                "sys/fs/cgroup/memory",
                &["memory.limit_in_bytes"][..],
                "memory.usage_in_bytes",
                "total_",
                group,
            ),
            _ => return None,
        };
        let headroom = |group: &Path| {
            let number =
                |file: &str, name: &str| field(&read(&root.join(mount).join(group).join(file)), name);
            let limit = limits.iter().filter_map(|limit| number(limit, "")).min()?;
            let page_cache = ["inactive_file", "active_file"]
                .iter()
                .filter_map(|name| number("memory.stat", &format!("{prefix}{name} ")));
            Some(limit.saturating_sub(number(usage, "")?.saturating_sub(page_cache.sum())))
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(headroom).min()
    });
    headrooms.fold(machine, u64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cgroup_decides() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        };
        write("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   8 kB\n");
        assert_eq!(available_below(root.path()), 8192);
        write("proc/self/cgroup", "0::/ci/job\n");
        write("sys/fs/cgroup/ci/job/memory.max", "max\n");
        write("sys/fs/cgroup/ci/memory.max", "5000\n");
        write("sys/fs/cgroup/ci/memory.current", "3000\n");
        write("sys/fs/cgroup/ci/memory.stat", "anon 2500\ninactive_file 500\n");
        assert_eq!(available_below(root.path()), 2500);
        write("sys/fs/cgroup/ci/memory.high", "4000\n");
        write("sys/fs/cgroup/ci/memory.stat", "anon 2000\ninactive_file 500\nactive_file 500\n");
        assert_eq!(available_below(root.path()), 2000);
    }

    #[test]
    fn one_job_always_fits_and_the_youngest_steps_back() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = MemoryLedger { folder: Some(folder.path().to_owned()), budget: Some(100) };
        let huge = ledger.reserve(ALONE, true).unwrap();
        assert!(ledger.reserve(1, true).is_none());
        drop(huge);

        let mut older = ledger.reserve(50, true).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(1));
        let mut younger = ledger.reserve(50, true).unwrap();
        assert!(ledger.reserve(1, true).is_none());
        assert!(younger.update(40));
        assert!(older.update(70));
        assert!(!younger.update(40));
    }
}
