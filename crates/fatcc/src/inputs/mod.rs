//! Looking into the inputs, for the facts that the planner needs.

mod link_line;
mod linkable;
mod staged;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use fatcc_options::{Language, Request, Sides, Stage};
use fatcc_plan::{Facts, Plan};

use crate::Result;

pub(crate) use linkable::{members, unresolved_hip_symbols};

pub(crate) fn examine(request: &Request) -> Result<Facts> {
    let mut facts = Facts::default();
    for (index, input) in request.inputs.iter().enumerate().filter(|(_, input)| !input.is_stdin()) {
        let path = &input.path;
        let unreadable = |error: std::io::Error| format!("cannot read '{}': {error}", path.display());
        let found = path.metadata().map_err(unreadable)?;
        if found.is_dir() {
            return Err(format!("'{}' is a folder; name the files in it", path.display()).into());
        }
        // A pipe can be read only once, and that is for the compiler.
        if !found.is_file() {
            continue;
        }
        if matches!(input.language, Language::Gpu(_)) {
            let mut start = Vec::new();
            File::open(path).and_then(|file| file.take(2).read_to_end(&mut start)).map_err(unreadable)?;
            if matches!(start[..], [0xff, 0xfe] | [0xfe, 0xff] | [1..=255, 0] | [0, 1..=255]) {
                return Err(format!(
                    "'{}' is saved as UTF-16, which clang cannot read; save it as UTF-8",
                    path.display()
                )
                .into());
            }
        } else if fatcc_plan::straight_for(request).is_none() {
            let bytes = fatcc_inspect::map_file(path).map_err(unreadable)?;
            facts.staged.extend(
                staged::recognize(request, input, &bytes)
                    .map_err(|error| format!("'{}': {error}", path.display()))?
                    .map(|staged| (index, staged)),
            );
        }
    }
    if request.stage > Stage::Object && request.stage != Stage::Archive && request.sides != Sides::Device {
        linkable::survey(request, &mut facts)?;
    }
    Ok(facts)
}

/// Refuses an output that would replace an input.
pub(crate) fn check_outputs(request: &Request, plan: &Plan) -> Result<()> {
    let identity = |path: &PathBuf| {
        path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()))
    };
    let inputs: HashSet<_> = request.inputs.iter().filter_map(|input| identity(&input.path)).collect();
    let mut outputs = plan.outputs.iter().filter_map(|output| output.path.as_ref());
    match outputs.find(|path| identity(path).is_some_and(|output| inputs.contains(&output))) {
        Some(path) => {
            Err(format!("'{}' is both an input and an output; name another output with -o", path.display())
                .into())
        }
        None => Ok(()),
    }
}
