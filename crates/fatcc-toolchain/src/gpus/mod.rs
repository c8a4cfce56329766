//! The GPUs that a program started here would see.

mod amd;
mod nvidia;

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

pub use amd::amd_gpus;
use fatcc_target::{Target, TargetId, Version};
pub use nvidia::ask_nvidia_driver;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VisibleGpu {
    /// What its maker calls it; empty if unknown.
    pub name: String,
    /// What it is, with each feature whose setting is known.
    pub target: Target,
}

impl VisibleGpu {
    /// What `native` builds for it: code that runs whatever its features are set to.
    pub fn build_target(&self) -> Target {
        match self.target {
            Target::Amd(id) => Target::Amd(TargetId::any(id.processor)),
            nvidia => nvidia,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuListing {
    /// In the order of their device numbers.
    pub gpus: Vec<VisibleGpu>,
    /// The newest CUDA release that NVIDIA's driver supports.
    pub cuda_driver: Option<Version>,
}

/// Runs a program that prints a target for each GPU, a line each, as LLVM's `offload-arch` does.
/// A name may follow the target, and a line `driver 12.9` gives the driver's CUDA release.
///
/// A driver can hang for ever, so it is only ever asked from such a child, which is killed after `patience`.
pub fn probe(command: &mut Command, patience: Duration) -> Result<GpuListing, String> {
    let program = command.get_program().display().to_string();
    let deadline = Instant::now() + patience;
    let started = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = started.map_err(|error| format!("cannot run '{program}': {error}"))?;
    let (stdout, stderr) = (read_in_background(child.stdout.take()), read_in_background(child.stderr.take()));
    let status = loop {
        match child.try_wait() {
            Ok(Some(status)) => break status,
            Ok(None) if Instant::now() < deadline => thread::sleep(Duration::from_millis(2)),
            _ => {
                // A process that is stuck in the kernel may never die, so it is not waited for.
                let _ = child.kill();
                return Err(format!(
                    "the GPU probe gave no answer in {} s (FATCC_GPU_TIMEOUT)",
                    patience.as_secs_f32()
                ));
            }
        }
    };
    let text = |pipe: mpsc::Receiver<String>| pipe.recv_timeout(patience).unwrap_or_default();
    if !status.success() {
        let said = text(stderr);
        return Err(if said.trim().is_empty() {
            format!("'{program}' failed ({status})")
        } else {
            said.trim().to_owned()
        });
    }
    parse_listing(&text(stdout)).map_err(|problem| format!("'{program}' printed {problem}"))
}

fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(pipe) = pipe {
            let _ = pipe.take(1 << 20).read_to_end(&mut bytes);
        }
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    receiver
}

fn parse_listing(text: &str) -> Result<GpuListing, String> {
    let mut listing = GpuListing::default();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("driver", version) => listing.cuda_driver = Version::parse(version),
            (target, name) => {
                // A GPU that is newer than the tables can still be listed, and can still run PTX.
                let unknown_sm =
                    || Some(Target::Sm(fatcc_target::Sm::from_digits(target.strip_prefix("sm_")?)?));
                let target = Target::parse_or_unlisted(target)
                    .or_else(|error| unknown_sm().ok_or_else(|| format!("an {error}")))?;
                listing.gpus.push(VisibleGpu { name: name.to_owned(), target });
            }
        }
    }
    Ok(listing)
}
