//! Leaving behind what it takes to make a tool crash again.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use fatcc_plan::{File, quote};

use crate::worker::{STDIN, Worker};

/// Copies a job's temporary inputs to a folder that stays, with a script that runs it. Says where.
pub(crate) fn keep(worker: &Worker<'_>) -> String {
    match write_folder(worker) {
        Ok(script) => format!("to reproduce it, run: sh {}", String::from_utf8_lossy(&quote([script]))),
        Err(error) => format!("its inputs could not be kept ({error}); -### prints the command"),
    }
}

fn write_folder(worker: &Worker<'_>) -> io::Result<PathBuf> {
    let folder = tempfile::Builder::new().prefix("fatcc-crash-").tempdir()?;
    let mut redirection = Vec::new();
    for input in worker.job.files().0 {
        let name = match &input {
            File::Scratch(name) => name.as_str(),
            File::Given(path) if path == Path::new("-") => {
                redirection = [b" < ".to_vec(), quote([folder.path().join(STDIN)])].concat();
                STDIN
            }
            File::Given(_) => continue,
        };
        fs::copy(worker.build.scratch.join(name), folder.path().join(name))?;
    }
    let line = worker.job.line(folder.path(), Path::new("fatcc"));
    let script =
        [b"#!/bin/sh\ncd ", &quote([env::current_dir()?])[..], b" || exit\n", &line, &redirection, b"\n"]
            .concat();
    fs::write(folder.path().join("reproduce.sh"), script)?;
    Ok(folder.keep().join("reproduce.sh"))
}
