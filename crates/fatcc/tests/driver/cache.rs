//! What the cache saves.

use std::fs;

use crate::space::{CUDA, HIP, Space};

#[test]
fn an_unchanged_command_starts_no_tool() {
    let space = Space::new().with_clang(19);
    for language in [CUDA, HIP] {
        let args = format!("{language} -c k.cu");
        assert!(space.programs_started(&args).iter().any(|name| name.starts_with("clang")));
        assert_eq!(space.programs_started(&args), [""; 0]);
        assert_eq!(space.programs_started(&format!("{args} --trace=trace.json")), [""; 0]);
    }
}

#[test]
fn a_whole_command_is_replayed_without_a_temporary_folder() {
    let space = Space::new().with_clang(19);
    let build = |folder: &str| space.run(&format!("env TMPDIR={folder} fatcc {HIP} -MD -c k.cu"));
    space.append("k.cu", "#warning kept\n");
    let first = (build(".tmp").ok().stderr, space.read("k.o"), space.read("k.d"));
    space.run("rm k.o k.d").ok();
    assert!((build("absent").ok().stderr, space.read("k.o"), space.read("k.d")) == first);
    assert_eq!(space.counter("hits", "host pass"), 1);
    space.append("bare.h", "// edited\n");
    build("absent").fails("cannot make temporary files");
}

#[test]
fn each_source_of_a_command_is_replayed_by_itself() {
    let space = Space::new().with_clang(19);
    space.write("other.cu", "#include \"bare.h\"\n#warning kept\n__global__ void other() {}\n");
    let line = format!("{HIP} -cuid=unit -c other.cu k.cu");
    space.fatcc(&line).ok();
    let object = space.read("other.o");
    space.run("rm other.o").ok();

    space.append("k.cu", "__global__ void more() {}\n").fatcc(&line).ok().says("kept");
    assert!(space.read("other.o") == object);
    space.clang(19, &format!("{HIP} -cuid=unit -c k.cu -o clang.o")).ok();
    space.assert_same("k.o", "clang.o");
    space.run(&format!("env TMPDIR=absent fatcc {line}")).ok().says("kept");
    assert_eq!([space.counter("hits", "host pass"), space.counter("misses", "host pass")], [3, 3]);
}

#[test]
fn an_edit_to_host_code_runs_no_back_end() {
    for (major, language) in [(22, CUDA), (19, HIP)] {
        let space = Space::new().with_clang(major);
        space
            .append("k.cu", "__global__ void fence() { asm volatile(\"\"); }\n")
            .like_clang(major, &format!("{language} -O2 k.cu"));
        space.write("k.cu", format!("int moves_everything_down() {{ return 1; }}\n{}", space.text("k.cu")));
        let work = space.like_clang(major, &format!("{language} -O2 k.cu"));
        assert_eq!(
            ["front end", "back end", "ptxas", "lld"].map(|step| work.count(step)),
            [2, 0, 0, 0],
            "{:?}",
            work.0
        );
        space.fatcc("cache why k.cu").ok().says("k.cu changed");
    }
}

#[test]
fn a_change_of_targets_runs_only_the_new_back_ends() {
    let space = Space::new().with_clang(22);
    let back_ends = |targets: &str| {
        space
            .work(&format!("-nogpuinc -O2 --offload-arch={targets} -c k.cu"))
            .0
            .into_iter()
            .filter(|name| name.starts_with("back end"))
            .collect::<Vec<_>>()
    };
    assert_eq!(back_ends("sm_80,sm_90").len(), 2);
    assert_eq!(back_ends("sm_80,sm_86,sm_90"), ["back end sm_86 k.cu"]);
    assert_eq!(back_ends("sm_86,sm_90").len(), 0);
    space.append("k.cu", "__device__ int list[] = {__CUDA_ARCH_LIST__};\n");
    assert_eq!((back_ends("sm_80,sm_90").len(), back_ends("sm_80,sm_86,sm_90").len()), (2, 3));
}

#[test]
fn why_names_the_cause() {
    let space = Space::new();
    let why = |flags: &str| {
        space.fatcc(&format!("{HIP} {flags} -c k.cu")).ok();
        space.fatcc("cache why").ok()
    };
    why("").says("had not been compiled before");
    why("").says("host pass: hit");
    why("-DFAST").says("flags changed: added -D FAST");
    space.append("bare.h", "// edited\n");
    why("-DFAST").says("bare.h changed");
    space.fatcc("cache why absent.cu").fails("remembers no compile");
}

#[test]
fn the_size_is_bounded_and_can_be_cut() {
    let space = Space::new().with("FATCC_CACHE_SIZE", "300k");
    let size = || {
        serde_json::from_str::<serde_json::Value>(&space.fatcc("cache stats --json").ok().stdout).unwrap()["size"].as_u64().unwrap()
    };
    for number in 0..5 {
        space.fatcc(&format!("{HIP} -DN={number} -c k.cu")).ok();
        assert!((1..=300_000).contains(&size()));
    }
    assert_eq!(space.work(&format!("{HIP} -DN=4 -c k.cu")).count("host pass"), 0);
    space.fatcc("cache prune --size 50k --json").ok().says("removed_entries");
    assert!(size() <= 50_000);
    space.fatcc("cache clear").ok();
    assert_eq!((size(), space.counter("hits", "host pass")), (0, 0));
}

#[test]
fn the_folder_is_private_and_off_means_untouched() {
    use std::os::unix::fs::MetadataExt;
    let space = Space::new();
    space.run(&format!("env FATCC_CACHE=off fatcc {HIP} -c k.cu")).ok();
    assert!(!space.path(".cache").exists());
    space.fatcc(&format!("{HIP} -c k.cu")).ok();
    assert_eq!(fs::metadata(space.path(".cache")).unwrap().mode() & 0o777, 0o700);
}
