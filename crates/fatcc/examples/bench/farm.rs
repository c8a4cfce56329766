//! Build farms: what an action costs on a real one, and what many workers give on a simulated one.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use fatcc_testkit::simulation::{Conduct, SimulatedFarm};
use fatcc_testkit::{ggml_flags, servers};

use crate::Row;
use crate::builds::{THREE, ggml_source};
use crate::lab::{JOBS, Lab, fatcc, memory, nvcc, ours, profile, setting, spent, time};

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
    simulated(&fatcc(&THREE))
}

pub(crate) fn simulated_with_nvcc() -> Vec<Row> {
    simulated(&behind_fatcc(&THREE))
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

/// Heavy files of ggml: instances of its templates for multiplying matrices.
fn heavy_files(count: u64) -> Vec<PathBuf> {
    (1..=count)
        .map(|number| ggml_source(&format!("template-instances/mmf-instance-ncols_{number}")))
        .collect()
}

struct Simulation<'a> {
    lab: Lab,
    farm: SimulatedFarm,
    compiler: &'a str,
}

impl Simulation<'_> {
    /// The wall time and the CPU time of a build without the farm.
    fn local(&self) -> (f64, f64) {
        self.lab.empty_cache();
        let cpu = cpu_of_children();
        (time(&mut self.lab.make(JOBS, self.compiler, "local")), cpu_of_children() - cpu)
    }

    /// Has each action really run once, while no more run than there are cores.
    fn rehearse(&self) {
        self.lab.empty_cache();
        let url = format!("{}?queue-timeout=3600", self.farm.url);
        time(sending_all(&mut self.lab.make(JOBS, self.compiler, "farmed"), &url));
    }

    fn farmed(&self, name: &str, conduct: Conduct, (local, local_cpu): (f64, f64)) -> Row {
        let Self { lab, farm, compiler } = self;
        farm.state().reset(conduct);
        lab.empty_cache();
        let (mut make, cpu) = (lab.make(WIDE, compiler, "farmed"), cpu_of_children());
        let (wall, own_memory) =
            Lab::watch(make.env("FATCC_REMOTE_EXEC", &farm.url), private_memory_of_children);
        let (cpu, traffic) = (cpu_of_children() - cpu, farm.state().traffic.clone());
        eprintln!(
            "{name}: {cpu:.1} s of CPU here, {:.0}% of the local build's; {:.1} s of work on the farm; {} actions, {} at once, \
             {} really run; {} connections; {} kB sent per action; fatcc's own memory {} MB",
            100.0 * cpu / local_cpu,
            traffic.work.as_secs_f64(),
            traffic.actions,
            traffic.most_actions_at_once,
            traffic.actions_really_run,
            traffic.connections,
            traffic.bytes_received / traffic.actions.max(1) / 1000,
            own_memory / 1_000_000,
        );
        eprintln!("  {}", profile(&lab.report()));
        let path = if compiler.contains("nvcc") {
            lab.assert_same_device_code("farmed", "local");
            "nvcc"
        } else {
            lab.assert_same("farmed", "local");
            "clang"
        };
        Row::new(format!("{path}: heavy ggml files, 3 targets, simulation of {name}"), wall, "no farm", local)
    }
}

fn simulated(compiler: &str) -> Vec<Row> {
    let simulation = Simulation { lab: Lab::new(), farm: SimulatedFarm::start(Conduct::with(2)), compiler };
    // nvcc gives a source with no external name a new module id each time, and the farm would have to run it again.
    simulation.lab.write("name.h", "int external_name = 1;\n");
    let flags = format!("{} -include {}", ggml_flags().join(" "), simulation.lab.path("name.h").display());
    let choose = |count| simulation.lab.write_makefile(&heavy_files(count), &flags);
    choose(setting("FATCC_BENCH_FILES", 8));
    let local = simulation.local();
    simulation.rehearse();
    let mut rows = Vec::from_iter(
        [8, 64, 512]
            .map(|workers| simulation.farmed(&format!("{workers} workers"), Conduct::with(workers), local)),
    );
    choose(2);
    let (local, slow) = (simulation.local(), Conduct { slowness: 20, ..Conduct::with(64) });
    rows.push(simulation.farmed("a farm that is 20 times as slow", slow, local));
    rows.push(simulation.farmed("a full farm", Conduct::with(0), local));
    rows
}
