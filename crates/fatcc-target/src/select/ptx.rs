//! Which drivers compile which versions of PTX.

use crate::Version;

type Number = (u32, u32);

/// Each CUDA release that brought a new version of PTX, with that version.
#[rustfmt::skip]
const PTX_OF_CUDA: [(Number, Number); 29] = [
    ((9, 0), (6, 0)), ((9, 1), (6, 1)), ((9, 2), (6, 2)), ((10, 0), (6, 3)), ((10, 1), (6, 4)),
    ((10, 2), (6, 5)), ((11, 0), (7, 0)), ((11, 1), (7, 1)), ((11, 2), (7, 2)), ((11, 3), (7, 3)),
    ((11, 4), (7, 4)), ((11, 5), (7, 5)), ((11, 6), (7, 6)), ((11, 7), (7, 7)), ((11, 8), (7, 8)),
    ((12, 0), (8, 0)), ((12, 1), (8, 1)), ((12, 2), (8, 2)), ((12, 3), (8, 3)), ((12, 4), (8, 4)),
    ((12, 5), (8, 5)), ((12, 7), (8, 6)), ((12, 8), (8, 7)), ((12, 9), (8, 8)), ((13, 0), (9, 0)),
    ((13, 1), (9, 1)), ((13, 2), (9, 2)), ((13, 3), (9, 3)), ((13, 4), (9, 4)),
];

/// The first CUDA release whose driver compiles this version of PTX, unless it is newer than any known.
pub fn first_cuda_for_ptx(isa: Version) -> Option<Version> {
    let ((major, minor), _) = PTX_OF_CUDA.into_iter().find(|&(_, ptx)| ptx >= (isa.major, isa.minor))?;
    Some(Version::new(major, minor))
}

pub(super) fn compiles(driver: Version, isa: Version) -> bool {
    // Beyond the table, the two numbers are taken to go on in step, as they have since CUDA 13.0.
    let extrapolated = Version::new(isa.major.saturating_add(4), isa.minor);
    driver >= first_cuda_for_ptx(isa).unwrap_or(extrapolated)
}
