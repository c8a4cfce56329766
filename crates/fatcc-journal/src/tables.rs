//! A summary as sentences and tables, for a terminal or a page.

use std::path::Path;

use bytesize::ByteSize;

use crate::summary::{Share, Summary};

/// The first column is text, and the others are figures.
pub(crate) struct Table {
    pub headings: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.0} ms", seconds * 1e3),
        ..300.0 => format!("{seconds:.1} s"),
        _ => format!("{:.1} min", seconds / 60.0),
    }
}

pub(crate) fn overview(summary: &Summary) -> Vec<(&'static str, String)> {
    let Summary { commands, failed_commands, cores, hits, misses, .. } = summary;
    let failed = if *failed_commands > 0 { format!(", {failed_commands} failed") } else { String::new() };
    let farm = if summary.farm_time > 0.0 {
        format!(", and {} on the farm", duration(summary.farm_time))
    } else {
        String::new()
    };
    let at_once = summary.tool_time / summary.wall_time.max(1e-6);
    let [slots, memory, preambles] =
        [summary.waited_for_slots, summary.waited_for_memory, summary.waited_for_preambles].map(duration);
    let mut facts = vec![
        ("Compiles", summary.compiles.to_string()),
        ("Commands", format!("{commands} in {}{failed}", duration(summary.wall_time))),
        (
            "Tools",
            format!("{} here, {at_once:.1} at a time on {cores} cores{farm}", duration(summary.tool_time)),
        ),
        ("Steps waited", format!("{slots} for slots, {memory} for memory, {preambles} for preambles")),
        (
            "Cache",
            format!("{hits} steps hit and {misses} missed; it saved {}", duration(summary.saved_by_cache)),
        ),
    ];
    if !summary.preambles.is_empty() {
        let fates: Vec<String> =
            summary.preambles.iter().map(|(fate, count)| format!("{count} {fate}")).collect();
        let [saved, cost] = [summary.saved_by_preambles, summary.preamble_time].map(duration);
        facts.push(("Preambles", format!("{}; they saved {saved} and cost {cost}", fates.join(", "))));
    }
    let lists = [("Given to nvcc", &summary.given_to_nvcc), ("Passed through", &summary.passed_through)];
    for (label, (reason, sources)) in
        lists.into_iter().flat_map(|(label, list)| list.iter().map(move |item| (label, item)))
    {
        let others =
            if sources.len() > 1 { format!(" and {} more", sources.len() - 1) } else { String::new() };
        facts.push((
            label,
            format!("{}{others}: {reason}", sources.first().map_or("a link", |source| source)),
        ));
    }
    facts
}

pub(crate) fn tables(summary: &Summary, most: usize) -> Vec<Table> {
    let whole = (summary.tool_time + summary.farm_time).max(f64::MIN_POSITIVE);
    let table = |title: &'static str, shares: &[Share], counts_files: bool| {
        let row = |share: &Share| {
            let peak = if share.peak_memory == 0 {
                "-".to_owned()
            } else {
                ByteSize(share.peak_memory).display().si().to_string()
            };
            let cells = [
                share.name.clone(),
                duration(share.time),
                format!("{:.0}%", 100.0 * share.time / whole),
                peak,
            ];
            cells.into_iter().chain(counts_files.then(|| share.files.to_string())).collect()
        };
        Table {
            headings: [title, "time", "share", "peak memory"]
                .into_iter()
                .chain(counts_files.then_some("files"))
                .collect(),
            rows: shares.iter().take(most).map(row).collect(),
        }
    };
    let mut tables = vec![
        table("File", &without_common_folder(&summary.files), false),
        table("Target", &summary.targets, true),
        table("Step", &summary.steps, true),
        table("Why it was compiled", &summary.miss_reasons, true),
    ];
    tables.retain(|table| !table.rows.is_empty());
    tables
}

fn without_common_folder(files: &[Share]) -> Vec<Share> {
    let paths = || files.iter().map(|file| Path::new(&file.name)).filter(|path| path.is_absolute());
    let mut folders = paths().next().into_iter().flat_map(|first| first.ancestors().skip(1));
    let common = folders.find(|folder| paths().all(|path| path.starts_with(folder))).unwrap_or(Path::new(""));
    let shortened = |file: &Share| match Path::new(&file.name).strip_prefix(common) {
        Ok(rest) => Share { name: rest.display().to_string(), ..file.clone() },
        Err(_) => file.clone(),
    };
    files.iter().map(shortened).collect()
}
