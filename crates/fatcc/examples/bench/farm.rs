//! Build farms: what an action costs on a real one, and what many workers give on a simulated one.

use std::fs;
use std::process::Command;

use fatcc_testkit::simulation::{Conduct, SimulatedFarm};
use fatcc_testkit::{ggml, ggml_flags, servers};

use crate::Row;
use crate::builds::{THREE, ggml_source};
use crate::lab::{Lab, fatcc, memory, nvcc, ours, setting, spent, time};

const WIDE: usize = 200;

fn behind_fatcc(targets: &[&str]) -> String {
    format!("{} {}", ours("fatcc"), nvcc(targets))
}

fn sending_all<'a>(command: &'a mut Command, url: &str) -> &'a mut Command {
    command.env("FATCC_REMOTE_EXEC", url).env("FATCC_REMOTE_PLACEMENT", "farm")
}

/// Each step alone, here and on BuildBox, which has the tools already.
pub(crate) fn overhead() -> Vec<Row> {
    let (lab, server) = (Lab::new(), servers::buildbox());
    let mut rows = Vec::new();
    for (compiler, steps) in
        [(fatcc(&THREE[..1]), ["host pass", "ptxas"]), (behind_fatcc(&THREE[..1]), ["cicc", "host compile"])]
    {
        let [_, there, here] =
            [("arange", true), ("pool2d", true), ("pool2d", false)].map(|(name, is_sent)| {
                lab.empty_cache();
                let mut command = lab.command(&format!(
                    "{compiler} {} -c {}",
                    ggml_flags().join(" "),
                    ggml_source(name).display()
                ));
                command.env("FATCC_JOBS", "1").env("FATCC_PREAMBLE", "off");
                time(if is_sent { sending_all(&mut command, &server.url()) } else { &mut command });
                lab.report()
            });
        rows.extend(steps.map(|step| {
            Row::new(
                format!("{step} on BuildBox"),
                spent(&there, &[&format!("remote {step}")]),
                "here",
                spent(&here, &[step]),
            )
        }));
    }
    rows
}

pub(crate) fn simulated_with_clang() -> Vec<Row> {
    simulated("clang", &fatcc(&THREE))
}

pub(crate) fn simulated_with_nvcc() -> Vec<Row> {
    simulated("nvcc", &behind_fatcc(&THREE))
}

/// The seconds of CPU of the children that have ended: of themselves, and of all that they have waited for.
fn cpu_of_children() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").expect("this process");
    stat.split(' ').skip(15).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0
}

/// The memory of a process's children that is theirs alone.
fn private_memory_of_children(pid: u32) -> u64 {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    children
        .split_whitespace()
        .filter_map(|child| child.parse().ok())
        .map(|child| memory(child, "RssAnon:"))
        .sum()
}

/// ggml's heavy files are its instances of the templates for multiplying quantised matrices.
fn simulated(path: &str, compiler: &str) -> Vec<Row> {
    let lab = Lab::new();
    let instances = fs::read_dir(ggml().join("src/ggml-cuda/template-instances")).expect("ggml").flatten();
    let mut sources = Vec::from_iter(
        instances.map(|file| file.path()).filter(|file| file.to_string_lossy().contains("/mmq-")),
    );
    sources.sort();
    sources.truncate(setting("FATCC_BENCH_FILES", 8) as usize);
    lab.write_makefile(&sources, &ggml_flags().join(" "));
    let case =
        |farm: &str| format!("{path}: {} heavy ggml files, 3 targets, simulation of {farm}", sources.len());
    let assert_same = || {
        if path == "clang" {
            lab.assert_same("farmed", "local")
        } else {
            _ = lab.assert_same_device_code("farmed", "local")
        }
    };

    let cpu = cpu_of_children();
    let local = time(&mut lab.make(2, compiler, "local"));
    let local_cpu = cpu_of_children() - cpu;

    // Each action really runs once, while no more run than there are cores.
    let farm = SimulatedFarm::start(Conduct::with(2));
    let url = format!("{}?queue-timeout=3600", farm.url);
    lab.empty_cache();
    time(sending_all(&mut lab.make(2, compiler, "farmed"), &url));
    assert_same();

    let mut rows = Vec::new();
    for (name, conduct) in [
        ("8 workers", Conduct::with(8)),
        ("64 workers", Conduct::with(64)),
        ("512 workers", Conduct::with(512)),
        ("64 workers that are 20 times as slow", Conduct { slowness: 20, ..Conduct::with(64) }),
        ("a full farm", Conduct::with(0)),
    ] {
        farm.state().reset(conduct);
        lab.empty_cache();
        let (mut make, cpu) = (lab.make(WIDE, compiler, "farmed"), cpu_of_children());
        let (wall, own_memory) =
            Lab::watch(make.env("FATCC_REMOTE_EXEC", &farm.url), private_memory_of_children);
        assert_same();
        let (cpu, traffic, tools) =
            (cpu_of_children() - cpu, farm.state().traffic.clone(), lab.report()["tool_time"].as_f64());
        let (actions, work) = (traffic.actions.max(1), traffic.work.as_secs_f64());
        eprintln!(
            "{name}: {cpu:.1} s of CPU here ({:.0}% of the local build's), {:.1} s of tools here, {work:.1} s on the farm; \
             {} actions, {} at once, {} really run; {} connections; {} kB sent per action; fatcc's own memory {} MB",
            100.0 * cpu / local_cpu,
            tools.unwrap_or(0.0),
            traffic.actions,
            traffic.most_actions_at_once,
            traffic.actions_really_run,
            traffic.connections,
            traffic.bytes_received / actions / 1000,
            own_memory / 1_000_000,
        );
        rows.push(Row::new(case(name), wall, "no farm", local));
    }
    rows
}
