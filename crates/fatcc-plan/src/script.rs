//! A plan as commands that can be pasted into a shell.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{Action, Command, Job, Plan};

/// Words as one line for a POSIX shell.
pub fn quote<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> Vec<u8> {
    let quoter = shlex::bytes::Quoter::new().allow_nul(true);
    let plain = |word: &[u8]| {
        !word.is_empty()
            && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+,-./:=@_".contains(byte))
    };
    let quoted = |word: W| {
        let word = word.as_ref().as_bytes();
        if plain(word) { word.to_vec() } else { quoter.quote(word).unwrap_or_default().into_owned() }
    };
    words.into_iter().map(quoted).collect::<Vec<_>>().join(&b' ')
}

impl Command {
    fn line(&self, scratch: &Path) -> Vec<u8> {
        let words = [self.program.clone().into()]
            .into_iter()
            .chain(self.args.iter().map(|arg| arg.resolve(|file| file.locate(scratch))));
        let path = self
            .tools
            .iter()
            .flat_map(|folder| [b"PATH=".to_vec(), quote([folder]), b":\"$PATH\" ".to_vec()]);
        path.flatten().chain(quote(words)).collect()
    }
}

impl Job {
    /// The job as one line for a shell. `fatcc` is the program that does fatcc's own steps.
    pub fn line(&self, scratch: &Path, fatcc: &Path) -> Vec<u8> {
        match &self.action {
            Action::Pass(pass) => pass.command().line(scratch),
            Action::Tool(command) => command.line(scratch),
            Action::Pack { pack, inputs, output } => {
                let how = serde_json::to_string(pack).unwrap_or_default();
                let files = [output].into_iter().chain(inputs).map(|file| file.locate(scratch).into());
                quote([fatcc.into(), OsString::from("--pack"), how.into()].into_iter().chain(files))
            }
        }
    }
}

impl Plan {
    /// The whole plan as a script that works in the folder `scratch`.
    pub fn script(&self, scratch: &Path, fatcc: &Path) -> Vec<u8> {
        let mut lines = vec![quote(["mkdir".as_ref(), "-p".as_ref(), scratch])];
        lines.extend(self.jobs.iter().map(|job| job.line(scratch, fatcc)));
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
