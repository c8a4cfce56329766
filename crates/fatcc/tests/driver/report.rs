//! `fatcc cache report` and `cache why`, for builds under make and ninja.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::faults::eventually;
use crate::preambles::{COMMON, sharing};
use crate::space::{CUDA, HIP, Space};

/// Runs a command with no ancestor, since Cargo would count as the build's outermost tool.
fn build(space: &Space, command: &str) {
    let orphan =
        format!("while kill -0 $$; do sleep 0.01; done; {command}; echo $? >.status; mv .status .done");
    space.script(".build", &format!("({orphan}) >.log 2>&1 &"));
    space.run("./.build").ok();
    eventually("the build ends", || space.path(".done").exists());
    assert_eq!(space.text(".done"), "0\n", "{}", space.text(".log"));
    std::fs::remove_file(space.path(".done")).unwrap();
}

fn report(space: &Space, flags: &str) -> Value {
    serde_json::from_str(&space.fatcc(&format!("cache report --json {flags}")).ok().stdout).unwrap()
}

fn names<'a>(report: &'a Value, table: &str) -> BTreeSet<&'a str> {
    let rows = report[table].as_array().unwrap().iter();
    rows.map(|row| row["name"].as_str().unwrap().rsplit('/').next().unwrap()).collect()
}

#[test]
fn a_report_covers_one_whole_build() {
    let space = sharing(COMMON, "", "__global__ void k() {}");
    space.fatcc("cache report").fails("remembers no such build");
    space.write("Makefile", format!("all: k.o\n\t$(MAKE) sibling.o\n%.o: %.cu\n\tfatcc {HIP} -c $<\n"));
    let rules = format!(
        "rule cc\n  command = fatcc {HIP} -c $in\nbuild k.o: cc k.cu\nbuild sibling.o: cc sibling.cu\n"
    );
    space.write("build.ninja", rules);
    build(&space, "make -j2");
    let cold = report(&space, "");
    assert_eq!(
        (&cold["version"], &cold["commands"], &cold["hits"]),
        (&1.into(), &2.into(), &0.into()),
        "{cold:#}"
    );
    assert_eq!(names(&cold, "files"), ["k.cu", "sibling.cu"].into());
    assert!(names(&cold, "targets").is_superset(&["gfx1030", "gfx90a:xnack+", "host"].into()), "{cold:#}");
    assert_eq!(cold["preambles"]["used"], 6);
    for table in ["files", "targets", "steps"] {
        let rows = cold[table].as_array().unwrap();
        let sum: f64 = rows.iter().map(|row| row["time"].as_f64().unwrap()).sum();
        assert!((sum - cold["tool_time"].as_f64().unwrap()).abs() < 1e-3, "{table}: {cold:#}");
        assert!(rows[0]["peak_memory"].as_u64().unwrap() > 10 << 20, "{table}: {cold:#}");
        let [cpu, tools] = ["cpu_time", "tool_time"].map(|name| cold[name].as_f64().unwrap());
        assert!(0.0 < cpu && cpu < 1.1 * tools, "{cold:#}");
    }
    space.fatcc("cache report").ok().says("What would save most").says("Build for one GPU");
    space.fatcc("cache why k.cu").ok().says("preamble (gfx1030): built, used (cost ").says(" ms)");

    build(&space, "ninja");
    let warm = report(&space, "");
    assert!(warm["misses"] == 0 && warm["saved_by_cache"].as_f64().unwrap() > 0.0, "{warm:#}");
    assert_eq!(report(&space, "--build 2"), cold);

    space.append("common.h", "int changed();\n");
    build(&space, "make -B");
    assert_eq!(names(&report(&space, "--trace t.json"), "miss_reasons"), ["common.h changed"].into());
    space.fatcc("cache report").says("2 files were compiled again because");
    let trace: Value = serde_json::from_slice(&space.read("t.json")).unwrap();
    let sources =
        trace["traceEvents"].as_array().unwrap().iter().filter_map(|event| event["args"]["source"].as_str());
    assert_eq!(BTreeSet::from_iter(sources), ["k.cu", "sibling.cu"].into());

    space.fatcc("cache clear").ok();
    space.fatcc("cache report").fails("remembers no such build");
}

#[test]
fn waits_for_slots_and_for_memory_are_told_apart() {
    for (variables, wait, no_wait) in [
        ("FATCC_JOBS=1", "waited_for_slots", "waited_for_memory"),
        ("FATCC_JOBS=8 FATCC_MEMORY=1M", "waited_for_memory", "waited_for_slots"),
    ] {
        let space = Space::new();
        space.run(&format!("env {variables} fatcc {HIP} -c k.cu")).ok();
        let report = report(&space, "");
        assert!(report[wait].as_f64() > report[no_wait].as_f64(), "{report:#}");
    }
}

#[test]
fn names_stay_text_in_a_browser() {
    let (space, name) = (Space::new(), "<img src=x onerror=alert(1)> &amp; <h1>é.cu");
    space.write(name, space.read("k.cu")).fatcc(&format!("{HIP} -c '{name}' -o k.o")).ok();
    space.fatcc("cache report --html page.html").ok().says(name);

    // The page forbids scripts, so another one looks at it.
    let probe = "<iframe src=page.html onload=\"const page = this.contentDocument; document.body.textContent = JSON.stringify({\
        cell: encodeURIComponent(page.querySelector('td').textContent), tip: encodeURIComponent(page.querySelector('rect title').textContent),\
        width: Math.max(...[...page.querySelectorAll('rect')].map(bar => bar.getBoundingClientRect().width)),\
        headings: page.querySelectorAll('h1').length, others: page.querySelectorAll('img, script, link, [src], [href]').length})\"\
        width=1000></iframe>";
    space.write("probe.html", probe);
    let flags = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --user-data-dir=.tmp/browser \
                 --disable-background-networking --no-proxy-server '--host-resolver-rules=MAP * ~NOTFOUND'";
    let dom =
        space.run(&format!("chromium {flags} --dump-dom file://{}/probe.html", space.root())).ok().stdout;
    let seen: Value = serde_json::from_str(&dom[dom.find('{').unwrap()..=dom.rfind('}').unwrap()]).unwrap();
    let encoded = "%3Cimg%20src%3Dx%20onerror%3Dalert(1)%3E%20%26amp%3B%20%3Ch1%3E%C3%A9.cu";
    assert!(seen["cell"] == encoded && seen["tip"].as_str().unwrap().contains(encoded), "{seen}");
    assert!(seen["headings"] == 1 && seen["others"] == 0 && seen["width"].as_f64().unwrap() > 10.0, "{seen}");
}

#[test]
fn a_time_trace_is_kept_for_each_pass() {
    let space = Space::new().with_clang(22);
    let added = space.added_by(|| _ = space.fatcc(&format!("{CUDA} -ftime-trace -c k.cu")).ok());
    let profiles: Vec<&String> = added.iter().filter(|name| name.ends_with(".json")).collect();
    assert_eq!(profiles.len(), 3, "{added:?}");
    space.fatcc(&format!("{CUDA} -ftime-trace -c k.cu")).ok();
    assert!(profiles.iter().all(|name| space.text(name).contains("\"ExecuteCompiler\"")));
}
