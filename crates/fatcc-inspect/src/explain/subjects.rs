//! The GPUs that `explain` judges for.

use std::collections::HashSet;

use fatcc_target::Version;
use fatcc_target::select::Gpu;

use crate::Context;
use crate::error::{InspectError, InspectResult};

/// AMD's processors that are part of a desktop or laptop CPU.
#[rustfmt::skip]
const INTEGRATED: &[&str] = &[
    "gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
];

pub struct Subject {
    pub label: String,
    pub gpu: Gpu,
}

impl Subject {
    fn new(name: &str, gpu: Gpu) -> Self {
        let label = if name.is_empty() || name == gpu.to_string() {
            gpu.to_string()
        } else {
            format!("{name} ({gpu})")
        };
        Self { label, gpu }
    }

    fn is_integrated(&self) -> bool {
        matches!(self.gpu, Gpu::Amd(id) if INTEGRATED.contains(&id.processor.name))
    }
}

pub struct Subjects {
    /// In the order of their devices. Several may be alike.
    all: Vec<Subject>,
    pub cuda_driver: Option<Version>,
}

impl Subjects {
    /// The GPUs of these names, or else those of this machine.
    pub fn find(names: &[String], context: &Context) -> InspectResult<Self> {
        if names.is_empty() {
            return Self::of_machine(context);
        }
        let version = (context.variable)("HSA_OVERRIDE_GFX_VERSION").filter(|version| !version.is_empty());
        let subject = |name: &String| {
            let gpu: Gpu = name.parse().map_err(InspectError::new)?;
            Ok(
                match version
                    .as_ref()
                    .map_or(Ok(gpu), |version| gpu.overridden(version))
                    .map_err(InspectError::new)?
                {
                    seen if seen == gpu => Subject::new(name, gpu),
                    seen => {
                        Subject { label: format!("{name} ({seen}, by HSA_OVERRIDE_GFX_VERSION)"), gpu: seen }
                    }
                },
            )
        };
        Ok(Self { all: names.iter().map(subject).collect::<InspectResult<_>>()?, cuda_driver: None })
    }

    fn of_machine(context: &Context) -> InspectResult<Self> {
        let hint = |cause| {
            InspectError::new(format!("{cause}; name a GPU with --gpu, as in --gpu H100 or --gpu gfx942"))
        };
        let machine = (context.machine)().map_err(hint)?;
        if machine.gpus.is_empty() {
            return Err(hint("this machine has no GPU".to_owned()));
        }
        let subject = |(name, target): &(String, _)| {
            Ok(Subject::new(name, Gpu::try_from(*target).map_err(InspectError::new)?))
        };
        Ok(Self {
            all: machine.gpus.iter().map(subject).collect::<InspectResult<_>>()?,
            cuda_driver: machine.cuda_driver,
        })
    }

    pub fn distinct(&self) -> Vec<&Subject> {
        let mut labels = HashSet::new();
        self.all.iter().filter(|subject| labels.insert(&subject.label)).collect()
    }

    /// The HIP runtime gives up at the first device that has no code, so an integrated GPU can stop a discrete one.
    /// `visible` is the value of `HIP_VISIBLE_DEVICES`.
    pub fn masking_advice(
        &self,
        loads: impl Fn(&Subject) -> bool,
        visible: Option<String>,
    ) -> Option<String> {
        let amd: Vec<&Subject> =
            self.all.iter().filter(|subject| matches!(subject.gpu, Gpu::Amd(_))).collect();
        let failing = amd.iter().find(|subject| !loads(subject))?;
        amd.iter().find(|subject| loads(subject) && subject.is_integrated() != failing.is_integrated())?;
        let number = |index: usize| match visible.as_ref().and_then(|list| list.split(',').nth(index)) {
            Some(device) => device.trim().to_owned(),
            None => index.to_string(),
        };
        let kept: Vec<String> = (0..amd.len()).filter(|&index| loads(amd[index])).map(number).collect();
        let kind = if failing.is_integrated() { "integrated" } else { "discrete" };
        Some(format!(
            "The {kind} GPU, {}, can keep the program from running on the other too. Mask it with HIP_VISIBLE_DEVICES={}",
            failing.label,
            kept.join(",")
        ))
    }
}
