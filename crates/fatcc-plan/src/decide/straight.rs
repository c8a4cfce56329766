//! Plain C or C++ compiled straight for a GPU, which has exactly one target.

use std::ffi::OsString;

use fatcc_target::{Target, Vendor};

use crate::decide::targets::list;
use crate::planner::Planner;
use crate::{Error, joined, refuse, straight_for};

impl Planner<'_> {
    /// The flags that name the one target and its tools; none if `--target` is not a GPU.
    pub(crate) fn straight_flags(&mut self) -> Result<Vec<OsString>, Error> {
        let Some(vendor) = straight_for(self.request) else { return Ok(Vec::new()) };
        let flag = if vendor == Vendor::Nvidia { "-march=" } else { "-mcpu=" };
        let (target, reason) =
            match self.request.last_value(flag).or_else(|| self.request.last_value("-march=")) {
                None => (None, ""),
                Some("native") => (
                    Some(self.first_gpu(vendor, flag)?),
                    "'native' is device 0, since this code has one target",
                ),
                Some(name) => (
                    Some(name.parse().map_err(|error| Error(format!("in '{flag}{name}': {error}")))?),
                    "the command line names it",
                ),
            };
        let mut flags = Vec::new();
        if let Some(target) = target {
            if target.vendor() != vendor {
                refuse!("{target} is not an {vendor} target; change {flag} or --target");
            }
            self.toolchain.check(target)?;
            self.explain("targets", target.to_string(), reason, "-march=, -mcpu=");
            flags.push(format!("{flag}{target}").into());
        }
        if let Some(cuda) = &self.toolchain.cuda {
            flags.extend([joined("--cuda-path=", &cuda.for_clang), joined("--ptxas-path=", &cuda.ptxas)]);
            flags.extend(
                self.request
                    .tool_args
                    .ptxas
                    .iter()
                    .flat_map(|(_, word)| ["-Xcuda-ptxas".into(), word.clone()]),
            );
        }
        let libraries = self.toolchain.rocm.as_ref().and_then(|rocm| rocm.device_libraries.as_ref());
        flags.extend(libraries.map(|folder| joined("--rocm-device-lib-path=", folder)));
        Ok(flags)
    }

    fn first_gpu(&mut self, vendor: Vendor, flag: &str) -> Result<Target, Error> {
        let gpus = self.visible_gpus(vendor, flag)?;
        let first = gpus[0];
        if gpus.iter().any(|&gpu| gpu != first) {
            self.warn(
                "multi-gpu",
                &format!("the GPUs differ ({}); building for device 0, {first}", list(gpus)),
            )?;
        }
        Ok(first)
    }
}
