//! `fatcc.toml`: where it is found, what outranks it, and what it may not do.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use crate::launcher::nvcc_space;
use crate::space::{HIP, Space};

/// Below the folder that the tests give as `XDG_CONFIG_HOME`.
const USERS: &str = ".cache/config/fatcc/fatcc.toml";

#[test]
fn flags_outrank_variables_then_the_project_then_the_user() {
    let space = Space::new();
    space.write("deep/er/k.hip", "#include \"../../k.cu\"");
    let targets = |variables: &str, flags: &str| {
        space.run(&format!("env -C deep/er {variables} fatcc -nogpuinc -nogpulib {flags} -c k.hip")).ok();
        space.targets("deep/er/k.o").join(" ")
    };
    space.write(USERS, "archs = 'gfx900'\njobs = 3\n");
    assert_eq!(targets("", ""), "gfx900");
    space.write("fatcc.toml", "\u{feff}# As Notepad saves it.\r\narchs = [\"gfx906\", \"gfx908\"]\r\n");
    assert_eq!(targets("", ""), "gfx906 gfx908");
    assert_eq!(targets("FATCC_ARCHS=gfx90a", ""), "gfx90a");
    assert_eq!(targets("FATCC_ARCHS=gfx90a", "--offload-arch=gfx1030"), "gfx1030");

    let root = space.root();
    space
        .run("env FATCC_VERIFY=5 FATCC_REMOTE_CACHE=redis://:hunter2@127.0.0.1:1 fatcc doctor")
        .says(&format!("archs = gfx906,gfx908 ({root}/fatcc.toml)"))
        .says(&format!("jobs = 3 ({root}/{USERS})"))
        .says("verify = 5 (FATCC_VERIFY)")
        .says("remote_cache = redis://127.0.0.1:1 (FATCC_REMOTE_CACHE)");
}

#[test]
fn a_path_counts_from_the_files_folder() {
    let space = Space::new();
    space.write("fatcc.toml", "cache_dir = 'team cache'\n").write("sub/k.cu", "");
    space.run(&format!("env -C sub -u FATCC_CACHE_DIR fatcc {HIP} -c k.cu")).ok();
    assert!(space.path("team cache/v1").is_dir());
}

#[test]
fn a_faulty_file_is_an_error_that_says_what_to_do() {
    let (space, huge) = (Space::new(), "#".repeat(2 << 20));
    let deep = format!("archs = {}", "[".repeat(100_000));
    for (text, message) in [
        ("arch = 'sm_80'", "unknown key 'arch'; did you mean 'archs'?"),
        ("FATCC_JOBS = 2", "did you mean 'jobs'?"),
        ("zebra = 1", "the keys are archs, "),
        ("jobs = 'many'", "fatcc.toml: 'jobs' is 'many'; expected a number above 0"),
        ("cache_dir = [1]", "'cache_dir' cannot take this array"),
        ("\nremote_cache_token = hunter2", "fatcc.toml: line 2"),
        ("[[rule]]\npath = 'a'\ncodgen = 'nvcc'", "did you mean 'codegen'?"),
        ("[[rule]]\npath = 'a'\ncodegen = 'gcc'", "a rule needs"),
        (&huge, "limit of 1 MiB"),
        (&deep, "fatcc.toml: line 1"),
    ] {
        let ran = space.write("fatcc.toml", text).fatcc(&format!("{HIP} -c k.cu")).fails(message);
        assert!(!ran.stderr.contains("hunter2") && !space.path("k.o").exists());
    }
}

#[test]
fn rules_choose_the_code_generator_by_path() {
    let space = nvcc_space().with_clang(22);
    let source = "#ifdef __clang__\nby_clang\n#else\nby_nvcc\n#endif\n";
    let rules = "codegen = 'clang'\n[[rule]]\npath = 'gemm'\ncodegen = 'nvcc'\n[[rule]]\npath = '**/*_quick.cu'\ncodegen = 'clang'\n";
    space.write("fatcc.toml", rules);
    for (variables, name, compiler) in [
        ("", "plain.cu", "by_clang"),
        ("", "gemm/sm100/a.cu", "by_nvcc"),
        ("", "gemm/a_quick.cu", "by_clang"),
        ("FATCC_CODEGEN=clang", "gemm/sm100/a.cu", "by_clang"),
    ] {
        space
            .write(name, source)
            .run(&format!("env {variables} fatcc-nvcc -arch=sm_80 -E {name}"))
            .ok()
            .says(compiler);
    }
    space.run("fatcc-nvcc -arch=sm_80 -c plain.cu gemm/sm100/a.cu --explain").ok().says("bin/nvcc");
}

/// The URL of an empty cache, and the head of each request that it gets.
fn listening_cache() -> (String, mpsc::Receiver<String>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/c?read-only", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let _ = sender.send(lines.take_while(|line| !line.is_empty()).collect());
            let _ =
                socket.write_all(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        }
    });
    (url, requests)
}

#[test]
fn a_server_that_only_the_project_names_gets_no_credential_of_the_users() {
    let (url, requests) = listening_cache();
    let names_server = format!("remote_cache = '{url}'\n");
    for (users, variables, gets_token) in [
        ("", "FATCC_REMOTE_CACHE_TOKEN=hunter2", false),
        ("remote_cache_token = 'hunter2'", "", false),
        (&names_server[..], "FATCC_REMOTE_CACHE_TOKEN=hunter2", true),
    ] {
        let space = Space::new();
        space.write("fatcc.toml", &names_server).write(USERS, users);
        space.run(&format!("env {variables} fatcc {HIP} -c k.cu")).ok();
        let heard: String = requests.try_iter().collect();
        assert!(heard.contains("GET /c/") && heard.contains("hunter2") == gets_token, "{heard}");
    }
    let space = Space::new();
    space.write("fatcc.toml", "remote_cache = 'https://127.0.0.1:1?client-cert=/a&client-key=/b'");
    space.fatcc(&format!("{HIP} -c k.cu")).fails("may not name a client certificate");
}

#[test]
fn another_users_file_is_not_obeyed() {
    let space = Space::new();
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(space.write("fatcc.toml", "nonsense").path("fatcc.toml"), Some(1), None)
            .unwrap();
    } else {
        std::os::unix::fs::symlink("/etc/passwd", space.path("fatcc.toml")).unwrap();
    }
    space.fatcc(&format!("{HIP} -c k.cu")).ok().says("belongs to another user");
}
