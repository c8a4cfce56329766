//! Reading AMD's GPUs from the kernel's topology, filtered as ROCr and then HIP filter them.

use std::fs;
use std::path::Path;

use fatcc_target::amd::Feature;
use fatcc_target::{Processor, Target, TargetId};

use super::Gpu;
use crate::Search;
use crate::search::versioned;

const SRAMECC_IS_ON: u64 = 0x0400_0000;

#[derive(Clone)]
struct Node {
    gpu: Gpu,
    /// `GPU-` and sixteen hex digits, in lower case.
    uuid: String,
}

/// The AMD GPUs that a HIP program would see.
pub fn amd_gpus(search: &Search<'_>) -> Result<Vec<Gpu>, String> {
    let default = || search.root.join("sys/devices/virtual/kfd/kfd/topology");
    let topology = search.path_in("FATCC_KFD_TOPOLOGY").unwrap_or_else(default);
    let variable = |name: &str| (search.variables)(name).map(|value| value.to_string_lossy().into_owned());

    let mut nodes = Vec::new();
    for (number, folder) in versioned(&topology.join("nodes"), "").iter().rev() {
        nodes.extend(read_node(number[0], folder, &variable)?);
    }
    let hip = variable("HIP_VISIBLE_DEVICES").or_else(|| variable("CUDA_VISIBLE_DEVICES"));
    for list in [variable("ROCR_VISIBLE_DEVICES"), hip].into_iter().flatten() {
        nodes = visible(&nodes, &list);
    }
    Ok(nodes.into_iter().map(|node| node.gpu).collect())
}

/// `None` for a CPU, and for a GPU that the runtime would not know.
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
    let [major, minor, step] =
        match names.iter().find_map(|name| Some((name, variable(name).filter(|value| !value.is_empty())?))) {
            Some((name, value)) => parse_override(&value)
                .ok_or_else(|| format!("{name} is '{value}', not three numbers such as 10.3.0"))?,
            None => [version / 10_000, version / 100 % 100, version % 100],
        };
    let Some(processor) = Processor::numbered(major, minor, step) else { return Ok(None) };

    let switch = |name: &str| {
        variable(name).and_then(|value| ["0", "1"].contains(&value.as_str()).then(|| value == "1"))
    };
    let setting = |feature: Feature| match feature {
        Feature::SramEcc => {
            switch("HSA_ENABLE_SRAMECC").or(Some(property("capability") & SRAMECC_IS_ON != 0))
        }
        // Off unless asked for, on every kernel that was not booted with amdgpu.noretry=0.
        Feature::Xnack => switch("HSA_XNACK").or(Some(false)),
    };
    let id = processor
        .features
        .iter()
        .fold(TargetId::any(processor), |id, &feature| id.with(feature, setting(feature)));
    let name = fs::read_to_string(folder.join("name")).unwrap_or_default().trim().to_owned();
    Ok(Some(Node {
        gpu: Gpu { name, target: Target::Amd(id) },
        uuid: format!("gpu-{:016x}", property("unique_id")),
    }))
}

fn parse_override(text: &str) -> Option<[u32; 3]> {
    let numbers: Vec<u32> = text.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    <[u32; 3]>::try_from(numbers)
        .ok()
        .filter(|&[major, minor, step]| major <= 63 && minor <= 255 && step <= 255)
}

/// The nodes that a list of indices and UUID prefixes picks. An invalid or repeated item ends it.
fn visible(nodes: &[Node], list: &str) -> Vec<Node> {
    let mut picked = Vec::new();
    for item in list.split(',').map(|item| item.trim().to_ascii_lowercase()) {
        let by_uuid: Vec<usize> = (0..nodes.len())
            .filter(|&index| item.len() > 4 && nodes[index].uuid.starts_with(&item))
            .collect();
        let index = if let [only] = by_uuid[..] { Some(only) } else { item.parse().ok() };
        match index.filter(|index| *index < nodes.len() && !picked.contains(index)) {
            Some(index) => picked.push(index),
            None => break,
        }
    }
    picked.into_iter().map(|index| nodes[index].clone()).collect()
}
