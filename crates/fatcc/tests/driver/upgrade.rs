//! What the last release has left: cache entries, which may be wrong, and objects.

use fatcc_testkit::installed;

use crate::launcher::is_transparent;
use crate::space::{CUDA, HIP, Ran, Space};

fn released(space: &Space, args: &str) -> Ran {
    space.run(&format!("{} {args}", installed("last-release/bin/fatcc").display())).ok()
}

fn size(space: &Space) -> u64 {
    let stats = space.fatcc("cache stats --json").ok().stdout;
    serde_json::from_str::<serde_json::Value>(&stats).unwrap()["size"].as_u64().unwrap()
}

#[test]
fn its_entries_are_never_served_and_are_pruned() {
    for language in [CUDA, HIP] {
        let space = Space::new().with_clang(19);
        let shared = format!("file://{}/shared", space.write("shared/.keep", "").root());
        let space = space.with("FATCC_REMOTE_CACHE", shared);
        let args = format!("{language} k.cu");
        (0..3).for_each(|_| _ = released(&space, &format!("{args} -cuid=unit -c -o ours.o")));
        let old_size = size(&space);
        assert!(space.counter("hits", "host pass") > 0 && old_size > 0);

        space.fatcc("cache stats --zero").ok();
        space.fatcc(&format!("{args} -cuid=unit -c -o ours.o")).ok();
        space.clang(19, &format!("{args} -cuid=unit -c -o clang.o")).ok();
        space.assert_same("ours.o", "clang.o");
        let served =
            [("hits", "host pass"), ("hits", "ptxas"), ("hits", "lld"), ("shared_cache", "downloads")];
        assert_eq!(served.map(|(group, name)| space.counter(group, name)), [0; 4]);

        // The old entries are the least recently used.
        space.fatcc(&format!("cache prune --size {}", size(&space) - old_size / 2)).ok();
        assert_eq!(space.work(&format!("{args} -cuid=unit -c")).0, [""; 0]);
        space.fatcc("cache prune --size 0").ok();
        assert_eq!(size(&space), 0);
    }
}

#[test]
fn a_wrong_object_of_its_is_not_served() {
    let space = Space::new();
    space.write("a.c", "#include <v.h>\n").write("one/v.h", "int one;\n").write("two/v.h", "int two;\n");
    let space = space.with("CPATH", "one");
    released(&space, "gcc -c a.c -o one.o");
    let space = space.with("CPATH", "two");
    released(&space, "gcc -c a.c -o two.o");
    space.assert_same("one.o", "two.o");
    is_transparent(&space, "gcc -c a.c");
}

#[test]
fn its_journal_is_read() {
    let space = Space::new();
    released(space.write("a.c", "int a;\n"), "gcc -c a.c");
    space.fatcc("cache report").ok().says("a.c").says("it had not been compiled before");
}

#[test]
fn its_objects_link_with_new_ones() {
    for (major, language) in [(22, CUDA), (19, HIP)] {
        let space = crate::separate::space(major);
        released(&space, &format!("{language} -O2 -fgpu-rdc -c a.cu"));
        space.fatcc(&format!("{language} -O2 -fgpu-rdc -c b.cu")).ok();
        space.fatcc("a.o b.o runtime.o --cudart=none -no-hip-rt -o program").ok();
        assert_eq!(space.run_registered("program", 2).matches("kernel ").count(), 2);
    }
}

#[test]
fn its_version_differs() {
    let space = Space::new();
    let first_line = |ran: Ran| ran.stdout.lines().next().unwrap().to_owned();
    let ours = first_line(space.fatcc("--version").ok());
    assert!(ours != first_line(released(&space, "--version")) && ours.contains(" (build "), "{ours}");
}
