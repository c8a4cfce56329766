//! Giving what a unit makes its place among the user's files.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fatcc_exec::File;
use fatcc_headers::depfile::quote_for_make;
use fatcc_options::Stage;

use crate::draft::{Jobs, Outputs};
use crate::error::refuse;
use crate::names::{Names, unless_dash};
use crate::unit::PlannedImage;
use crate::{Pack, PlanError};

#[derive(Default)]
pub(super) struct Products {
    /// Each with the name that it has unless `-o` gives one.
    pub files: Vec<(PathBuf, File)>,
    /// The device code in them that has yet to be linked.
    pub relocatable: Vec<PlannedImage>,
}

impl Products {
    pub(super) fn one(name: PathBuf, file: File) -> Self {
        Self::several(vec![(name, file)])
    }

    pub(super) fn several(files: Vec<(PathBuf, File)>) -> Self {
        Self { files, relocatable: Vec::new() }
    }
}

pub(super) fn products(
    names: Names<'_>,
    mut files: Vec<(PathBuf, File)>,
    outputs: &mut Outputs,
) -> Result<(), PlanError> {
    let (request, source) = (names.setup.request, names.source.display());
    let holds_one_file = |path: &Path| path != "-" && path != "/dev/null";
    if let ([(name, _)], Some(extension)) = (&mut files[..], request.output_extension) {
        *name = names.whole(extension);
    }
    if files.len() > 1 && request.output.as_deref().is_some_and(holds_one_file) {
        refuse!(
            "'{source}' gives {} outputs, one for each pass, and -o can name only one; pass --gpu-bundle-output \
             to get them in one file, drop -o to get a file for each, or name a single target",
            files.len()
        );
    }
    for (name, file) in files {
        let destination = names.destination(&name);
        if let Some(path) = &destination
            && holds_one_file(path)
            && outputs.is_taken(path)
        {
            match request.output {
                Some(_) => refuse!(
                    "several inputs give an output each, and -o can name only one; drop -o, or compile them one at a time"
                ),
                None => refuse!(
                    "'{source}' and another input would both be compiled to '{}'; compile them one at a time",
                    path.display()
                ),
            }
        }
        outputs.deliver(file, destination);
    }
    Ok(())
}

/// Merges the depfiles of a unit's passes into the user's.
pub(super) fn depfile(names: Names<'_>, jobs: &mut Jobs, outputs: &mut Outputs) {
    let (request, mut passes) = (names.setup.request, jobs.take_depfiles());
    if passes.is_empty() {
        return;
    }
    // The host's list leads, as it does in clang's depfile.
    passes.rotate_right(1);
    let (options, output) = (&request.dependencies, request.output.as_deref().and_then(unless_dash));
    let object = match &output {
        Some(output) if request.stage != Stage::Dependencies => output.clone(),
        _ => names.whole("o"),
    };
    let mut targets = Vec::new();
    for (target, needs_quoting) in &options.targets {
        targets.push(if *needs_quoting {
            quote_for_make(target.as_bytes())
        } else {
            target.as_bytes().to_vec()
        });
    }
    if targets.is_empty() {
        targets.push(quote_for_make(object.as_os_str().as_bytes()));
    }
    let path = match &options.file {
        Some(file) => unless_dash(file),
        None if request.stage == Stage::Dependencies => output,
        None if object.starts_with("/dev") => Some(object),
        None => Some(object.with_extension("d")),
    };
    let pack = Pack::Depfile { targets: targets.join(&b' '), phony: options.phony };
    outputs.deliver(jobs.pack(pack, passes, &names.stem.to_string_lossy(), "d"), path);
}
