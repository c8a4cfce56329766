//! The sources of a build, each with the passes that it needs or already holds.

use std::ffi::OsString;
use std::path::PathBuf;

use fatcc_exec::File;
use fatcc_options::{Language, Offloading};
use fatcc_target::{Side, Target, Vendor};

use crate::Form;
use crate::decide::targets::Device;

/// One source file, or the files that an earlier stage made of one.
pub(crate) struct SourceUnit {
    /// Its place among the request's inputs.
    pub input: usize,
    pub path: PathBuf,
    /// What its outputs are named after.
    pub stem: OsString,
    pub kind: UnitKind,
}

pub(crate) enum UnitKind {
    /// C, C++ or anything else that has one pass, or whose passes clang's own driver runs.
    Plain(Language),
    Gpu(Passes),
}

/// The passes of a CUDA or HIP unit.
pub(crate) struct Passes {
    pub kind: Offloading,
    pub vendor: Vendor,
    pub id: Option<OsString>,
    pub host: Option<Part>,
    pub devices: Vec<(Device, Part)>,
    /// Every target of the source, even if its pass does not run now.
    pub targets: Vec<Target>,
}

/// One pass of a unit, as far as it has come.
#[derive(Clone)]
pub(crate) struct Part {
    pub side: Side,
    pub form: Form,
    pub file: File,
}

impl Part {
    /// Whether it has yet to be parsed.
    pub(crate) fn is_source(&self) -> bool {
        self.form <= Form::Preprocessed
    }

    pub(crate) fn can_become(&self, goal: Form) -> bool {
        self.form <= goal || (self.form, goal) == (Form::Bitcode, Form::Ir)
    }
}

pub(crate) type PlannedImage = (Target, File);

/// The object of a unit, on its way to the link.
pub(crate) struct Object {
    /// The place of its source among the request's inputs.
    pub input: usize,
    pub file: File,
    /// Its device code, if that has yet to be linked.
    pub relocatable: Vec<PlannedImage>,
}
