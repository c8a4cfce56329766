//! Looking into the inputs, for the facts that the planner needs.

mod link_line;
mod linkable;
mod objects;
mod overwrite;
mod staged;

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;

use fatcc_options::{Language, Request, Sides, Stage};
use fatcc_plan::Facts;
pub(crate) use linkable::unresolved_hip_symbols;
pub(crate) use objects::Objects;
pub(crate) use overwrite::check_outputs;

use crate::report::Result;

pub(crate) fn examine(request: &Request, library_path: &OsStr) -> Result<Facts> {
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
        linkable::survey(request, &mut facts, library_path)?;
    }
    Ok(facts)
}
