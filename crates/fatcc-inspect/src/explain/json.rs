//! The findings for programs.

use std::collections::BTreeSet;

use serde::Serialize;

use super::findings::{Findings, Status};
use super::subjects::Subject;

#[derive(Serialize)]
pub struct Explanation<'a> {
    pub loads: bool,
    pub results: Vec<FileOnGpu<'a>>,
    pub advice: Vec<String>,
}

#[derive(Serialize)]
pub struct FileOnGpu<'a> {
    path: &'a str,
    gpu: &'a str,
    target: String,
    verdict: Status,
    groups: Vec<GroupJson<'a>>,
    notes: &'a BTreeSet<String>,
}

#[derive(Serialize)]
struct GroupJson<'a> {
    verdict: Status,
    summary: &'a str,
    details: &'a [String],
    rebuild_for: Option<String>,
    units: Vec<UnitJson<'a>>,
    /// Those that are lost, mangled.
    kernels: &'a BTreeSet<String>,
}

#[derive(Serialize)]
struct UnitJson<'a> {
    number: usize,
    source: Option<&'a str>,
}

pub fn result<'a>(path: &'a str, subject: &'a Subject, findings: &'a Findings) -> FileOnGpu<'a> {
    let groups = findings.groups.iter().map(|(fate, group)| GroupJson {
        verdict: fate.status,
        summary: &fate.summary,
        details: &fate.details,
        rebuild_for: fate.rebuild_for.map(|target| target.to_string()),
        units: group
            .units
            .iter()
            .map(|(number, source)| UnitJson { number: *number, source: source.as_deref() })
            .collect(),
        kernels: &group.kernels,
    });
    FileOnGpu {
        path,
        gpu: &subject.label,
        target: subject.gpu.to_string(),
        verdict: findings.status(),
        groups: groups.collect(),
        notes: &findings.notes,
    }
}
