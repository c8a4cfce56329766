//! The preloaded `realpath` gives the C library's answers, and the observer still learns what they depend on.

use std::collections::HashSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, iter};

use fatcc_observe::{Event, Lookups, observe};
use tempfile::TempDir;

const PROGRAM: &str = r#"#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **paths) {
    for (int i = 1; i < count; i++) {
        char buffer[PATH_MAX], *real = realpath(paths[i], i % 2 ? buffer : NULL);
        printf("%s: %s %d\n", paths[i], real ? real : "error", real ? 0 : errno);
    }
}"#;

fn tree() -> TempDir {
    let top = TempDir::new().unwrap();
    for folder in ["", "a", "a/a"].map(|folder| top.path().join(folder)) {
        fs::create_dir_all(folder.join("a")).unwrap();
        fs::write(folder.join("file"), "").unwrap();
        for (link, target) in
            [("down", "a/a"), ("alias", "file"), ("nowhere", "none"), ("root", "/"), ("loop", "loop")]
        {
            symlink(target, folder.join(link)).unwrap();
        }
    }
    fs::write(top.path().join("resolve.c"), PROGRAM).unwrap();
    assert!(
        Command::new("gcc")
            .args(["resolve.c", "-o", "resolve"])
            .current_dir(&top)
            .status()
            .unwrap()
            .success()
    );
    top
}

/// What it prints, and each path that is reported.
fn resolve(top: &Path, paths: &[PathBuf], lookups: Lookups) -> (String, Vec<PathBuf>) {
    let (mut command, mut reported) = (Command::new(top.join("resolve")), Vec::new());
    command.args(paths).current_dir(top).stdout(Stdio::piped());
    let mut on_event = |event: Event<'_>| {
        if let Event::Path(_, path) | Event::Missing(path) = event {
            reported.push(path.to_owned());
        }
        true
    };
    let output = observe(command, lookups, &mut on_event, Child::wait_with_output).unwrap().unwrap();
    (String::from_utf8(output.stdout).unwrap(), reported)
}

#[test]
fn generated_paths_resolve_as_without_it() {
    let (top, mut random) = (tree(), fastrand::Rng::with_seed(1));
    let names =
        ["a", "a", "a", "down", "..", ".", "", "file", "alias", "nowhere", "root", "loop", "none", "tmp"];
    let path = || {
        let parts = Vec::from_iter((0..random.usize(1..5)).map(|_| names[random.usize(..names.len())]));
        let start = if random.u8(..8) == 0 { Path::new(".") } else { top.path() };
        PathBuf::from(format!("{}/{}", start.display(), parts.join("/")))
    };
    let paths = Vec::from_iter(iter::repeat_with(path).take(4000));
    let [plain, preloaded] =
        [Lookups::Few, Lookups::Many].map(|lookups| resolve(top.path(), &paths, lookups).0);
    assert_eq!(plain.lines().count(), paths.len());
    assert_eq!(Vec::from_iter(preloaded.lines()), Vec::from_iter(plain.lines()));
}

#[test]
fn a_folder_is_asked_about_once_and_each_name_in_it() {
    let top = tree();
    let paths = ["down/file", "down/a", "down/none", "down/file"].map(|path| top.path().join(path));
    let (_, reported) = resolve(top.path(), &paths, Lookups::Many);
    assert_eq!(reported.iter().filter(|path| path.ends_with("down")).count(), 1);
    assert!(HashSet::<&PathBuf>::from_iter(&reported).is_superset(&HashSet::from_iter(&paths)));
}
