//! Real tools on a real farm.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fatcc_remote::{FarmConnection, PortableTool, RemoteAction};
use fatcc_testkit::servers::{self, Certificates, SECRET};
use fatcc_testkit::{cuda12, llvm, run};

use crate::{Run, fails, farm, in_parallel, input, noise, server_at};

const KERNEL: &str = r#"
define ptx_kernel void @twice(ptr %p) {
  %x = load float, ptr %p
  %y = fadd float %x, %x
  store float %y, ptr %p
  ret void
}"#;

fn action(program: &Path, arguments: &[&str], inputs: &[(&str, &Path)], output: &str) -> RemoteAction {
    let tool = PortableTool::of(program).unwrap();
    let files = tool.files.iter().map(|(path, source)| (path.as_str(), source.as_path()));
    RemoteAction {
        inputs: files.chain(inputs.iter().copied()).map(|(path, source)| input(path, source)).collect(),
        arguments: tool.launch.iter().cloned().chain(arguments.iter().map(|word| word.to_string())).collect(),
        environment: Vec::new(),
        outputs: vec![output.into()],
    }
}

fn copy(source: &Path) -> RemoteAction {
    action("/bin/cp".as_ref(), &["in/a", "out/deep/b"], &[("in/a", source)], "out/deep/b")
}

/// Runs a tool here and on the farm, and requires the same exit code, messages and output.
fn compare(
    farm: &FarmConnection,
    folder: &Path,
    program: &Path,
    line: &str,
    source: &str,
    output: &str,
) -> i32 {
    let arguments: Vec<_> = line.split(' ').chain([source, "-o", output]).collect();
    let remote = farm.run(&action(program, &arguments, &[(source, &folder.join(source))], output)).unwrap();
    let local = Command::new(program).args(arguments).current_dir(folder).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&remote.stderr), String::from_utf8_lossy(&local.stderr));
    assert_eq!((Some(remote.exit_code), remote.stdout), (local.status.code(), local.stdout));
    assert_eq!(
        remote.outputs,
        Vec::from_iter(fs::read(folder.join(output)).map(|bytes| (output.into(), bytes)))
    );
    remote.exit_code
}

#[test]
fn compilers_give_what_they_give_here() {
    let (server, folder) = (servers::buildbox(), tempfile::tempdir().unwrap());
    let (farm, folder) = (farm(&server.url_with("timeout=30")), folder.path());
    fs::write(folder.join("kernel.ll"), KERNEL).unwrap();
    fs::write(folder.join("broken"), "not a program\n").unwrap();

    let back_end = "-cc1 -triple nvptx64-nvidia-cuda -target-cpu sm_80 -O3 -S -x ir";
    for major in [19, 22] {
        assert_eq!(compare(&farm, folder, &llvm(major, "clang"), back_end, "kernel.ll", "kernel.ptx"), 0);
    }
    assert_ne!(compare(&farm, folder, &llvm(22, "clang"), back_end, "broken", "broken.ptx"), 0);

    let ptxas = cuda12().join("bin/ptxas");
    assert_eq!(compare(&farm, folder, &ptxas, "-arch sm_80 -O3", "kernel.ptx", "kernel.cubin"), 0);
    assert_ne!(compare(&farm, folder, &ptxas, "-arch sm_80 -O3", "broken", "broken.cubin"), 0);
}

#[test]
fn files_of_every_size_go_and_come_back_through_tls() {
    let (server, certificates) = (servers::buildbox(), Certificates::generate());
    let (proxy, folder) = (servers::tls_proxy(&server, &certificates), tempfile::tempdir().unwrap());
    let keyless = proxy.url().replace(&format!("header.x-api-key={SECRET}&"), "");
    let header = format!("x-api-key={SECRET}");
    let keyed =
        FarmConnection::open(&server_at(&keyless, &[("FATCC_REMOTE_EXEC_HEADERS", &header)])).unwrap();
    in_parallel(4, |index| {
        let (source, bytes) =
            (folder.path().join(index.to_string()), noise([0, 10, 4_100_000, 9_000_001][index]));
        fs::write(&source, &bytes).unwrap();
        assert!(keyed.run(&copy(&source)).unwrap().outputs == [("out/deep/b".into(), bytes)]);
    });
    fails(farm(&keyless).run(&copy(&folder.path().join("0"))), "check the credentials");
}

#[test]
fn an_emptied_store_is_filled_again() {
    let (server, folder) = (servers::buildbox(), tempfile::tempdir().unwrap());
    let (farm, source) = (farm(&server.url()), folder.path().join("source"));
    for text in ["first", "second", "second"] {
        fs::write(&source, text).unwrap();
        assert_eq!(farm.run(&copy(&source)).unwrap().outputs[0].1, text.as_bytes());
        for shard in fs::read_dir(server.store().join("cas/objects")).unwrap() {
            fs::read_dir(shard.unwrap().path())
                .unwrap()
                .for_each(|blob| fs::remove_file(blob.unwrap().path()).unwrap());
        }
    }
}

#[test]
fn a_long_action_outlasts_the_other_timeouts() {
    let server = servers::buildbox();
    let sleep = RemoteAction { outputs: Vec::new(), ..action("/bin/sleep".as_ref(), &["3"], &[], "") };
    assert_eq!(farm(&server.url_with("timeout=2&queue-timeout=2")).run(&sleep).unwrap().exit_code, 0);
}

#[test]
fn a_portable_tool_is_the_same_wherever_it_is_installed() {
    let folder = tempfile::tempdir().unwrap();
    let elsewhere = folder.path().join("odd (0x1) place/cp");
    fs::create_dir(elsewhere.parent().unwrap()).unwrap();
    fs::copy("/bin/cp", &elsewhere).unwrap();
    let (here, there) =
        (PortableTool::of("/bin/cp".as_ref()).unwrap(), PortableTool::of(&elsewhere).unwrap());
    assert_eq!(here.launch, there.launch);
    assert!(here.files.iter().map(|file| &file.0).eq(there.files.iter().map(|file| &file.0)));
    assert_eq!(serde_json::from_str::<PortableTool>(&serde_json::to_string(&there).unwrap()).unwrap(), there);
}

#[test]
fn static_programs_go_alone_and_incomplete_ones_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().canonicalize().unwrap().join(name);
    let link =
        |line: &str| run(folder.path(), llvm(22, "clang"), line.split(' ').chain(["-nostdlib", "start.c"]));
    fs::write(path("start.c"), "void _start(void) {}").unwrap();
    link("-static -o alone");
    let files: Vec<(String, PathBuf)> = vec![("tools/alone/bin/alone".into(), path("alone"))];
    assert_eq!(
        PortableTool::of(&path("alone")).unwrap(),
        PortableTool { launch: vec![files[0].0.clone()], files }
    );

    link("-shared -o libgone.so");
    link("-L. -lgone -o needy");
    fails(PortableTool::of(&path("needy")), "libgone.so");
    fails(PortableTool::of(&path("start.c")), "not a 64-bit ELF program");
    fails(PortableTool::of(&path("absent")), "No such file");
}
