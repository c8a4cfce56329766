//! A plan as commands that can be pasted into a shell.

use std::path::Path;

use fatcc_exec::quote;

use crate::Plan;

impl Plan {
    /// The whole plan as a script that works in the folder `scratch`.
    pub fn script(&self, scratch: &Path, fatcc: &Path) -> Vec<u8> {
        let mut lines = vec![quote(["mkdir".as_ref(), "-p".as_ref(), scratch])];
        lines.extend(self.jobs.iter().map(|job| job.command(fatcc).line(scratch)));
        for output in &self.outputs {
            let parts = quote(output.parts.iter().map(|file| file.locate(scratch)));
            lines.push(match (&output.path, output.parts.len()) {
                (Some(path), 1) => [b"cp -- ".to_vec(), parts, b" ".to_vec(), quote([path])].concat(),
                (Some(path), _) => [b"cat ".to_vec(), parts, b" > ".to_vec(), quote([path])].concat(),
                (None, _) => [b"cat ".to_vec(), parts].concat(),
            });
        }
        lines.push(quote(["rm".as_ref(), "-r".as_ref(), scratch]));
        lines.into_iter().flat_map(|line| [b" ".to_vec(), line, b"\n".to_vec()]).flatten().collect()
    }
}
