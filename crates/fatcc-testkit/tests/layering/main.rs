//! The files of a crate can be read in order: none needs, however indirectly, a file that needs it.

mod imports;
mod rules;

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use imports::Imports;

/// The files of the shortest circle through `start`, beginning with it.
fn circle_through<'a>(start: &'a PathBuf, imports: &'a Imports) -> Option<Vec<&'a PathBuf>> {
    let (mut trails, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(trail) = trails.pop_front() {
        let Some(used) = imports.get(trail[trail.len() - 1]) else { continue };
        for next in used.keys() {
            if next == start {
                return Some(trail);
            }
            if seen.insert(next) {
                trails.push_back([&trail[..], &[next]].concat());
            }
        }
    }
    None
}

/// A line for each circle among the files in `folder`, with the name that each takes from the next.
fn circles(folder: &Path) -> Vec<String> {
    let imports = imports::of_crate(folder);
    let (mut lines, mut reported) = (Vec::new(), BTreeSet::new());
    for start in imports.keys() {
        let Some(files) = circle_through(start, &imports) else { continue };
        if !reported.insert(BTreeSet::from_iter(files.clone())) {
            continue;
        }
        let mut line = start.display().to_string();
        for (file, next) in files.iter().zip(files[1..].iter().chain([&start])) {
            line += &format!(" -> {} ({})", next.display(), imports[*file][*next]);
        }
        lines.push(line);
    }
    lines
}

#[test]
fn no_crate_has_a_circle_of_imports() {
    let mut found = Vec::new();
    for member in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap() {
        let member = member.unwrap();
        for circle in circles(&member.path().join("src")) {
            found.push(format!("{}: {circle}", member.file_name().display()));
        }
    }
    found.sort();
    assert!(found.is_empty(), "move what both sides need into a file of its own:\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    let circles_with = |b: &str| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("inner")).unwrap();
        for (name, text) in [
            ("lib.rs", "mod a; mod inner; pub use a::*; pub use a::A as Renamed; pub struct Root;"),
            ("a.rs", "use crate::inner::B; pub struct A(B); pub fn make() {}"),
            ("inner/mod.rs", "mod b; pub use self::b::B;"),
            ("inner/b.rs", &format!("pub struct B; {b}")),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        circles(folder.path())
    };
    assert_eq!(circles_with("use crate::A;"), ["a.rs -> inner/b.rs (crate::inner::B) -> a.rs (crate::A)"]);
    for b in [
        "use crate::{Root, a::A};",
        "use crate::Renamed;",
        "use crate::*; fn f(_: A) {}",
        "use crate::a; fn f() { a::make() }",
        "fn f() { super::super::make() }",
        "fn f() { use crate::a::{make}; }",
        "fn f() { println!(\"{:?}\", crate::make()) }",
    ] {
        assert_eq!(circles_with(b).len(), 1, "{b}");
    }
    for b in ["use crate::Root;", "use crate::*; fn f(make: Root) { make.make() }", "use other::A;"] {
        assert_eq!(circles_with(b), [""; 0], "{b}");
    }
}
