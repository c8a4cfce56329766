//! What a step leaves changed outside fatcc's own folders.

use std::collections::HashMap;
use std::path::PathBuf;

use fatcc_observe::Use;
use serde::{Deserialize, Serialize};

use crate::found::{FileKind, Look};
use crate::recording::{Incomplete, READS, Recording, Touch, WRITES};
use crate::text::split;
use crate::{Stamp, path_of};

/// What a tool does about a file that is there already. That decides whose mode the new contents have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Manner {
    /// It writes into it, as `fopen` does.
    Overwrite,
    /// It makes a new file, unless that one is empty, as GNU's assembler does.
    ReplaceUnlessEmpty,
    /// It makes a new file, as clang does.
    Replace,
    Remove,
}

/// A file that a step has written or removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    /// As the step spelled it.
    pub path: PathBuf,
    pub manner: Manner,
}

/// Takes each path that the step changed out of a recording, under all of its spellings.
pub(crate) fn take(recording: &mut Recording<'_>) -> Result<Vec<Effect>, Incomplete> {
    let changes = |touch: &Touch| touch.has(&[Use::Write, Use::Replace, Use::Alter, Use::Remove]);
    let place =
        |path: &[u8]| (Stamp::of(path_of(split(path).0)).map(|folder| folder.inode), split(path).1.to_vec());
    let changed = recording.touched.iter().filter(|(_, touch)| changes(touch));
    let mut spellings: HashMap<_, Vec<(Vec<u8>, Touch)>> =
        changed.map(|(path, _)| (place(path), Vec::new())).collect();
    let names: Vec<Vec<u8>> = spellings.keys().map(|(_, name)| name.clone()).collect();
    let is_changed =
        |path: &[u8]| names.iter().any(|name| name == split(path).1) && spellings.contains_key(&place(path));
    for (path, touch) in Vec::from_iter(recording.touched.extract_if(|path, _| is_changed(path))) {
        spellings.entry(place(&path)).or_default().push((path, touch));
    }

    let mut effects = Vec::new();
    for mut group in spellings.into_values() {
        group.sort_by_key(|(_, touch)| touch.uses[0].1);
        let first = |usages: &[Use]| group.iter().filter_map(|(_, touch)| touch.first(usages)).min();
        let Some((path, _)) = group.iter().find(|(_, touch)| changes(touch)) else { continue };
        let precedes_writing = |usages: &[Use]| {
            first(usages).is_some_and(|order| first(WRITES).is_none_or(|write| order < write))
        };
        let look = Look::at(path_of(path));
        let was_temporary = look.is_none() && first(WRITES).is_some() && group[0].1.before.is_none();
        if was_temporary {
            continue;
        }
        if precedes_writing(READS) || precedes_writing(&[Use::Alter]) {
            return Err(Incomplete::Update);
        }
        let manner = match look {
            None => Manner::Remove,
            Some(look) if look.link.is_some() || look.kind() != FileKind::File => {
                return Err(Incomplete::SpecialFile);
            }
            Some(_) if first(WRITES).is_none() => return Err(Incomplete::Update),
            Some(_) if first(&[Use::Replace]).is_some() => Manner::Replace,
            Some(_) if precedes_writing(&[Use::Stat]) => Manner::ReplaceUnlessEmpty,
            Some(_) if first(&[Use::Remove]).is_some() => Manner::Replace,
            Some(_) => Manner::Overwrite,
        };
        effects.push((first(WRITES), Effect { path: path_of(path).to_owned(), manner }));
    }
    effects.sort_by(|one, other| (one.0, &one.1.path).cmp(&(other.0, &other.1.path)));
    Ok(effects.into_iter().map(|(_, effect)| effect).collect())
}
