//! Whose code the user has asked `fatcc-nvcc` for.

use std::path::PathBuf;

use crate::report::Result;
use crate::{config, environment};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codegen {
    Clang,
    Nvcc,
}

impl Codegen {
    fn named(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "clang" => Some(Self::Clang),
            "nvcc" => Some(Self::Nvcc),
            _ => None,
        }
    }
}

pub(super) fn for_sources(sources: &[PathBuf]) -> Result<Codegen> {
    const EXPECTED: &str = "clang or nvcc";
    let usual = environment::variable("FATCC_CODEGEN", EXPECTED, Codegen::named)?.unwrap_or(Codegen::Nvcc);
    let mut chosen = Vec::new();
    for source in sources {
        chosen.push(match config::codegen_for(source)? {
            None => usual,
            Some((name, file)) => Codegen::named(&name)
                .ok_or_else(|| format!("{}: 'codegen' is '{name}'; expected {EXPECTED}", file.display()))?,
        });
    }
    // Where they disagree, nvcc's code serves all.
    Ok(if chosen.contains(&Codegen::Nvcc) { Codegen::Nvcc } else { chosen.pop().unwrap_or(usual) })
}
