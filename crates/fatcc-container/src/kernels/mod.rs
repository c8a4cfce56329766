//! The kernels of an image, and the resources that they use.

mod code_object;
pub(crate) mod cubin;
mod digests;
mod kernel;

pub use digests::{CodeDigest, Digests, StableName};
pub use kernel::Kernel;

use crate::bytes::{Fields, until_nul};
use crate::{FormatResult, ImageKind};

/// The kernels of a cubin, a code object, PTX or SPIR-V, sorted by name. Other kinds reveal none.
pub fn read(kind: ImageKind, image: &[u8]) -> FormatResult<Vec<Kernel>> {
    let mut kernels = match kind {
        ImageKind::Cubin => cubin::read(image)?,
        ImageKind::CodeObject => code_object::read(image)?,
        ImageKind::Ptx => lines_with_entries(image).filter_map(Kernel::of_ptx_line).collect(),
        ImageKind::Spirv => spirv_entry_points(image),
        ImageKind::LtoIr | ImageKind::Bitcode | ImageKind::Text | ImageKind::Other => Vec::new(),
    };
    kernels.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(kernels)
}

fn lines_with_entries(ptx: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memmem::find_iter(ptx, b".entry").map(|at| {
        let start = memchr::memrchr(b'\n', &ptx[..at]).map_or(0, |end| end + 1);
        &ptx[start..memchr::memchr(b'\n', &ptx[at..]).map_or(ptx.len(), |length| at + length)]
    })
}

fn spirv_entry_points(module: &[u8]) -> Vec<Kernel> {
    const HEADER_SIZE: usize = 20;
    const OP_ENTRY_POINT: u16 = 15;
    let (mut kernels, mut rest) = (Vec::new(), module.get(HEADER_SIZE..).unwrap_or_default());
    while let Some(first) = rest.get(..4).map(Fields)
        && let Some((instruction, after)) = rest.split_at_checked(4 * usize::from(first.u16(2).max(1)))
    {
        if first.u16(0) == OP_ENTRY_POINT {
            kernels.extend(instruction.get(12..).map(until_nul).map(Kernel::named));
        }
        rest = after;
    }
    kernels
}
