//! Running a subcommand in a folder of its own.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use clap::Parser;
use fatcc_container::bundle::{BundleEntry, write_binary};
use fatcc_inspect::{BinaryCommand, CommandStatus, Context, Machine};
use serde_json::Value;
use tempfile::TempDir;

#[derive(Parser)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: BinaryCommand,
}

#[derive(Debug)]
pub struct Output {
    pub outcome: CommandStatus,
    pub text: String,
}

impl Output {
    /// Checks the outcome, and that the output or the errors contain each of `phrases`.
    #[track_caller]
    pub fn assert(&self, outcome: CommandStatus, phrases: &[&str]) {
        assert_eq!(self.outcome, outcome, "{}", self.text);
        phrases
            .iter()
            .for_each(|phrase| assert!(self.text.contains(phrase), "no '{phrase}' in:\n{}", self.text));
    }
}

pub struct Space {
    folder: TempDir,
    pub machine: Machine,
}

impl Space {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), machine: Machine::default() }
    }

    /// A space with a copy of each file of a folder.
    pub fn with(folder: &Path) -> Self {
        let space = Self::new();
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), space.path(entry.file_name())).unwrap();
        }
        space
    }

    pub fn link(&self, name: &str, target: PathBuf) {
        symlink(target, self.path(name)).unwrap();
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn size(&self, name: &str) -> u64 {
        fs::metadata(self.path(name)).unwrap().len()
    }

    /// Runs another program, which must succeed.
    pub fn tool(&self, program: impl AsRef<Path>, words: &str) -> String {
        fatcc_testkit::run(self.folder.path(), program.as_ref(), words.split_whitespace())
    }

    /// Runs a subcommand after any `NAME=value` words. `./` stands for this space, going in and coming out.
    pub fn fatcc(&self, line: &str) -> Output {
        let here = format!("{}/", self.folder.path().display());
        let mut words = line.split_whitespace().peekable();
        let variables: Vec<_> =
            std::iter::from_fn(|| words.next_if(|word| word.contains('='))?.split_once('=')).collect();
        let words = ["fatcc"].into_iter().chain(words).map(|word| word.replace("./", &here));
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let mut context = Context {
            machine: &|| Ok(self.machine.clone()),
            columns: variables
                .iter()
                .find(|(name, _)| *name == "COLUMNS")
                .map(|(_, value)| value.parse().unwrap()),
            variable: &|wanted| {
                variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string())
            },
            stdout: &mut stdout,
            stderr: &mut stderr,
        };
        let outcome = fatcc_inspect::run(CommandLine::try_parse_from(words).unwrap().command, &mut context);
        Output { outcome, text: String::from_utf8([stdout, stderr].concat()).unwrap().replace(&here, "") }
    }

    /// Runs a subcommand that must succeed, and returns its output.
    #[track_caller]
    pub fn succeed(&self, line: &str) -> String {
        let output = self.fatcc(line);
        output.assert(CommandStatus::Yes, &[]);
        output.text
    }

    /// The images of each unit of a file, as JSON.
    pub fn images(&self, name: &str, flags: &str) -> Vec<Vec<Value>> {
        let document: Value =
            serde_json::from_str(&self.succeed(&format!("inspect --json {flags} ./{name}"))).unwrap();
        assert_eq!(document["version"], 1);
        let units =
            document["files"].as_array().unwrap().iter().flat_map(|file| file["units"].as_array().unwrap());
        units.map(|unit| unit["images"].as_array().unwrap().clone()).collect()
    }

    /// The targets of each unit of a file, sorted and joined by spaces.
    pub fn targets(&self, name: &str) -> Vec<String> {
        let of_unit = |images: Vec<Value>| {
            let mut targets: Vec<&str> =
                images.iter().map(|image| image["target"].as_str().unwrap()).collect();
            targets.sort();
            targets.join(" ")
        };
        self.images(name, "").into_iter().map(of_unit).collect()
    }
}

/// A HIP bundle whose code for each target is that target's name.
pub fn hip_bundle(targets: &[&str]) -> Vec<u8> {
    let entry = |target: &&str| {
        BundleEntry::new(format!("hipv4-amdgcn-amd-amdhsa--{target}"), target.as_bytes().to_vec())
    };
    write_binary(&targets.iter().map(entry).collect::<Vec<_>>(), 64)
}
