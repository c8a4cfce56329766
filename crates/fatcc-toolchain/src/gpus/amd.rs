//! Reading AMD's GPUs from the kernel's topology, filtered as ROCr and then HIP filter them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use fatcc_target::amd::Feature;
use fatcc_target::{Processor, Target, TargetId};

use super::VisibleGpu;
use crate::Search;
use crate::search::versioned;

const SRAMECC_IS_ON: u64 = 0x0400_0000;
const ASIC_REVISION: u64 = 0x03c0_0000;

#[derive(Clone)]
struct Node {
    /// `None` if `HSA_OVERRIDE_GFX_VERSION` names no processor. ROCr's list counts it, and HIP never sees it.
    gpu: Option<VisibleGpu>,
    /// `GPU-` and sixteen hex digits in lower case.
    uuid: String,
    /// The GPU itself, whatever `HSA_OVERRIDE_GFX_VERSION` makes of it.
    version: u32,
    render_minor: u64,
}

/// The AMD GPUs that a HIP program would see.
pub fn amd_gpus(search: &Search<'_>) -> Result<Vec<VisibleGpu>, String> {
    let default = || search.root.join("sys/devices/virtual/kfd/kfd/topology");
    let copy = search.kfd_topology.clone();
    let topology = copy.clone().unwrap_or_else(default);
    let variable = |name: &str| (search.variables)(name).map(|value| value.to_string_lossy().into_owned());

    let mut nodes = Vec::new();
    for (number, folder) in versioned(&topology.join("nodes"), "").iter().rev() {
        nodes.extend(read_node(number[0], folder, &variable)?);
    }
    // A container may be shown every GPU, and be given the render nodes of some. A copied topology says
    // nothing of this machine's.
    let has_render_node =
        |node: &Node| search.root.join(format!("dev/dri/renderD{}", node.render_minor)).exists();
    nodes.retain(|node| copy.is_some() || has_render_node(node));

    let noretry =
        fs::read_to_string(search.root.join("sys/module/amdgpu/parameters/noretry")).unwrap_or_default();
    let xnack = xnack_is_on(&nodes, switch(variable("HSA_XNACK")), noretry.trim() == "0");
    if let Some(list) = variable("ROCR_VISIBLE_DEVICES") {
        nodes = visible_to_rocr(&nodes, &list);
    }
    nodes.retain(|node| node.gpu.is_some());
    // HIP reads an empty variable as a space, which is a list that names nothing.
    if let Some(list) = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].into_iter().find_map(variable) {
        nodes = visible_to_hip(&nodes, &list);
    }
    let with_xnack = |VisibleGpu { name, target }| match target {
        Target::Amd(id) if is_known_to_have(id.processor, Feature::Xnack) => {
            VisibleGpu { name, target: Target::Amd(id.with(Feature::Xnack, Some(xnack))) }
        }
        _ => VisibleGpu { name, target },
    };
    Ok(nodes.into_iter().filter_map(|node| node.gpu).map(with_xnack).collect())
}

fn is_known_to_have(processor: &Processor, feature: Feature) -> bool {
    processor.is_listed() && processor.features.contains(&feature)
}

fn switch(value: Option<String>) -> Option<bool> {
    value.filter(|value| value == "0" || value == "1").map(|value| value == "1")
}

/// The kernel gives a process one mode, which all its GPUs must allow, hidden ones too. `retries` is
/// whether it was booted with `amdgpu.noretry=0`.
fn xnack_is_on(nodes: &[Node], asked: Option<bool>, retries: bool) -> bool {
    let allows = |node: &Node| match node.version {
        ..90_000 => true,
        // gfx90a, gfx942 and gfx950 can switch for each process.
        90_010 | 90_400..100_000 if asked.is_some() => true,
        90_000..100_000 => retries,
        _ => false,
    };
    asked.unwrap_or(retries) && nodes.iter().all(allows)
}

/// `None` for a CPU. A GPU that is newer than the tables has its number all the same.
fn read_node(
    number: u32,
    folder: &Path,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Option<Node>, String> {
    // A container is refused the nodes that it was not given.
    let properties = fs::read_to_string(folder.join("properties")).unwrap_or_default();
    let property = |name: &str| {
        let value = properties.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.and_then(|value| value.trim().parse::<u64>().ok()).unwrap_or(0)
    };
    let version = u32::try_from(property("gfx_target_version")).unwrap_or(0);
    if version == 0 {
        return Ok(None);
    }
    let names = [format!("HSA_OVERRIDE_GFX_VERSION_{number}"), "HSA_OVERRIDE_GFX_VERSION".to_owned()];
    let processor =
        match names.iter().find_map(|name| Some((name, variable(name).filter(|value| !value.is_empty())?))) {
            Some((name, value)) => {
                let [major, minor, step] = parse_override(&value)
                    .ok_or_else(|| format!("{name} is '{value}', not three numbers such as 10.3.0"))?;
                Processor::numbered(major, minor, step)
            }
            // Its first stepping has a target of its own, if the runtime is asked for that.
            None if version == 120_500
                && property("capability") & ASIC_REVISION == 0
                && switch(variable("HSA_DISABLE_GFX12_STRICT")) == Some(false) =>
            {
                Processor::named("gfx1250-strict")
            }
            None => {
                let name = format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100);
                let unknown = || {
                    format!("fatcc cannot name the GPU of KFD's node {number}, whose version is {version}")
                };
                Some(Processor::named_or_unlisted(&name).ok_or_else(unknown)?)
            }
        };

    let sramecc =
        switch(variable("HSA_ENABLE_SRAMECC")).unwrap_or(property("capability") & SRAMECC_IS_ON != 0);
    let id = |processor| {
        TargetId::any(processor)
            .with(Feature::SramEcc, is_known_to_have(processor, Feature::SramEcc).then_some(sramecc))
    };
    let name = fs::read_to_string(folder.join("name")).unwrap_or_default().trim().to_owned();
    Ok(Some(Node {
        gpu: processor.map(|processor| VisibleGpu { name, target: Target::Amd(id(processor)) }),
        uuid: format!("GPU-{:016x}", property("unique_id")),
        version,
        render_minor: property("drm_render_minor"),
    }))
}

fn parse_override(text: &str) -> Option<[u32; 3]> {
    let numbers: Vec<u32> = text.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    <[u32; 3]>::try_from(numbers)
        .ok()
        .filter(|&[major, minor, step]| major <= 63 && minor <= 255 && step <= 255)
}

/// The nodes that ROCr's list of indices and UUID prefixes picks. An invalid or repeated item ends it.
fn visible_to_rocr(nodes: &[Node], list: &str) -> Vec<Node> {
    let mut picked = Vec::new();
    for item in list.split(',').map(|item| item.trim().to_ascii_lowercase()) {
        let by_uuid: Vec<usize> = (0..nodes.len())
            .filter(|&index| item.len() > 4 && nodes[index].uuid.to_ascii_lowercase().starts_with(&item))
            .collect();
        let index = if let [only] = by_uuid[..] { Some(only) } else { item.parse().ok() };
        match index.filter(|index| *index < nodes.len() && !picked.contains(index)) {
            Some(index) => picked.push(index),
            None => break,
        }
    }
    picked.into_iter().map(|index| nodes[index].clone()).collect()
}

/// HIP's list skips a repeated item, and ends at one that is not spelled exactly, as after a space.
fn visible_to_hip(nodes: &[Node], list: &str) -> Vec<Node> {
    let index_of = |item: &str| {
        let is_meant = |(index, node): (usize, &Node)| {
            item == index.to_string() || (item.starts_with("GPU-") && node.uuid.starts_with(item))
        };
        nodes.iter().enumerate().position(is_meant)
    };
    let mut seen = BTreeSet::new();
    let picked = list.split(',').map_while(index_of).filter(|&index| seen.insert(index));
    picked.map(|index| nodes[index].clone()).collect()
}
