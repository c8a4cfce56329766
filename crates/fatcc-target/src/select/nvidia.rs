//! The CUDA driver's choice.

use super::ptx::compiles;
use super::{Caveat, Choice, Code, Mismatch, Refusal, Route, Runtime};
use crate::{Sm, Suffix, Target};

const TEGRA: [u32; 7] = [32, 53, 62, 72, 87, 101, 110];

fn check_architecture(sm: Sm, gpu: u32) -> Result<(), Mismatch> {
    // 10.1 was renumbered 11.0, and never belonged to the family that its number suggests.
    let same_family = sm.number / 10 == gpu / 10 && sm.number != 101 && gpu != 101;
    match sm.suffix {
        _ if sm.number == gpu => Ok(()),
        Suffix::Architecture => Err(Mismatch::ArchitectureSpecific),
        _ if sm.number > gpu => Err(Mismatch::Newer),
        Suffix::Family if !same_family => Err(Mismatch::FamilySpecific),
        Suffix::Family | Suffix::None => Ok(()),
    }
}

/// An image that can run.
#[derive(Clone, Copy)]
struct Runnable {
    index: usize,
    route: Route,
    sm: Sm,
    loses_ties: bool,
}

impl Runnable {
    fn new(index: usize, code: Code, gpu: u32, runtime: &Runtime) -> Result<Self, Mismatch> {
        match code {
            Code::Cubin { sm, loses_ties } => {
                check_architecture(sm, gpu)?;
                if sm.number / 10 != gpu / 10 {
                    Err(Mismatch::OtherFamily)
                } else if runtime.force_ptx {
                    Err(Mismatch::Variable("CUDA_FORCE_PTX_JIT"))
                } else {
                    Ok(Self { index, route: Route::Native, sm, loses_ties })
                }
            }
            Code::Ptx { sm, isa } => {
                check_architecture(sm, gpu)?;
                match isa.zip(runtime.cuda_driver) {
                    _ if runtime.disable_ptx => Err(Mismatch::Variable("CUDA_DISABLE_PTX_JIT")),
                    Some((isa, driver)) if !compiles(driver, isa) => Err(Mismatch::PtxTooNew { isa, driver }),
                    _ => Ok(Self { index, route: Route::Jit, sm, loses_ties: false }),
                }
            }
            Code::Amd(_) | Code::Other => Err(Mismatch::Foreign),
        }
    }

    /// The highest rank wins.
    fn rank(&self) -> impl Ord + use<> {
        let native = self.route == Route::Native;
        let specific = (self.sm.suffix == Suffix::Architecture, self.sm.suffix == Suffix::Family);
        let position = if native { usize::MAX - self.index } else { self.index };
        (native, self.sm.number, specific, !self.loses_ties, position)
    }

    fn crosses_tegra(&self, gpu: u32) -> bool {
        let tegra = TEGRA.contains(&gpu) || TEGRA.contains(&self.sm.number);
        self.route == Route::Native && self.sm.number != gpu && tegra
    }
}

pub(super) fn select(images: &[Code], gpu: u32, runtime: &Runtime) -> Result<Choice, Refusal> {
    let judge = |runtime| {
        images.iter().enumerate().map(move |(index, &code)| Runnable::new(index, code, gpu, runtime))
    };
    let candidates = || judge(runtime).flatten();
    let Some(best) = candidates().max_by_key(Runnable::rank) else {
        let sm = Sm::plain(gpu);
        let rebuild_for = if runtime.force_ptx { Target::Compute(sm) } else { Target::Sm(sm) };
        let mismatches = judge(runtime).filter_map(Result::err).collect();
        return Err(Refusal { mismatches, rebuild_for, caveats: Vec::new() });
    };

    let differs_in_suffix = |other: &Runnable| {
        other.route == best.route && other.sm.number == best.sm.number && other.sm != best.sm
    };
    let mut rivals: Vec<usize> = candidates().filter(differs_in_suffix).map(|other| other.index).collect();
    let mut caveats = Vec::from_iter((!rivals.is_empty()).then_some(Caveat::SuffixRank));
    if best.crosses_tegra(gpu) {
        caveats.push(Caveat::Tegra);
        let certain = candidates().filter(|other| !other.crosses_tegra(gpu)).max_by_key(Runnable::rank);
        rivals.extend(certain.map(|other| other.index));
    }
    let any_driver = Runtime { cuda_driver: None, ..*runtime };
    if judge(&any_driver).flatten().any(|other| other.rank() > best.rank()) {
        caveats.push(Caveat::SkippedPtx);
    }
    Ok(Choice { index: best.index, route: best.route, rivals, caveats })
}
