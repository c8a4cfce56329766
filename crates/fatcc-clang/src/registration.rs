//! The last line of defence: each kernel and variable that a host object registers is in each device image.
//!
//! Stock clang can break that rule too, as when `__CUDA_ARCH__` hides a kernel. So a breach only means
//! that the source is compiled again without preambles, and that result stands.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bstr::ByteSlice;
use fatcc_exec::lock;
use fatcc_plan::{Action, Job, Plan, Step};
use object::{Object, ObjectSymbol};

/// These make a static name unique in relocatable device code.
const SUFFIXES: [&str; 4] = [".static.", ".intern.", "__static__", "__intern__"];

pub(crate) struct Registrations(Mutex<HashMap<Option<usize>, PassOutputs>>);

#[derive(Default)]
struct PassOutputs {
    passes_left: usize,
    host: Option<PathBuf>,
    devices: Vec<PathBuf>,
    used_preamble: bool,
}

impl Registrations {
    pub(crate) fn of(plan: &Plan) -> Self {
        let mut units: HashMap<_, PassOutputs> = HashMap::new();
        for job in plan.jobs.iter().filter(|job| matches!(job.action, Action::Pass(_))) {
            units.entry(job.unit).or_default().passes_left += 1;
        }
        Self(Mutex::new(units))
    }

    /// Takes in the output of a pass. After the last of a source that had a preamble, says whether a name is missing.
    pub(crate) fn disagree_after(&self, job: &Job, output: &Path, used_preamble: bool) -> bool {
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
        let PassOutputs { host, devices, .. } = std::mem::take(unit);
        drop(units);
        let object = host.and_then(|path| fs::read(path).ok()).unwrap_or_default();
        let names = fatcc_container::registration::names(&object).unwrap_or_default();
        !names.is_empty()
            && devices.iter().any(|path| !defines_all(&fs::read(path).unwrap_or_default(), &names))
    }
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
