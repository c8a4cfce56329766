//! A file for each of the last few builds, with a line of JSON for each command.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::build_id::BuildId;
use crate::record::CommandRecord;

/// The number is the version of the format. The first is written, and both are read.
const FOLDERS: [&str; 2] = ["builds-2", "builds-1"];
const BUILDS_KEPT: usize = 20;
/// A file begins again at this size, which only a process that starts builds for weeks can reach.
const LARGEST_FILE: u64 = 64 << 20;

pub struct Journal {
    folders: [PathBuf; 2],
}

impl Journal {
    pub fn within(private_folder: &Path) -> Self {
        Self { folders: FOLDERS.map(|name| private_folder.join(name)) }
    }

    pub fn append(&self, build: &BuildId, command: &CommandRecord) -> io::Result<()> {
        let path = self.file_of(build);
        let open = || File::options().append(true).create(true).open(&path);
        let mut file = open().or_else(|_| fs::create_dir_all(&self.folders[0]).and_then(|()| open()))?;
        match file.metadata()?.len() {
            0 => self.files().iter().skip(BUILDS_KEPT).for_each(|old| _ = fs::remove_file(old)),
            LARGEST_FILE.. => file.set_len(0)?,
            _ => {}
        }
        // One write keeps the lines of processes apart, and its first byte ends any that a full disk cut short.
        file.write_all(&[b"\n", &serde_json::to_vec(command)?[..]].concat())
    }

    /// The commands of each build, the latest build first.
    pub fn builds(&self) -> impl Iterator<Item = Vec<CommandRecord>> {
        self.files().into_iter().map(read).filter(|commands| !commands.is_empty())
    }

    pub fn commands_of(&self, build: &BuildId) -> Vec<CommandRecord> {
        read(self.file_of(build))
    }

    fn file_of(&self, build: &BuildId) -> PathBuf {
        self.folders[0].join(format!("{}.jsonl", build.name))
    }

    pub fn clear(&self) -> io::Result<()> {
        self.files().iter().try_for_each(fs::remove_file)
    }

    /// The latest first.
    fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> =
            self.folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|file| file.path()).collect();
        files.sort_by_cached_key(|path| Reverse(path.metadata().and_then(|file| file.modified()).ok()));
        files
    }
}

fn read(path: PathBuf) -> Vec<CommandRecord> {
    let text = fs::read(path).unwrap_or_default();
    text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}
