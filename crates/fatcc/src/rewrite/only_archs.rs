//! The setting `only_archs`. It rewrites a command, to keep of its targets those that some GPUs would load.

use std::collections::BTreeSet;
use std::ffi::OsString;

use fatcc_options::TargetEdit;
use fatcc_target::select::{Code, Gpu, Runtime, select};
use fatcc_target::{Target, Vendor};

use super::syntax::Syntax;
use crate::machine;
use crate::settings::Settings;

const OF_NVCC: [&str; 2] = ["-gencode", "--generate-code"];
const OF_CLANG: [&str; 3] = ["--offload-arch", "--cuda-gpu-arch", "--amdgpu-target"];

/// An image that a command asks for.
struct WantedImage {
    /// The place of its flag among the words.
    place: usize,
    code: Code,
    /// A flag that asks for it alone.
    flag: String,
}

fn code_of(name: &str) -> Option<Code> {
    // The link makes a cubin of such IR.
    Some(match Target::parse_or_unlisted(&name.replace("lto_", "sm_")).ok()? {
        Target::Sm(sm) => Code::cubin(sm),
        Target::Compute(sm) => Code::Ptx { sm, isa: None },
        Target::Amd(id) => Code::Amd(id),
    })
}

/// Each name in the value of a flag, with a flag for it alone.
fn names_in<'v>(flag: &str, value: &'v str, syntax: Syntax) -> Option<Vec<(&'v str, String)>> {
    if syntax == Syntax::Gcc {
        return Some(value.split(',').map(|name| (name, format!("{flag}={name}"))).collect());
    }
    let (arch, codes) = value.split_once(",code=")?;
    let names = codes.split([',', '[', ']', '"', '\\', ' ']).filter(|name| !name.is_empty());
    Some(names.map(|name| (name, format!("{flag}={arch},code={name}"))).collect())
}

fn gpus(settings: &Settings, vendor: Vendor) -> Vec<Gpu> {
    let targets = settings.only_archs.iter().flat_map(|edit| match *edit {
        TargetEdit::Add(target) => vec![target],
        _ => Vec::from_iter(
            machine::gpus(settings, None, &[vendor])
                .into_iter()
                .flat_map(|listing| listing.gpus)
                .map(|gpu| gpu.target),
        ),
    });
    targets.filter_map(|target| Gpu::try_from(target).ok()).flat_map(Gpu::modes).collect()
}

/// `None` if the command has nothing for those GPUs, or names a target in a way that is not understood.
pub(super) fn rewrite(args: &[OsString], settings: &Settings, syntax: Syntax) -> Option<Vec<OsString>> {
    (!settings.only_archs.is_empty()).then_some(())?;
    let flags = if syntax == Syntax::Nvcc { &OF_NVCC[..] } else { &OF_CLANG[..] };
    let (all, mut others, mut images) = (syntax.expand(args)?, Vec::new(), Vec::new());
    let mut words = all.iter();
    while let Some(word) = words.next() {
        let text = word.to_str().unwrap_or_default();
        let (flag, joined) = text.split_once('=').map_or((text, None), |(flag, value)| (flag, Some(value)));
        if flag.starts_with("--no-offload-arch") || flag.starts_with("--no-cuda-gpu-arch") {
            return None;
        } else if !flags.contains(&flag) {
            others.push(word.clone());
            continue;
        }
        for (name, flag) in names_in(flag, joined.or_else(|| words.next()?.to_str())?, syntax)? {
            images.push(WantedImage { place: others.len(), code: code_of(name)?, flag });
        }
    }

    let codes = Vec::from_iter(images.iter().map(|image| image.code));
    let vendors = BTreeSet::from_iter(
        codes.iter().map(|code| if let Code::Amd(_) = code { Vendor::Amd } else { Vendor::Nvidia }),
    );
    let gpus = vendors
        .into_iter()
        .flat_map(|vendor| gpus(settings, vendor).into_iter().filter(move |gpu| gpu.vendor() == vendor));
    let choices = Vec::from_iter(gpus.map(|gpu| select(&codes, gpu, &Runtime::default()).ok()));
    // A GPU for which clang makes no cubin may load the PTX that it embeds.
    if choices.iter().all(Option::is_none)
        || (syntax == Syntax::Gcc && !matches!(codes[0], Code::Amd(_)) && choices.contains(&None))
    {
        return None;
    }
    let loaded = Vec::from_iter(
        choices
            .into_iter()
            .flatten()
            .flat_map(|choice| choice.rivals.into_iter().chain([choice.index]))
            .map(|index| codes[index]),
    );
    for image in images.into_iter().rev().filter(|image| loaded.contains(&image.code)) {
        others.insert(image.place, image.flag.into());
    }
    Some(others)
}
