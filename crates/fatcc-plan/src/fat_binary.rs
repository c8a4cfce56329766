//! Packing device code into the file that a vendor's runtime loads.

use fatcc_exec::File;
use fatcc_target::{Target, Vendor};

use crate::decide::compression;
use crate::draft::{Jobs, Report};
use crate::names::device_triple;
use crate::setup::Setup;
use crate::tools::nvidia::{self, Packed};
use crate::unit::PlannedImage;
use crate::{BundleLayout, Pack, PlanError, Step};

pub(crate) fn pack(
    setup: Setup<'_>,
    vendor: Vendor,
    images: &[PlannedImage],
    stem: &str,
    jobs: &mut Jobs,
    report: &mut Report,
) -> Result<File, PlanError> {
    let (targets, files): (Vec<Target>, Vec<File>) = images.iter().cloned().unzip();
    match vendor {
        Vendor::Amd => {
            let (ids, compression) =
                (bundle_ids(&targets, setup.toolchain.clang.major), compression::choose(setup, report));
            Ok(jobs.pack(
                Pack::Bundle { ids, layout: BundleLayout::Binary(4096), compression },
                files,
                stem,
                "hipfb",
            ))
        }
        Vendor::Nvidia if setup.cuda()?.fatbinary.is_none() => {
            let targets = targets.iter().map(Target::to_string).collect();
            Ok(jobs.pack(Pack::Fatbin(targets), files, stem, "fatbin"))
        }
        Vendor::Nvidia => {
            let output = jobs.scratch(stem, "fatbin");
            jobs.run(
                Step::Fatbinary,
                None,
                nvidia::fatbinary(setup, images, Packed::Fatbin(&output), report)?,
            );
            Ok(output)
        }
    }
}

fn bundle_ids(targets: &[Target], clang_major: u32) -> Vec<String> {
    // clang calls the empty host entry x86-64 on every machine.
    let host =
        if clang_major < 20 { "host-x86_64-unknown-linux--" } else { "host-x86_64-unknown-linux-gnu-" };
    let is_spirv = |target: &Target| matches!(target, Target::Amd(id) if id.processor.is_spirv());
    let kind = if targets.iter().all(is_spirv) { "hip" } else { "hipv4" };
    let devices = targets.iter().map(|&target| format!("{kind}-{}--{target}", device_triple(target)));
    [host.to_owned()].into_iter().chain(devices).collect()
}
