//! The user's flags, as one pass sees them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use fatcc_options::{Flag, FlagRole, Request, Scope};
use fatcc_target::{Side, Target};

pub(crate) const NO_DEVICE_LIBRARIES: &[&str] = &["-nogpulib", "--no-offloadlib"];
pub(crate) const WAVE_SIZES: [&str; 2] = ["-mwavefrontsize64", "-mno-wavefrontsize64"];

pub(crate) fn reaches(scope: Scope, side: Side) -> bool {
    match (scope, side) {
        (Scope::All, _) | (Scope::Host, Side::Host) | (Scope::Device, Side::Device(_)) => true,
        (Scope::Vendor(vendor), Side::Device(target)) => vendor == target.vendor(),
        (Scope::Target(Target::Amd(named)), Side::Device(Target::Amd(id))) => named.covers(id),
        (Scope::Target(Target::Sm(named) | Target::Compute(named)), Side::Device(Target::Sm(sm))) => {
            named == sm
        }
        _ => false,
    }
}

/// The flags that reach one pass, and the tools that finish its code.
#[derive(Clone, Copy)]
pub(crate) struct PassFlags<'a> {
    all: &'a [Flag],
    side: Side,
}

impl<'a> PassFlags<'a> {
    pub(crate) fn of(request: &'a Request, side: Side) -> Self {
        Self { all: &request.flags, side }
    }

    pub(crate) fn iter(self) -> impl DoubleEndedIterator<Item = &'a Flag> {
        self.all.iter().filter(move |flag| reaches(flag.scope, self.side))
    }

    pub(crate) fn has(self, names: &[&str]) -> bool {
        self.last_of(names).is_some()
    }

    pub(crate) fn last_of(self, names: &[&str]) -> Option<&'a str> {
        self.iter().map(Flag::text).rfind(|text| names.contains(text))
    }

    pub(crate) fn last_value(self, prefix: &str) -> Option<&'a str> {
        self.iter().rev().find_map(|flag| flag.text().strip_prefix(prefix))
    }

    pub(crate) fn optimization(self) -> Option<&'a str> {
        self.iter().rfind(|flag| flag.role == FlagRole::Optimization).map(Flag::text)
    }

    pub(crate) fn debug(self) -> Option<&'a str> {
        self.iter().rfind(|flag| flag.role == FlagRole::Debug).map(Flag::text)
    }

    pub(crate) fn wants_optimization_record(self) -> bool {
        self.last_value("-fsave-optimization-record").or(self.last_value("-foptimization-record-")).is_some()
    }

    pub(crate) fn llvm_options(self) -> Vec<OsString> {
        let value = |flag: &Flag| match flag.text().strip_prefix("-mllvm")? {
            "" => flag.args.get(1).cloned(),
            joined => joined.strip_prefix('=').map(Into::into),
        };
        self.iter().filter_map(value).collect()
    }
}

/// Whether clang will write files that it names by itself, in any pass.
pub(crate) fn has_side_outputs(request: &Request) -> bool {
    request.flags.iter().any(|flag| flag.role == FlagRole::SideOutput)
}

/// The old and new folder of each flag that remaps `__FILE__` in every pass.
pub(crate) fn prefix_maps(request: &Request) -> impl Iterator<Item = (&Path, &[u8])> {
    request
        .flags
        .iter()
        .filter(|flag| flag.role == FlagRole::PrefixMap && flag.scope == Scope::All)
        .filter_map(prefix_map)
}

fn prefix_map(flag: &Flag) -> Option<(&Path, &[u8])> {
    let word = flag.args.first()?.as_bytes();
    let map = word.strip_prefix(b"-ffile-prefix-map=").or(word.strip_prefix(b"-fmacro-prefix-map="))?;
    let (old, new) = map.split_once_str("=")?;
    let old = Path::new(OsStr::from_bytes(old.strip_suffix(b"/").unwrap_or(old)));
    old.is_absolute().then_some((old, new))
}
