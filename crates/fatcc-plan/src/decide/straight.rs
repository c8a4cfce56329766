//! Plain C or C++ compiled straight for a GPU, which has exactly one target.

use std::ffi::OsString;

use fatcc_options::joined;
use fatcc_target::{Side, Target, Vendor};

use crate::decide::driver;
use crate::decide::targets::{self, list, visible_gpus};
use crate::draft::Report;
use crate::error::refuse;
use crate::flags::PassFlags;
use crate::setup::Setup;
use crate::{Facts, PlanError, straight_for};

/// The flags that name the one target and its tools; none if `--target` is not a GPU.
pub(crate) fn flags(
    setup: Setup<'_>,
    facts: &Facts,
    report: &mut Report,
) -> Result<Vec<OsString>, PlanError> {
    let Setup { request, toolchain } = setup;
    let Some(vendor) = straight_for(request) else { return Ok(Vec::new()) };
    let flag = if vendor == Vendor::Nvidia { "-march=" } else { "-mcpu=" };
    let users = PassFlags::of(request, Side::Host);
    let mut flags = Vec::new();
    if let Some(name) = users.last_value(flag).or(users.last_value("-march=")) {
        let (target, reason) = if name == "native" {
            let gpus = visible_gpus(facts, Some(vendor), flag)?;
            let first = gpus[0];
            if gpus.iter().any(|&gpu| gpu != first) {
                let text = format!("the GPUs differ ({}); building for device 0, {first}", list(gpus));
                report.warn(request, "multi-gpu", &text)?;
            }
            (first, "'native' is device 0, since this code has one target")
        } else {
            let target = Target::parse_or_unlisted(name)
                .map_err(|error| PlanError(format!("in '{flag}{name}': {error}")))?;
            (target, "the command line names it")
        };
        if target.vendor() != vendor {
            refuse!("{target} is not an {vendor} target; change {flag} or --target");
        }
        targets::check(setup, target)?;
        report.explain("targets", target.to_string(), reason, "-march=, -mcpu=");
        flags.push(format!("{flag}{target}").into());
    }
    if let Some(cuda) = &toolchain.cuda {
        flags.extend([joined("--cuda-path=", &cuda.for_clang), joined("--ptxas-path=", &cuda.ptxas)]);
        flags.extend(driver::ptxas_words(request));
    }
    let libraries = toolchain.rocm.as_ref().and_then(|rocm| rocm.device_libraries.as_ref());
    flags.extend(libraries.map(|folder| joined("--rocm-device-lib-path=", folder)));
    Ok(flags)
}
