//! The setting `base_dir`. It rewrites a command so that the place of its checkout cannot reach the outputs.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{env, iter};

use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::{Arg, Environment, quote};
use fatcc_gcc::Words;
use fatcc_options::joined;
use fatcc_tools::typed_args;

use super::syntax::Syntax;
use crate::settings::BaseDir;

/// Those whose value is a folder to search, or a file to include.
#[rustfmt::skip]
const INPUT_FLAGS: &[&str] = &[
    "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "--include-path", "--system-include", "--pre-include",
];
const CHECKOUT_MARKS: [&str; 3] = [".git", ".hg", ".jj"];
/// pip makes these anew for each build, with a random end to their names.
const PIP_FOLDERS: [&str; 4] = ["pip-build-env-", "pip-install-", "pip-req-build-", "pip-wheel-"];

/// cicc makes each path absolute for its line information, by `PWD` if that leads to the working folder.
pub(super) fn for_nvcc(environment: &Environment) -> Environment {
    let mut variables = (*environment.0).clone();
    variables.insert("PWD".into(), "/proc/self/cwd".into());
    Environment(variables.into())
}

struct Rewriter<'a> {
    bases: &'a [BaseDir],
    /// With no link in it, so that `..` leads where it seems to.
    folder: PathBuf,
    /// The highest folder that a path has been made relative by.
    top: Option<PathBuf>,
    /// The bases that have an input and not the working folder, each with a name for it.
    others: Vec<(PathBuf, String)>,
}

impl Rewriter<'_> {
    /// The base that a path lies in, as the path spells it, with a name that is the same for any other of its kind.
    fn base_of<'p>(&self, path: &'p Path) -> Option<(&'p Path, String)> {
        let is_named = |folder: &Path, base: &Path| {
            folder == base
                || folder
                    .canonicalize()
                    .ok()
                    .is_some_and(|real| base.canonicalize().is_ok_and(|base| real == base))
        };
        self.bases.iter().enumerate().find_map(|(place, base)| {
            let mut folders = path.ancestors();
            let BaseDir::Folder(base) = base else {
                let of_pip = |folder: &'p Path| {
                    let name = bytes_of(folder.file_name()?);
                    PIP_FOLDERS
                        .iter()
                        .find(|start| name.starts_with(start.as_bytes()))
                        .map(|start| (folder, format!("/{}", start.trim_end_matches('-'))))
                };
                let checkout = |folder: &&Path| CHECKOUT_MARKS.iter().any(|mark| folder.join(mark).exists());
                let own = || {
                    path.ancestors().find(checkout).or(path.ancestors().find(|&folder| folder == self.folder))
                };
                return folders.find_map(of_pip).or_else(|| Some((own()?, "/checkout".to_owned())));
            };
            folders.find(|folder| is_named(folder, base)).map(|folder| (folder, format!("/base{place}")))
        })
    }

    fn rewrite(&mut self, path: &Path) -> Option<PathBuf> {
        // nvcc takes lists.
        let (base, name) =
            self.base_of(path).filter(|_| path.is_absolute() && !bytes_of(path).contains(&b','))?;
        let real = base.canonicalize().ok()?;
        if !self.folder.starts_with(&real) {
            let other = (base.to_owned(), name);
            self.others.extend((!self.others.contains(&other)).then_some(other));
            return None;
        }
        let path = real.join(path.strip_prefix(base).ok()?);
        let (ups, common) =
            self.folder.ancestors().enumerate().find(|(_, folder)| path.starts_with(folder))?;
        if self.top.as_ref().is_none_or(|top| top.starts_with(common)) {
            self.top = Some(common.to_owned());
        }
        let relative: PathBuf = iter::repeat_n(Component::ParentDir, ups)
            .chain(path.strip_prefix(common).ok()?.components())
            .collect();
        // A name that begins with a dash would be a flag.
        Some(if matches!(bytes_of(&relative), [] | [b'-' | b'@' | b'=', ..]) {
            Path::new(".").join(relative)
        } else {
            relative
        })
    }
}

/// `None` if the command compiles nothing, or has nothing in a base.
pub(super) fn rewrite(args: &[OsString], bases: &[BaseDir], syntax: Syntax) -> Option<Vec<OsString>> {
    let folder = env::current_dir().ok().filter(|_| !bases.is_empty())?;
    let words = Words(syntax.expand(args)?);
    let mut sources = Some(words.sources()).filter(|sources| !sources.is_empty())?;
    let mut rewriter = Rewriter { bases, folder: folder.clone(), top: None, others: Vec::new() };
    rewriter.rewrite(&folder);

    let (mut rewritten, mut previous) = (Vec::new(), "".as_ref());
    for (arg, word) in typed_args(&words.0).into_iter().zip(&words.0) {
        let is_input = |flag: &str| match flag {
            "" => {
                INPUT_FLAGS.iter().any(|flag| previous == *flag)
                    || sources.iter().any(|source| source.as_os_str() == word)
            }
            _ => INPUT_FLAGS.contains(&flag.trim_end_matches('=')),
        };
        rewritten.push(match arg {
            Arg::Path(flag, path, _)
                if is_input(&flag)
                    && let Some(path) = rewriter.rewrite(&path) =>
            {
                joined(&flag, path)
            }
            _ => word.clone(),
        });
        previous = word.as_os_str();
    }
    sources.iter_mut().for_each(|source| *source = rewriter.rewrite(source).unwrap_or(source.clone()));

    // The user's own maps come later, and so outrank these.
    let folders = rewriter.top.map(|top| (top, ".".to_owned())).into_iter().chain(rewriter.others);
    let maps = folders.filter(|(folder, _)| folder.parent().is_some() && !bytes_of(folder).contains(&b','));
    let mut added = Vec::from_iter(maps.map(|(folder, name)| {
        OsString::from_iter([joined("-ffile-prefix-map=", folder), format!("={name}").into()])
    }));
    (!added.is_empty()).then_some(())?;
    if syntax == Syntax::Nvcc {
        // nvcc hands these on by way of a shell.
        let handed_on = |flag: &str, word: &OsString| joined(flag, path_of(&quote([word])));
        added = added.iter().map(|map| handed_on("-Xcompiler=", map)).collect();
        // The module id is a checksum of this path.
        if let [source] = &sources[..]
            && source.is_relative()
            && !bytes_of(source).contains(&b',')
        {
            added.push(handed_on("-Xcudafe=", &joined("--orig_src_path_name=", source)));
        }
    }
    Some([added, rewritten].concat())
}
