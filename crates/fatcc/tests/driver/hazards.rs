//! The ways in which a compile cache goes stale, one test each.

use std::fs;
use std::time::Duration;

use fatcc_testkit::{cuda12, cuda13};

use crate::space::{CUDA, FATCC, HIP, Space};

/// A source whose code shows the value of `VALUE`.
fn using(lines: &str) -> Space {
    let space = Space::new().with_clang(19);
    space.append("k.cu", &format!("{lines}\n__device__ int on_device = VALUE;\nint on_host = VALUE;\n"));
    space
}

/// Builds twice, makes a change, and checks that the object follows it.
#[track_caller]
fn follows(space: &Space, flags: &str, change: impl FnOnce()) {
    let args = format!("{HIP} {flags} k.cu");
    space.like_clang(19, &args);
    let before = space.read("ours.o");
    assert_eq!(space.like_clang(19, &args).0, [""; 0], "the second build should be a hit");
    // Without a trace, the whole build is kept and then replayed as one.
    let untraced = || space.fatcc(&format!("{args} -cuid=unit -c -o replayed.o")).ok();
    (0..2).for_each(|_| _ = untraced());
    space.assert_same("replayed.o", "ours.o");
    change();
    untraced();
    space.like_clang(19, &args);
    space.assert_same("replayed.o", "ours.o");
    assert!(space.read("ours.o") != before, "the change should change the object");
}

#[track_caller]
fn is_not_cached(space: &Space, flags: &str, reason: &str) {
    (0..2).for_each(|_| _ = space.fatcc(&format!("{HIP} {flags} -c k.cu")).ok());
    assert_eq!((space.counter("hits", "host pass"), space.counter("not_cached", reason)), (0, 6));
}

#[test]
fn a_header_changes_and_changes_back() {
    let space = using("#include \"v.h\"");
    space.write("v.h", "#define VALUE 1\n");
    follows(&space, "", || _ = space.write("v.h", "#define VALUE 2\n"));
    assert_eq!(space.write("v.h", "#define VALUE 1\n").like_clang(19, &format!("{HIP} k.cu")).0, [""; 0]);
}

#[test]
fn a_new_header_shadows_an_old_one() {
    for (include, shadow) in [
        ("<sub/v.h>", "first/sub/v.h"),
        ("\"sub/v.h\"", "sub/v.h"),
        ("NAME", "first/sub/v.h"),
        ("<outer.h>", "last/sub/inner/../v.h"),
    ] {
        let space = using(&format!("#define TEXT(x) #x\n#define NAME TEXT(sub/v.h)\n#include {include}"));
        let old = if include == "<outer.h>" { "later" } else { "last" };
        space
            .write(&format!("{old}/sub/v.h"), "#define VALUE 1\n")
            .write("last/outer.h", "#include \"sub/v.h\"\n");
        follows(&space, "-Ifirst -Ilast -Ilater", || _ = space.write(shadow, "#define VALUE 2\n"));
    }
}

#[test]
fn a_new_header_changes_has_include() {
    for probe in ["__has_include(<opt/v.h>)", "MY_HAS_INCLUDE(<opt/v.h>)", "__has_include(NAME)"] {
        let space = using(&format!(
            "#define NAME <opt/v.h>\n#define MY_HAS_INCLUDE(x) __has_include(x)\n#if {probe}\n#define VALUE 2\n#else\n#define VALUE 1\n#endif"
        ));
        follows(&space, "-Iinclude", || _ = space.write("include/opt/v.h", ""));
        fs::remove_file(space.path("include/opt/v.h")).unwrap();
        space.like_clang(19, &format!("{HIP} -Iinclude k.cu"));
    }
}

#[test]
fn a_header_is_edited_during_the_compile() {
    for observe in ["on", "off"] {
        let space = using("#include \"v.h\"\n#include \"wait.h\"").with("FATCC_OBSERVE", observe);
        space.write("v.h", "#define VALUE 1\n").write("later.h", "#define VALUE 2\n");
        space.fatcc_meanwhile("cp later.h v.h", &format!("{HIP} --offload-jobs=1 -cuid=unit -c k.cu")).ok();
        assert!(space.counter("not_cached", "a file changed during the compile") > 0);
        space.like_clang(19, &format!("{HIP} k.cu"));
    }
}

#[test]
fn an_edit_keeps_the_size_and_the_date() {
    let space = using("#include \"v.h\"");
    space.write("v.h", "#define VALUE 1\n");
    // Old enough for its stamp to be trusted.
    std::thread::sleep(Duration::from_millis(2100));
    let date = fs::metadata(space.path("v.h")).unwrap().modified().unwrap();
    follows(&space, "", || {
        fs::File::open(space.write("v.h", "#define VALUE 2\n").path("v.h"))
            .unwrap()
            .set_modified(date)
            .unwrap()
    });
}

#[test]
fn the_time_and_the_date() {
    for name in ["__TIME__", "__DATE__"] {
        is_not_cached(&using(&format!("#define VALUE {name}[7]")), "", "__DATE__ or __TIME__");
    }
    let dated = using("#define VALUE __TIMESTAMP__[7]").with("SOURCE_DATE_EPOCH", "1");
    is_not_cached(&dated, "", "the date of a file, as in __TIMESTAMP__");
    is_not_cached(&using(""), "-DVALUE=__TIME__[7]", "__DATE__ or __TIME__");
    let space = using("#define VALUE __TIME__[7] // Fixed by the variable.");
    let build = |epoch: u32| {
        space.run(&format!("env SOURCE_DATE_EPOCH={epoch} fatcc {HIP} -c k.cu -o {epoch}.o")).ok()
    };
    [1, 1, 2].into_iter().for_each(|epoch| _ = build(epoch));
    assert!(space.read("1.o") != space.read("2.o") && space.counter("hits", "host pass") == 1);
}

#[test]
fn incbin_and_embed() {
    for lines in [
        "asm(\".section .rodata\\n.incbin \\\"data\\\"\");\n#define VALUE 1",
        "constexpr int VALUE =\n#embed \"data\"\n;",
    ] {
        let space = using(lines);
        follows(space.write("data", "1"), "-w", || _ = space.write("data", "2"));
    }
}

#[test]
fn the_compiler_behind_a_wrapper_or_a_name_changes() {
    let space = Space::new().with("FATCC_CLANG", "./clang");
    for major in [19, 22] {
        space.script("clang", &format!("exec /usr/lib/llvm-{major}/bin/clang++ \"$@\""));
        space.like_clang(major, &format!("{CUDA} k.cu"));
    }
    // One binary, two languages.
    space.write("both.h", "int size = sizeof 'a';\n");
    assert_ne!(
        space.fatcc("-S -x c both.h -o -").ok().stdout,
        space.fatcc("-S -x c++ both.h -o -").ok().stdout
    );
}

#[test]
fn ptxas_changes() {
    let space = Space::new();
    let build = |flags: &str| {
        let ptxas = space
            .script("ptxas", &format!("exec {}/bin/ptxas \"$@\" {flags}", fatcc_testkit::cuda12().display()));
        space.fatcc(&format!("{CUDA} --ptxas-path={} -c k.cu", ptxas.display())).ok();
        space.counter("misses", "ptxas")
    };
    assert_eq!([build(""), build(""), build("--fmad=false")], [2, 2, 4]);
}

#[test]
fn an_input_that_is_not_a_header_changes() {
    let space = Space::new().with_clang(19);
    let library = |value: u32| {
        space.write("library.c", format!("int from_library(void) {{ return {value}; }}\n"));
        space.run("clang-19 --target=amdgcn-amd-amdhsa -nogpulib -O1 -c -emit-llvm library.c").ok();
    };
    library(1);
    space.append(
        "k.cu",
        "extern \"C\" __device__ int from_library();\n__global__ void use(int *p) { *p = from_library(); }\n",
    );
    follows(&space, "--cuda-device-only -Xclang -mlink-builtin-bitcode -Xclang library.bc", || library(2));

    space.write("list", "fun:nothing\n").write("k.cu", "int add(int a, int b) { return a + b; }\n");
    follows(&space, "-Xarch_host -fsanitize=undefined -fsanitize-ignorelist=list", || {
        _ = space.write("list", "fun:*add*\n")
    });
}

#[test]
fn the_environment_changes() {
    let mut space = using("#include <v.h>");
    space.write("one/v.h", "#define VALUE 1\n").write("two/v.h", "#define VALUE 2\n");
    for folder in ["one", "two"] {
        space = space.with("CPATH", folder);
        space.like_clang(19, &format!("{HIP} k.cu"));
    }
}

#[test]
fn native_is_keyed_by_what_it_means() {
    let space = Space::new().with_clang(19);
    space.fatcc(&format!("{HIP} -march=native -c k.cu")).ok();
    space.fatcc(&format!("{HIP} -c k.cu")).ok();
    space.fatcc("cache why k.cu").ok().says("removed -target-feature");
    for gpu in ["gfx908", "gfx90a"] {
        space.script("probe", &format!("echo {gpu}"));
        space.fatcc("-x hip -nogpuinc --offload-arch=native --offload-arch-tool=./probe -c k.cu").ok();
        assert_eq!(space.targets("k.o"), [gpu]);
    }
}

fn two_checkouts() -> [Space; 2] {
    let first = using("#include <v.h>\nconst char *file = __FILE__, *header = HEADER;");
    let second = using("#include <v.h>\nconst char *file = __FILE__, *header = HEADER;")
        .with("FATCC_CACHE_DIR", first.path(".cache"));
    [first, second].map(|space| {
        space.write(
            "include/v.h",
            "#define VALUE 1\nstatic const char *const HEADER = __FILE__;\n#warning from the header\n",
        );
        space
    })
}

#[test]
fn the_working_folder_is_in_debug_information() {
    for (index, space) in two_checkouts().iter().enumerate() {
        assert_eq!(space.like_clang(19, &format!("{HIP} -Iinclude -g k.cu")).count("host pass"), 1);
        assert_eq!(space.like_clang(19, &format!("{HIP} -Iinclude k.cu")).count("host pass"), 1 - index);
    }
}

#[test]
fn a_second_checkout_hits_only_under_a_prefix_map() {
    let spaces = two_checkouts();
    for (index, space) in spaces.iter().enumerate() {
        let root = space.root();
        let args = format!("{HIP} -g -I{root}/include {root}/k.cu -MD");
        assert_eq!(
            space.like_clang(19, &format!("{args} -fdebug-prefix-map={root}=.")).count("host pass"),
            1
        );
        assert_eq!(
            space.like_clang(19, &format!("{args} -fmacro-prefix-map={root}=.")).count("host pass"),
            1
        );
        let mapped = format!("{args} -ffile-prefix-map={root}=. -c -o mapped.o");
        assert_eq!(space.work(&mapped).count("host pass"), 1 - index);
        assert!(space.text("mapped.d").contains(&format!("{root}/include/v.h")));
        space.fatcc(&mapped).ok().says(&format!("{root}/include/v.h:3"));
    }
    assert!(spaces[0].read("mapped.o") == spaces[1].read("mapped.o"));
}

#[test]
fn a_system_header_changes_under_mmd() {
    let space = using("#include <v.h>");
    space.write("system/v.h", "#define VALUE 1\n");
    follows(&space, "-MMD -isystem system", || _ = space.write("system/v.h", "#define VALUE 2\n"));
}

#[test]
fn only_one_pass_sees_a_change() {
    for condition in ["defined __gfx1030__", "!defined __HIP_DEVICE_COMPILE__"] {
        let space = using(&format!("#if {condition}\n#include \"v.h\"\n#else\n#define VALUE 0\n#endif"));
        space.write("v.h", "#define VALUE 1\n");
        follows(&space, "", || _ = space.write("v.h", "#define VALUE 2\n"));
    }
}

#[test]
fn compression_does_not_hide_headers() {
    let space = using("#include \"v.h\"");
    let build = |value: u32| {
        space
            .write("v.h", format!("#define VALUE {value}\n"))
            .fatcc(&format!("{HIP} --offload-compress -MD -c k.cu -o {value}.o"))
            .ok()
    };
    [1, 2].into_iter().for_each(|value| _ = build(value));
    assert!(space.machine_code("1.o") != space.machine_code("2.o") && space.text("2.d").contains("v.h"));
    space.fatcc(&format!("{HIP} --offload-compress -E k.cu")).ok().says("on_host = 2");
}

#[test]
fn nothing_generated_differs_between_runs() {
    let space = Space::new().with("FATCC_CACHE", "off");
    for flags in
        [format!("{CUDA} -G"), format!("{CUDA} -fgpu-rdc"), format!("{HIP} -g"), format!("{HIP} -fgpu-rdc")]
    {
        ["one", "two"].iter().for_each(|name| _ = space.fatcc(&format!("{flags} k.cu -o {name}")).ok());
        space.assert_same("one", "two");
    }
}

#[test]
fn a_hit_looks_like_a_run() {
    let space = using(
        "#warning w\n#define VALUE 1\n__device__ __attribute__((warning(\"late\"), noinline)) void slow(int *p) { *p = 1; }\n__global__ void call(int *p) { slow(p); }",
    );
    let build = || {
        (
            space
                .fatcc(&format!("{CUDA} -O2 -Xcuda-ptxas -v -MD -c k.cu"))
                .ok()
                .says("registers")
                .says("-Wattribute-warning")
                .stderr,
            space.read("k.d"),
        )
    };
    let first = build();
    fs::remove_file(space.path("k.d")).unwrap();
    assert!(build() == first && space.counter("hits", "ptxas") == 2);
    // The back end's warning has a position, so the back end runs again.
    space.append("k.cu", "int host_only;\n");
    build();
}

#[test]
fn an_overlay_and_flags_for_the_preprocessor() {
    let space = using("#include \"v.h\"");
    let map = |file: &str| {
        let root =
            format!(r#"{{"name": "{}/v.h", "type": "file", "external-contents": "{file}"}}"#, space.root());
        _ = space.write("overlay.json", format!(r#"{{"version": 0, "roots": [{root}]}}"#));
    };
    space.write("one.h", "#define VALUE 1\n").write("two.h", "#define VALUE 2\n");
    map("one.h");
    follows(&space, "-ivfsoverlay overlay.json", || map("two.h"));
    let space = using("");
    ["1", "2"].iter().for_each(|value| _ = space.like_clang(19, &format!("{HIP} -Wp,-DVALUE={value} k.cu")));
}

#[test]
fn fields_of_a_key_do_not_run_together() {
    // Written one after another, both pairs of flags read `-DA=1-DB=2`.
    let space = using("#ifdef B\n#define VALUE 1\n#else\n#define VALUE 2\n#endif");
    let objects = ["-DA=1 -DB=2", "-DA=1-DB=2"].map(|flags| {
        space.like_clang(19, &format!("{HIP} {flags} k.cu"));
        space.read("ours.o")
    });
    assert!(objects[0] != objects[1]);
}

/// Damages every `step`th entry of the cache, each in one of several ways.
pub fn damage(space: &Space, step: usize, seed: usize) {
    let shards = fs::read_dir(space.path(".cache/v1"))
        .into_iter()
        .flatten()
        .flatten()
        .filter(|shard| shard.file_name().len() == 2);
    let mut entries: Vec<_> = shards
        .flat_map(|shard| fs::read_dir(shard.path()).unwrap())
        .map(|entry| entry.unwrap().path())
        .collect();
    entries.sort();
    for (index, entry) in entries.iter().enumerate().skip(seed % step).step_by(step) {
        let mut bytes = fs::read(entry).unwrap();
        let middle = bytes.len() / 2;
        match (index / step + seed) % 3 {
            0 => bytes.truncate(middle),
            1 => bytes.iter_mut().skip(middle).take(1).for_each(|byte| *byte ^= 1),
            _ => bytes = fs::read(&entries[(index + 1) % entries.len()]).unwrap(),
        }
        fs::write(entry, bytes).unwrap();
    }
}

#[test]
fn entries_are_torn_flipped_or_swapped() {
    let space = Space::new().with_clang(22);
    for seed in 0..4 {
        assert!(space.like_clang(22, &format!("{CUDA} k.cu")).count("host pass") == 1);
        damage(&space, 1, seed);
        space.write(".cache/v1/ledger.json", "{");
    }
}

#[test]
fn an_output_is_changed_in_place() {
    let space = Space::new().with_clang(19);
    for _ in 0..3 {
        space.like_clang(19, &format!("{HIP} k.cu"));
        space.write("ours.o", "stripped");
    }
}

#[test]
fn a_failure_is_not_stored() {
    let space = using("#include \"v.h\"");
    space.fatcc(&format!("{HIP} -cuid=unit -c k.cu")).fails("'v.h' file not found");
    space.write("v.h", "#define VALUE 1\n").like_clang(19, &format!("{HIP} k.cu"));
}

#[test]
fn a_wrapper_finds_another_compiler_on_the_path() {
    let space = Space::new().with("FATCC_CLANG", "./wrapper");
    space.script("wrapper", "exec clang++ \"$@\"");
    for major in [19, 22] {
        space.run(&format!("env PATH=/usr/lib/llvm-{major}/bin:/usr/bin {} {CUDA} -c k.cu", FATCC)).ok();
        assert!(space.text("k.o").contains(&format!("clang version {major}")));
    }
}

#[test]
fn a_macro_holds_the_mapped_folder() {
    let space = using("#define VALUE sizeof ROOT");
    for checkout in ["short", "much-longer"] {
        let root = format!("{}/{checkout}", space.root());
        space.like_clang(19, &format!("{HIP} -ffile-prefix-map={root}=. '-DROOT=\"{root}/\"' k.cu"));
    }
}

#[test]
fn a_dangling_link_comes_alive() {
    let space = using("#include <v.h>");
    space
        .write("last/v.h", "#define VALUE 1\n")
        .write("first/.keep", "")
        .run("ln -s ../made/v.h first/v.h")
        .ok();
    std::thread::sleep(Duration::from_millis(2100));
    follows(&space, "-Ifirst -Ilast", || _ = space.write("made/v.h", "#define VALUE 2\n"));
}

#[test]
fn the_users_headers_lie_below_a_system_folder() {
    let space = using("#define NAME \"v.h\"\n#include NAME");
    let root = space.write("v.h", "#define VALUE 1\n").write("forced.h", "").root();
    space.fatcc(&format!("{HIP} -isystem {root} -include {root}/forced.h -MMD -c {root}/k.cu")).ok();
    assert!(["/v.h", "/forced.h", "/bare.h"].iter().all(|header| space.text("k.d").contains(header)));
}

#[test]
fn a_wrapper_finds_another_ptxas_on_the_path() {
    let space = Space::new();
    let wrapper = space.script("wrapper", "exec ptxas \"$@\"");
    for (toolkit, output) in [(cuda12(), "12.o"), (cuda13(), "13.o")] {
        let path = format!("PATH={}/bin:/usr/bin", toolkit.display());
        space
            .run(&format!("env {path} {FATCC} {CUDA} --ptxas-path={} -c k.cu -o {output}", wrapper.display()))
            .ok();
    }
    assert!(space.machine_code("12.o") != space.machine_code("13.o"));
}

#[test]
fn a_newer_gcc_is_installed() {
    let space = using("#include <release>");
    let install = |release: u32| {
        space
            .write(&format!("gcc/lib/gcc/x86_64-linux-gnu/{release}/crtbegin.o"), "")
            .write(&format!("gcc/include/c++/{release}/release"), format!("#define VALUE {release}\n"));
    };
    install(12);
    follows(&space, &format!("--gcc-toolchain={}/gcc", space.root()), || install(13));
}

#[test]
fn the_first_gcc_is_installed() {
    for flag in ["--gcc-toolchain", "--sysroot"] {
        let space = using("#define VALUE 0\n#if __has_include(<release>)\n#include <release>\n#endif");
        follows(space.write("gcc/.keep", ""), &format!("-w {flag}={}/gcc", space.root()), || {
            space.write("gcc/lib/gcc/x86_64-linux-gnu/13/crtbegin.o", "");
            space.write("gcc/include/c++/13/release", "#define VALUE 13\n");
        });
    }
}

#[test]
fn the_gcc_behind_a_wrapper_changes() {
    let space = using("#include <release>");
    space.script("wrapper", "echo $PWD/gcc/lib/gcc/x86_64-linux-gnu/$(cat chosen)/libgcc.a");
    for release in [8, 9] {
        let folder = format!("gcc/lib/gcc/x86_64-linux-gnu/{release}");
        space.write(&format!("{folder}/crtbegin.o"), "").write("chosen", release.to_string());
        space.write(&format!("gcc/include/c++/{release}/release"), format!("#define VALUE {release}\n"));
        let args = format!("{HIP} -cuid=unit -c k.cu");
        (0..2).for_each(|_| _ = space.fatcc(&format!("{args} -ccbin ./wrapper")).ok());
        space.clang(19, &format!("{args} --gcc-install-dir={}/{folder} -o clang.o", space.root())).ok();
        space.assert_same("k.o", "clang.o");
    }
}

#[test]
fn the_compiler_fails_once_when_it_is_asked() {
    let space = Space::new().with("FATCC_CLANG", "./clang");
    space.script("clang", "[ -e broken ] && exit 1\nexec clang++-19 \"$@\"");
    assert_ne!(space.write("broken", "").fatcc(&format!("{HIP} -c k.cu")).code, Some(0));
    fs::remove_file(space.path("broken")).unwrap();
    space.like_clang(19, &format!("{HIP} k.cu"));
}

#[test]
fn a_file_of_flags_that_only_the_compiler_reads_changes() {
    for flags in ["-Wp,@flags", "--config=./outer.cfg"] {
        let space = using("");
        for value in [1, 1, 2] {
            space.write("outer.cfg", "@flags\n").write("flags", format!("-DVALUE={value}"));
            space.fatcc(&format!("{HIP} {flags} -cuid=unit -c k.cu")).ok();
            space.like_clang(19, &format!("{HIP} {flags} k.cu"));
            space.assert_same("k.o", "clang.o");
        }
    }
}

#[test]
fn a_path_comes_to_mean_another_file_during_the_compile() {
    for (folder, swap) in [("one", "mv one old; mv two one"), ("link", "ln -sfn two link")] {
        let space = using("#include <v.h>\n#include \"wait.h\"");
        space.write("one/v.h", "#define VALUE 1\n").write("two/v.h", "#define VALUE 2\n");
        let args = format!("{HIP} -I{folder} k.cu");
        space.run("ln -s one link").ok();
        space.fatcc_meanwhile(swap, &format!("{args} -cuid=unit -c --offload-jobs=1")).ok();
        space.like_clang(19, &args);
    }
}

#[test]
fn a_link_to_a_header_that_is_read_once_becomes_a_copy() {
    let space = using("#include \"v.h\"\n#include \"twin.h\"");
    let header =
        "#pragma once\n#ifdef VALUE\n#undef VALUE\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n";
    space.write("v.h", header).run("ln -s v.h twin.h").ok();
    follows(&space, "", || _ = space.run("cp --remove-destination v.h twin.h").ok());
    follows(&space, "", || _ = space.run("ln -sf v.h twin.h").ok());
}

#[test]
fn bitcode_holds_the_position_of_inline_assembly() {
    let space = Space::new().with_clang(19);
    space.append("k.cu", "__device__ void wait() { asm volatile(\"s_nop 0\"); }\n");
    let args = format!("{HIP} -O2 -fgpu-rdc -c k.cu");
    space.fatcc(&args).ok();
    space.write("k.cu", format!("// Moves all.\n{}", space.text("k.cu"))).fatcc(&args).ok();
    space.run(&format!("env FATCC_CACHE=off fatcc {args} -o plain.o")).ok();
    space.assert_same("k.o", "plain.o");
}
