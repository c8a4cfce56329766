//! From the events of a step to its footprint. Each path is looked at again, and must be as the step found it.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_headers::Hazard;
use fatcc_observe::Use;

use crate::effects::{self, Effect};
use crate::footprint::Footprint;
use crate::found::{ContentsAsked, FileKind, FoundPath, Look, Outside, Question};
use crate::mentions::Mentions;
use crate::recording::{Incomplete, READS, Recording, Touch};
use crate::search_path::ProgramSearch;
use crate::stamp::Inode;
use crate::text::{is_within, split};
use crate::twins::Twins;
use crate::{Stamp, bytes_of, machine, path_of};

const LOADERS_INDEX: &[u8] = b"/etc/ld.so.cache";

/// What a step depends on, and what it changes.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub footprint: Footprint,
    /// In the order in which it made them.
    pub effects: Vec<Effect>,
}

/// What the system calls of a step do not show.
#[derive(Clone, Debug, Default)]
pub struct Habits {
    /// Whether it puts the time of day in its output if a source asks for that.
    pub reads_clock: bool,
    /// The names of its programs that learn the time whether or not they need it.
    pub always_read_clock: &'static [&'static str],
    pub preprocesses: bool,
    /// The files whose dates it may record.
    pub dates: Dates,
    /// Whether it makes names from the inodes of its sources, as clang does for OpenMP's target regions.
    pub reads_inodes: bool,
    /// What its command puts before this process's own `PATH`.
    pub path_prefix: Vec<u8>,
    /// Files that it looks at, and on which nothing that is kept of it depends.
    pub ignored: Vec<PathBuf>,
}

/// The files whose date and size are part of a footprint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dates {
    Ignored,
    /// Those that it asks about and does not read, as ptxas does with the sources of line information.
    #[default]
    OfFilesNotRead,
    /// All, as for a precompiled header.
    OfAll,
}

/// A path that is there, with what has been asked of it.
struct Present {
    look: Look,
    question: Question,
    touch: Option<Touch>,
}

impl Recording<'_> {
    /// Call this once the step has ended.
    pub fn finish(mut self, habits: &Habits) -> Result<Record, Incomplete> {
        self.incomplete.map_or(Ok(()), Err)?;
        let is_excused =
            |name: &Vec<u8>| habits.always_read_clock.iter().any(|known| name == known.as_bytes());
        if habits.reads_clock && !self.time_zone_readers.iter().all(is_excused) {
            return Err(Incomplete::Hazard(Hazard::Clock));
        }
        let mut touched = std::mem::take(&mut self.touched);
        touched.retain(|path, _| {
            !self.is_private(path) && !habits.ignored.iter().any(|file| bytes_of(file) == path)
        });
        self.touched = touched;
        let effects = effects::take(&mut self)?;

        let mut footprint =
            Footprint { machine: machine::boot(), searches: self.searches(habits), ..Footprint::default() };
        let present = self.sort_out(habits, &mut footprint)?;
        self.read_all(present, &mut footprint)?;
        for Mentions { hazard, variable, cpu, roots, .. } in self.mentions {
            match hazard
                .filter(|&hazard| habits.preprocesses && (habits.reads_clock || hazard != Hazard::Clock))
            {
                Some(hazard) => return Err(Incomplete::Hazard(hazard)),
                None if variable => return Err(Incomplete::UnknownVariables),
                None => self.depends_on_cpu |= cpu,
            }
            footprint.tie_to(roots);
        }
        footprint.cpu =
            self.depends_on_cpu.then(|| machine::cpu().ok_or(Incomplete::SpecialFile)).transpose()?;
        Ok(Record { footprint, effects })
    }

    /// Any search of `PATH` begins in its first folder.
    fn searches(&self, habits: &Habits) -> Vec<ProgramSearch> {
        let search_path = [&habits.path_prefix, bytes_of(self.files.search_path)].concat();
        let first = search_path.split_str(":").next().filter(|first| !first.is_empty()).unwrap_or(b".");
        let tried =
            self.touched.iter().filter(|(_, touch)| !touch.has(&[Use::Read])).map(|(path, _)| split(path));
        let mut names: Vec<&[u8]> =
            tried.filter(|(folder, _)| path_of(folder) == path_of(first)).map(|(_, name)| name).collect();
        names.sort();
        names.dedup();
        names.into_iter().map(|name| ProgramSearch::new(&habits.path_prefix, name, self.files)).collect()
    }

    /// Puts what was missing in the footprint, and returns the rest by its path with roots hidden.
    fn sort_out(
        &mut self,
        habits: &Habits,
        footprint: &mut Footprint,
    ) -> Result<BTreeMap<Vec<u8>, Present>, Incomplete> {
        let roots = &self.files.roots;
        let inode = |touch: &Touch| Some(touch.before.as_ref()?.stamp()?.inode);
        let read: HashSet<Inode> =
            self.touched.values().filter(|touch| touch.has(READS)).filter_map(inode).collect();
        let mut libraries: Vec<_> = self.read().map(|path| split(bytes_of(path)).1.to_vec().into()).collect();
        libraries.retain(|name: &serde_bytes::ByteBuf| name.contains_str(".so"));
        libraries.sort();

        let (mut present, mut ways, mut lies_in_working_folder) = (BTreeMap::new(), Vec::new(), false);
        let is_in_working_folder =
            |path: &[u8]| roots.holding(path).is_some_and(|root| Some(root) == roots.working_folder());
        let mut touched = Vec::from_iter(self.touched.drain());
        touched.sort_by_key(|(_, touch)| touch.uses[0].1);
        for (path, touch) in touched {
            let Some(before) = &touch.before else {
                self.missing.add(&path);
                continue;
            };
            let look = Look::at(path_of(&path))
                .filter(|look| is_unchanged(before, look, &touch))
                .ok_or(Incomplete::Edited)?;
            let (is_read, is_file) =
                (touch.has(READS) && look.kind() != FileKind::Nothing, look.kind() == FileKind::File);
            let date = match habits.dates {
                Dates::Ignored => false,
                Dates::OfFilesNotRead => {
                    touch.has(&[Use::Stat]) && inode(&touch).is_some_and(|inode| !read.contains(&inode))
                }
                Dates::OfAll => true,
            };
            let contents = if path == LOADERS_INDEX {
                ContentsAsked::PlacesOf(libraries.clone())
            } else {
                ContentsAsked::Whole
            };
            let question = Question {
                contents: is_read.then_some(contents),
                date: date && is_file && !(look.is_executable() && is_program(path_of(&path))),
                inode: habits.reads_inodes && is_file && touch.has(&[Use::Read]),
                mode: touch.has(&[Use::Run]) || !touch.has(&[Use::Read]),
            };
            // Resolving a relative path asks about the absolute one, which means the same from any working folder.
            lies_in_working_folder |= (is_read || question.date) && is_in_working_folder(&path);
            if is_read || !self.is_on_the_way_to_a_root(&path, &look) {
                present.insert(roots.hide_path(&path), Present { look, question, touch: Some(touch) });
                ways.push(path);
            }
        }

        lies_in_working_folder |= self.missing.folders().any(is_in_working_folder);
        footprint.tie_to(roots.working_folder().filter(|_| lies_in_working_folder).cloned());
        // A tool may make one path from another, as gcc names a profile `PROFILES/#home#build#a.gcda`.
        let hidden =
            self.missing.folders().map(|folder| roots.hide_path(folder)).chain(present.keys().cloned());
        let spellings = hidden.chain(self.missing.names().map(<[u8]>::to_vec));
        footprint.tie_to(roots.named_in(&bstr::join("\n", spellings)));
        let (missing, there) = self.missing.finish(roots);
        footprint.missing = missing;
        for path in there {
            // A look-up also fails at a link that leads nowhere, and at a file that it takes for a folder.
            let is_obstacle = |look: &Look| match look.kind() {
                FileKind::Nothing => true,
                FileKind::File => [&path[..], path.strip_prefix(b"./").unwrap_or(&path)]
                    .iter()
                    .any(|path| self.missing.passed_through(path)),
                FileKind::Folder | FileKind::Special => false,
            };
            let look = Look::at(path_of(&path)).filter(is_obstacle).ok_or(Incomplete::Edited)?;
            present.entry(roots.hide_path(&path)).or_insert(Present {
                look,
                question: Question::default(),
                touch: None,
            });
        }
        self.add_links(ways, &mut present);
        Ok(present)
    }

    /// Where a root or a temporary folder lies is not to matter, so the folders above it may not either.
    fn is_on_the_way_to_a_root(&self, path: &[u8], look: &Look) -> bool {
        self.private.iter().any(|folder| is_within(bytes_of(folder), path))
            || (look.link.is_none() && self.files.roots.lie_below(path))
    }

    /// Adds the links that the kernel followed on the way to these paths. A program can tell where it really is.
    fn add_links(&self, mut waiting: Vec<Vec<u8>>, present: &mut BTreeMap<Vec<u8>, Present>) {
        let (roots, mut seen) = (&self.files.roots, HashSet::new());
        while let Some(path) = waiting.pop() {
            if !seen.insert(path.clone()) {
                continue;
            }
            let (folder, hidden) = (split(&path).0, roots.hide_path(&path));
            let link = match present.get(&hidden) {
                Some(known) => known.look.link.clone().filter(|_| known.look.metadata.is_some()),
                None => Look::at(path_of(&path))
                    .filter(|look| look.link.is_some() && look.metadata.is_some())
                    .and_then(|look| {
                        present
                            .entry(hidden)
                            .or_insert(Present { look, question: Question::default(), touch: None })
                            .look
                            .link
                            .clone()
                    }),
            };
            waiting.extend(link.map(|target| bytes_of(&path_of(folder).join(path_of(&target))).to_vec()));
            waiting.push(folder.to_vec());
        }
    }

    fn read_all(
        &mut self,
        present: BTreeMap<Vec<u8>, Present>,
        footprint: &mut Footprint,
    ) -> Result<(), Incomplete> {
        let (files, mut inodes, mut read_once) = (self.files, Vec::new(), Vec::new());
        for (hidden, Present { look, question, touch }) in present {
            let path = files.roots.reveal(&hidden);
            let (path, stamp) = (path_of(&path), look.stamp());
            let trusted = stamp.filter(|_| question.contents.is_some()).and_then(|stamp| stamp.trusted(path));
            let digest = match (&question.contents, look.kind(), stamp) {
                (None, ..) => None,
                (Some(ContentsAsked::Whole), FileKind::File, Some(stamp)) => {
                    let (digest, mentions) = files.examine(path).ok_or(Incomplete::SpecialFile)?;
                    let earlier = touch.and_then(|touch| touch.contents);
                    if earlier.is_some_and(|earlier| earlier != digest) || Stamp::of(path) != Some(stamp) {
                        return Err(Incomplete::Edited);
                    }
                    read_once.extend(mentions.once.then(|| (hidden.clone(), digest, stamp)));
                    self.mentions.push(mentions);
                    Some(digest)
                }
                (Some(contents), kind, _) => {
                    Some(contents.digest(path, kind, files).ok_or(Incomplete::SpecialFile)?)
                }
            };
            inodes.push(stamp.map(|stamp| stamp.inode));
            let outside = Outside::of(&look, &question, &files.roots);
            footprint.found.push(FoundPath { path: hidden, question, outside, digest, stamp: trusted });
        }
        footprint.twins = Twins::among(read_once);
        footprint.learn_aliases(&inodes).or(Err(Incomplete::Edited))
    }
}

/// Sources are executable too, on file systems that have no modes.
pub(crate) fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && (start == *b"\x7fELF" || start.starts_with(b"#!"))
}

/// A folder that is only passed through may gain and lose files.
fn is_unchanged(before: &Look, now: &Look, touch: &Touch) -> bool {
    let is_same_folder =
        || before.stamp().zip(now.stamp()).is_some_and(|(before, now)| before.same_file(now));
    before.link == now.link
        && (before.stamp() == now.stamp()
            || (now.kind() == FileKind::Folder && !touch.has(READS) && is_same_folder()))
}
