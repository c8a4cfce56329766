//! A cache that fits a CI job.

use std::fs;

use super::{TWO_TARGETS, compiles, nvcc_space};
use crate::space::Space;

fn size(space: &Space) -> u64 {
    let stats: serde_json::Value =
        serde_json::from_str(&space.fatcc("cache stats --json").ok().stdout).unwrap();
    stats["size"].as_u64().unwrap()
}

#[test]
fn the_text_of_headers_is_kept_once() {
    let space = nvcc_space();
    let compile = |name: &str| {
        space.write(
            &format!("{name}.cu"),
            format!("#include <cuda_fp16.h>\n__global__ void {name}(__half *p) {{ *p = 1.f; }}\n"),
        );
        space.fatcc(&format!("nvcc {TWO_TARGETS} -c {name}.cu")).ok();
        size(&space)
    };
    let (first, second) = (compile("first"), compile("second"));
    assert!(first < 900_000 && second - first < 300_000, "{first}, then {second}");
    space.fatcc(&format!("nvcc {TWO_TARGETS} -c second.cu -o other.o")).ok();
    assert_eq!(space.counter("hits", "preprocess"), 3);
}

#[test]
fn an_export_has_what_the_last_build_needs() {
    let space = nvcc_space();
    space.fatcc("cache export none").fails("remembers no build");
    let build = "run nvcc -arch=sm_80 -MD -c n.cu";
    space.fatcc(build).ok();
    let object = space.read("n.o");
    space.fatcc("cache export 'the cache'").ok();
    assert!(space.read("the cache").len() < 150_000);

    space.run("rm -r .cache n.o n.d").ok();
    space.fatcc("cache stats --fail-under 1").fails("The hit rate is under 1%");
    space.fatcc("cache import 'the cache'").ok();
    space.fatcc(build).ok().says("1 hit");
    space.fatcc("cache stats --fail-under 100%").ok();
    assert!(space.read("n.o") == object && space.text("n.d").contains("values.h"));

    let mut file = space.read("the cache");
    space.write("short", &file[..file.len() - 9]).fatcc("cache import short").fails("truncated or damaged");
    space.fatcc("cache import n.cu").fails("not written by 'fatcc cache export'");
    file[20] ^= 1;
    space.write("other", file).fatcc("cache import other").ok().says("another build of fatcc");
}

#[test]
fn pruning_by_age() {
    let space = Space::new();
    space.write("old.c", "int old;\n").write("new.c", "int new;\n");
    space.fatcc("gcc -c old.c").ok();
    space.run("find .cache -type f -exec touch -d '3 days ago' {} +").ok();
    space.fatcc("gcc -c new.c").ok();
    space.fatcc("cache prune --older-than 4d").ok().says("Removed 0 entries");
    space.fatcc("cache prune --older-than 2d").ok();
    space.fatcc("cache prune --older-than soon").fails("--older-than");
    compiles(&space);
    space.fatcc("gcc -c new.c").ok();
    assert_eq!(compiles(&space), [1, 0, 0]);
    space.fatcc("gcc -c old.c").ok();
    assert_eq!(compiles(&space), [0, 1, 0]);
}

#[test]
fn a_cache_that_cannot_be_used_gets_one_warning() {
    let space = Space::new().with("FATCC_CACHE_DIR", "k.cu");
    space.write("c.c", "int c;\n").write("Makefile", "all:\n\tfatcc gcc -c c.c\n\tfatcc gcc -c c.c -o d.o\n");
    for _ in 0..2 {
        assert_eq!(space.fatcc("run make").ok().stderr.matches("k.cu' cannot be used").count(), 1);
    }
    assert!(fs::exists(space.path("d.o")).unwrap());
}

#[test]
fn identical_requests_at_one_moment_compile_once() {
    let space = nvcc_space().with("FATCC_JOBS", "4");
    let start =
        |rank| space.command(&format!("fatcc nvcc -arch=sm_80 -cubin n.cu -o {rank}.cubin")).spawn().unwrap();
    assert!([0, 1, 2, 3].map(start).iter_mut().all(|child| child.wait().unwrap().success()));
    assert_eq!([space.counter("misses", "cicc"), space.counter("hits", "cicc")], [1, 3]);
    space.assert_same("0.cubin", "3.cubin");
}
