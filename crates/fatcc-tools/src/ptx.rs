//! What ptxas reads besides its input.

use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_cache::path_of;

/// The sources that PTX with line information names. ptxas records the date and size of each that it finds.
pub fn files_dated_by_ptxas(ptx: &[u8]) -> Vec<PathBuf> {
    let directives = ptx.find_iter("\t.file\t").filter_map(|at| ptx[at..].lines().next());
    // A folder may come before the name.
    directives.map(|directive| directive.split_str("\"").skip(1).step_by(2).map(path_of).collect()).collect()
}
