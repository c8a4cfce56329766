//! The last line of defence: each kernel and variable that a host object registers is in each device image.
//!
//! Stock clang can break that rule too, as when `__CUDA_ARCH__` hides a kernel. So a breach only means
//! that the source is compiled again without preambles, and that result stands.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bstr::ByteSlice;
use fatcc_plan::{Action, Job, Plan, Step};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind, SymbolKind};

use crate::sync::lock;

/// The functions that clang generates to register names. Optimisation folds the first into the second.
const REGISTRARS: [&str; 4] =
    ["__cuda_register_globals", "__cuda_module_ctor", "__hip_register_globals", "__hip_module_ctor"];
/// With relocatable device code, the names are in a table instead.
const ENTRY_NAMES: [&str; 2] = [".offloading.entry_name", ".omp_offloading.entry_name"];
/// These make a static name unique in relocatable device code.
const SUFFIXES: [&str; 4] = [".static.", ".intern.", "__static__", "__intern__"];

/// The outputs of each source's passes, as they arrive.
pub(super) struct Registrations(Mutex<HashMap<Option<usize>, Unit>>);

#[derive(Default)]
struct Unit {
    passes_left: usize,
    host: Option<PathBuf>,
    devices: Vec<PathBuf>,
    used_preamble: bool,
}

impl Registrations {
    pub(super) fn of(plan: &Plan) -> Self {
        let mut units: HashMap<_, Unit> = HashMap::new();
        for job in plan.jobs.iter().filter(|job| matches!(job.action, Action::Pass(_))) {
            units.entry(job.unit).or_default().passes_left += 1;
        }
        Self(Mutex::new(units))
    }

    /// Takes in the output of a pass. After the last of a source that had a preamble, says whether a name is missing.
    pub(super) fn disagree_after(&self, job: &Job, output: &Path, used_preamble: bool) -> bool {
        let mut units = lock(&self.0);
        let Some(unit) = units.get_mut(&job.unit) else { return false };
        match job.step {
            Step::HostPass => unit.host = Some(output.to_owned()),
            Step::DevicePass => unit.devices.push(output.to_owned()),
            _ => {}
        }
        unit.used_preamble |= used_preamble;
        unit.passes_left -= 1;
        if unit.passes_left > 0 || !unit.used_preamble {
            return false;
        }
        let Unit { host, devices, .. } = std::mem::take(unit);
        drop(units);
        let object = host.and_then(|path| fs::read(path).ok()).unwrap_or_default();
        let names = registered_names(&object).unwrap_or_default();
        !names.is_empty()
            && devices.iter().any(|path| !defines_all(&fs::read(path).unwrap_or_default(), &names))
    }
}

/// `None` unless it is an object file.
fn registered_names(object: &[u8]) -> Option<Vec<&[u8]>> {
    let file = object::File::parse(object).ok()?;
    let string_at = |symbol: &object::Symbol<'_, '_>, offset: u64| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let text =
            section.data().ok()?.get(usize::try_from(symbol.address().checked_add(offset)?).ok()?..)?;
        let is_string =
            section.kind() == SectionKind::ReadOnlyString || section.name().ok()?.starts_with(".llvm.rodata");
        text.split_str("\0").next().filter(|name| is_string && !name.is_empty())
    };
    let mut names = Vec::new();
    for symbol in file.symbols() {
        let name = symbol.name().unwrap_or_default();
        if ENTRY_NAMES.iter().any(|entry| name.starts_with(entry)) {
            names.extend(string_at(&symbol, 0));
        } else if REGISTRARS.contains(&name) {
            let code = symbol.address()..symbol.address() + symbol.size();
            for (place, relocation) in file.section_by_index(symbol.section_index()?).ok()?.relocations() {
                let (true, RelocationTarget::Symbol(index)) = (code.contains(&place), relocation.target())
                else {
                    continue;
                };
                // A reference by section has its offset in the addend. One by symbol has only the instruction's.
                let target = file.symbol_by_index(index).ok()?;
                let offset = if target.kind() == SymbolKind::Section { relocation.addend() } else { 0 };
                names.extend(u64::try_from(offset).ok().and_then(|offset| string_at(&target, offset)));
            }
        }
    }
    names.retain(|name| !name.starts_with(b"__nv_"));
    Some(names)
}

/// Whether the output of a device pass, be it an object, bitcode or assembly, has each of these names.
fn defines_all(image: &[u8], names: &[&[u8]]) -> bool {
    let defined: HashSet<&[u8]> = match object::File::parse(image) {
        Ok(file) => file
            .symbols()
            .filter(|symbol| !symbol.is_undefined())
            .filter_map(|symbol| symbol.name_bytes().ok())
            .collect(),
        // Bitcode keeps its names one after another, with nothing between them.
        Err(_) if image.starts_with(b"BC") => {
            let has_suffix = |rest: &[u8]| SUFFIXES.iter().any(|suffix| rest.starts_with(suffix.as_bytes()));
            return names
                .iter()
                .all(|name| image.find_iter(name).any(|at| !has_suffix(&image[at + name.len()..])));
        }
        Err(_) => image.split(|byte| !(byte.is_ascii_alphanumeric() || b"_$.".contains(byte))).collect(),
    };
    names.iter().all(|name| defined.contains(name))
}
