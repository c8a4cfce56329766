//! Shared caches against real servers, and servers of either kind that fail.

use std::fs;
use std::net::TcpListener;

use fatcc_testkit::servers;

use crate::space::{CUDA, HIP, Space};

/// Another machine has its own cache, checkout and place for the toolkit.
fn second_machine_only_downloads(url: &str) {
    let machines = [(); 2].map(|()| Space::new().with_clang(22).with("FATCC_REMOTE_CACHE", url));
    machines[1].run(&format!("cp -a {} cuda", fatcc_testkit::cuda12_classic().display())).ok();
    let args = "-nogpuinc -O2 --offload-arch=sm_90 -cuid=unit -c k.cu";
    assert_eq!(machines[0].work(args).count("ptxas"), 1);
    let work = machines[1].work(&format!("--cuda-path={}/cuda {args}", machines[1].root()));
    assert!(work.0.iter().all(|activity| activity.starts_with("plan")), "{:?}", work.0);
    assert!(machines[0].read("k.o") == machines[1].read("k.o"));
}

#[test]
fn redis_http_s3_an_action_cache_and_a_folder() {
    for start in [servers::redis, servers::nginx, servers::s3, servers::buildbox] {
        let server = start();
        second_machine_only_downloads(&server.url());
    }
    second_machine_only_downloads(&Space::new().root());
}

#[test]
fn a_read_only_cache_gets_nothing_and_wrong_bytes_cost_one_warning() {
    let shared = Space::new();
    let url = format!("file://{}/shared", shared.root());
    fs::create_dir(shared.path("shared")).unwrap();
    Space::new().with("FATCC_REMOTE_CACHE", format!("{url}?read-only")).fatcc(&format!("{HIP} -c k.cu")).ok();
    assert_eq!(fs::read_dir(shared.path("shared")).unwrap().count(), 0);

    let machine = || Space::new().with("FATCC_REMOTE_CACHE", &url);
    machine().like_clang(19, &format!("{HIP} k.cu"));
    let entries: Vec<_> = shared.run("find shared -type f").ok().stdout.lines().map(str::to_owned).collect();
    let first = shared.read(&entries[0]);
    entries.iter().for_each(|entry| _ = shared.write(entry, &first));
    let space = machine();
    assert_eq!(
        space
            .fatcc(&format!("{HIP} -cuid=unit -c k.cu"))
            .ok()
            .says("did not match its digest")
            .stderr
            .lines()
            .count(),
        1
    );
    space.like_clang(19, &format!("{HIP} k.cu"));
}

#[test]
fn a_server_that_is_down_or_silent_costs_one_warning() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for address in [silent.local_addr().unwrap(), closed] {
        for (variable, url) in [
            ("FATCC_REMOTE_CACHE", format!("http://user:hunter2@{address}/c?timeout=1")),
            ("FATCC_REMOTE_EXEC", format!("grpc://{address}?timeout=1&header.key=hunter2")),
        ] {
            let space =
                Space::new().with_clang(22).with(variable, url).with("FATCC_REMOTE_PLACEMENT", "farm");
            let ran = space
                .fatcc(&format!("{CUDA} -cuid=unit --trace=trace.json -c k.cu"))
                .ok()
                .says(&format!("warning: {variable}"));
            assert!(
                ran.stderr.lines().count() == 1
                    && !(ran.stderr + &space.text("trace.json")).contains("hunter2")
            );
            space.like_clang(22, &format!("{CUDA} k.cu"));
        }
    }
}
