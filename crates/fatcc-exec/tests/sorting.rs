//! A driver for `sort`: each unit is sorted, and the link merges them. No compiler is needed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fatcc_cache::{Counters, Digest, Store};
use fatcc_exec::*;
use tempfile::TempDir;

const SORT: Tool = Tool { name: "sort", variables: &[&[(Influence::Result, &["LC_ALL"])]], ..Tool::ANY };
static CATALOG: Catalog = Catalog {
    signatures: &[Signature { hint: "sort", words: "Write sorted concatenation", tool: SORT, asks_cpu: &[] }],
    least_size: |_, _| 0,
};

struct Sorting {
    folder: TempDir,
    options: RunOptions,
    units: Vec<PathBuf>,
    outputs: [Output; 1],
    flags: Vec<&'static str>,
    /// The units, or the link, whose tasks have run and were not replayed.
    visited: Mutex<Vec<Option<usize>>>,
    has_unsound_shortcut: bool,
    gives_up: bool,
}

fn scratch(unit: Option<usize>, extension: &str) -> File {
    File::Scratch(format!("{}.{extension}", unit.map_or("all".into(), |unit| unit.to_string())))
}

impl Sorting {
    fn of(texts: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let units = Vec::from_iter((0..texts.len()).map(|unit| folder.path().join(unit.to_string())));
        units.iter().zip(texts).for_each(|(path, text)| fs::write(path, text).unwrap());
        let store = Store::open(&folder.path().join("cache"), 1 << 30, Digest::of(b"test")).ok();
        Self {
            options: RunOptions { store, ..RunOptions::plain(&CATALOG, Environment::default()) },
            outputs: [Output {
                parts: vec![scratch(None, "txt")],
                path: Some(folder.path().join("out")),
                despite_failure: false,
            }],
            folder,
            units,
            flags: Vec::new(),
            visited: Mutex::default(),
            has_unsound_shortcut: false,
            gives_up: false,
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        self.options.environment = Environment(BTreeMap::from([(name.into(), value.into())]).into());
    }

    /// The output, and what was not replayed.
    fn run(&self) -> (String, Vec<Option<usize>>) {
        assert_eq!(run(self, &self.options), Ok(Outcome::Success));
        let mut visited = std::mem::take(&mut *lock(&self.visited));
        visited.sort();
        (fs::read_to_string(self.folder.path().join("out")).unwrap(), visited)
    }

    fn counts(&self) -> [u64; 2] {
        let counters = self.options.store.as_ref().unwrap().count(&Counters::new()).unwrap();
        ["hits", "misses"].map(|group| counters.get(group).map_or(0, |steps| steps["sort"]))
    }

    fn tasks<'a>(&'a self, unit: Option<usize>, inputs: &[File], shortcuts: Shortcuts) -> [Task<'a>; 2] {
        let (sorted, copied) = (scratch(unit, "sorted"), scratch(unit, "txt"));
        let task = |step, command, work| Task {
            label: Label { step, unit, side: None },
            cost: Cost { time: 1, memory: 1 },
            command,
            work,
        };
        let sort =
            Command::new("/usr/bin/sort".as_ref()).words(&self.flags).each_input(inputs).writing(&sorted);
        let copy = Command::new("copy".as_ref()).input("", &sorted).writing(&copied);
        let work = move |folder: &Path| {
            lock(&self.visited).push(unit);
            if self.has_unsound_shortcut && shortcuts == Shortcuts::Allowed {
                return Err(Failure::StartOver);
            }
            fs::copy(sorted.locate(folder), copied.locate(folder))
                .map(drop)
                .map_err(|error| Failure::file(folder, &error))
        };
        [
            task("sort", sort, Work::Cached(Box::new(ToolRun { step: "sort", ..ToolRun::default() }))),
            task("copy", copy, Work::Internal(Box::new(work))),
        ]
    }
}

impl Driver for Sorting {
    fn recipe(&self, shortcuts: Shortcuts) -> Recipe<'_> {
        let (mut tasks, mut sorted) = (Vec::new(), Vec::new());
        for (unit, path) in self.units.iter().enumerate() {
            tasks.extend(self.tasks(Some(unit), &[File::Given(path.clone())], shortcuts));
            sorted.push(scratch(Some(unit), "txt"));
        }
        tasks.extend(self.tasks(None, &sorted, shortcuts));
        Recipe {
            tasks,
            outputs: &self.outputs,
            units: &self.units,
            roots: &[],
            on_failure: OnFailure::StopAll,
            keeps_crashes: false,
        }
    }

    fn report(&self, ended: &[Ended], _: bool) -> Result<Vec<u8>, Unsuited> {
        if self.gives_up && ended.iter().any(|task| task.fault.is_some()) {
            Err("sort has failed".into())
        } else {
            Ok(Vec::new())
        }
    }
}

#[test]
fn each_unit_and_the_link_are_replayed_by_themselves() {
    let mut sorting = Sorting::of(&["c\na\n", "b\n"]);
    assert_eq!(sorting.run(), ("a\nb\nc\n".into(), vec![None, Some(0), Some(1)]));
    assert_eq!((sorting.run(), sorting.counts()), (("a\nb\nc\n".into(), vec![]), [3, 3]));
    fs::write(&sorting.units[1], "d\n").unwrap();
    assert_eq!((sorting.run(), sorting.counts()), (("a\nc\nd\n".into(), vec![None, Some(1)]), [4, 5]));
    sorting.set("TMPDIR", "/absent");
    assert_eq!(sorting.run(), ("a\nc\nd\n".into(), vec![]));
}

#[test]
fn a_step_whose_input_comes_out_the_same_is_a_hit() {
    let sorting = Sorting::of(&["b\na\n"]);
    sorting.run();
    fs::write(&sorting.units[0], "a\nb\n").unwrap();
    assert_eq!((sorting.run().0, sorting.counts()), ("a\nb\n".into(), [1, 3]));
}

#[test]
fn the_key_has_the_flags_and_only_the_variables_of_the_tool() {
    let mut sorting = Sorting::of(&["a\nb\n"]);
    sorting.run();
    sorting.set("UNREAD", "1");
    assert_eq!((sorting.run().1, sorting.counts()), (vec![], [2, 2]));
    sorting.set("LC_ALL", "C");
    assert_eq!((sorting.run().0, sorting.counts()), ("a\nb\n".into(), [2, 4]));
    sorting.flags.push("-r");
    assert_eq!(sorting.run().0, "b\na\n");
}

#[test]
fn a_shortcut_that_proves_unsound_is_not_taken_again() {
    let sorting = Sorting { has_unsound_shortcut: true, ..Sorting::of(&["b\na\n"]) };
    assert_eq!(sorting.run(), ("a\nb\n".into(), vec![None, Some(0), Some(0)]));
}

#[test]
fn a_failure_writes_nothing_and_may_be_left_to_another() {
    for (gives_up, expected) in [(false, Ok(Outcome::Failure(2))), (true, Err("sort has failed".into()))] {
        let sorting = Sorting { gives_up, flags: vec!["--no-such-flag"], ..Sorting::of(&["a\n"]) };
        assert_eq!(run(&sorting, &sorting.options), expected);
        assert!(!sorting.folder.path().join("out").exists());
    }
}
