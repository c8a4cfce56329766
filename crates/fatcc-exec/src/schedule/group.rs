//! The tasks of one unit, or of the link. If each is a hit, the next run replays them as one.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::path::Path;

use fatcc_cache::{Digest, Key, Roots, bytes_of};

use crate::arg::File;
use crate::environment::Overrides;
use crate::options::RunOptions;
use crate::role::Role;
use crate::task::{Recipe, Task, Work};

pub(super) struct TaskGroup<'a> {
    pub unit: Option<usize>,
    /// Their places in the recipe.
    pub tasks: Vec<usize>,
    /// Those of other groups that it counts as its own.
    constants: Vec<&'a Task<'a>>,
    /// The temporary files that it needs from other groups.
    imports: Vec<&'a File>,
    /// Those that it makes for them, or for the user.
    pub exports: Vec<&'a File>,
    /// Whether the cache could hold all that it does.
    is_closed: bool,
}

/// A task that fatcc does from nothing costs nothing, so it counts as part of each group that needs it.
pub(super) fn is_constant(task: &Task<'_>) -> bool {
    matches!(task.work, Work::Internal(_)) && task.command.reads().next().is_none()
}

impl<'a> TaskGroup<'a> {
    /// The link comes last.
    pub(super) fn all_in(recipe: &'a Recipe<'a>) -> Vec<Self> {
        let (mut groups, mut writers) = (BTreeMap::<_, Self>::new(), HashMap::<&File, &Task<'_>>::new());
        let mut wanted: Vec<&File> = recipe.outputs.iter().flat_map(|output| &output.parts).collect();
        for (place, task) in recipe.tasks.iter().enumerate() {
            let unit = task.label.unit;
            let empty = || Self {
                unit,
                tasks: Vec::new(),
                constants: Vec::new(),
                imports: Vec::new(),
                exports: Vec::new(),
                is_closed: true,
            };
            let group = groups.entry(unit.unwrap_or(usize::MAX)).or_insert_with(empty);
            group.tasks.push(place);
            group.is_closed &= !matches!(task.work, Work::Unknown { .. });
            for file in task.command.reads() {
                match (file, writers.get(file)) {
                    (_, Some(writer)) if writer.label.unit == unit => {}
                    (_, Some(writer)) if is_constant(writer) => group.constants.push(writer),
                    (File::Scratch(_), Some(_)) => {
                        group.imports.push(file);
                        wanted.push(file);
                    }
                    // A tool's footprint has it.
                    (File::Given(_), None) if matches!(task.work, Work::Cached(_)) => {}
                    _ => group.is_closed = false,
                }
            }
            writers.extend(task.command.writes().map(|file| (file, task)));
        }
        for file in wanted.into_iter().filter(|file| matches!(file, File::Scratch(_))) {
            let group =
                writers.get(file).and_then(|writer| groups.get_mut(&writer.label.unit.unwrap_or(usize::MAX)));
            group.into_iter().for_each(|group| group.exports.push(file));
        }
        groups.into_values().collect()
    }

    /// `None` if it cannot be replayed, or `digest_of` lacks one of its imports.
    pub(super) fn key(
        &self,
        recipe: &Recipe<'_>,
        common: &Key,
        digest_of: impl Fn(&File) -> Option<Digest>,
    ) -> Option<Digest> {
        let imports = self
            .imports
            .iter()
            .map(|file| digest_of(file))
            .collect::<Option<Vec<_>>>()
            .filter(|_| self.is_closed)?;
        let tasks = self.tasks.iter().map(|&task| &recipe.tasks[task]).chain(self.constants.iter().copied());
        let key = tasks.fold(common.clone(), |key, task| task.command.spell(key));
        let exports =
            self.exports.iter().map(|file| file.locate(Path::new("")).into_os_string().into_encoded_bytes());
        Some(key.fields("import", imports).fields("export", exports).finish())
    }
}

/// What the keys of all groups have. `None` if the user wants to see or to check the steps.
pub(super) fn common_key(recipe: &Recipe<'_>, options: &RunOptions) -> Option<Key> {
    let RunOptions { trace, verbose, verify, may_observe, role, environment, catalog, .. } = options;
    if trace.is_some() || *verbose || *verify > 0 || !may_observe || *role != Role::Command {
        return None;
    }
    let key = Key::new("replay")
        .field("folder", bytes_of(&env::current_dir().ok()?))
        .fields("place", ["PATH", "PWD"].map(|name| bytes_of(environment.get(name).unwrap_or_default())))
        .fields(
            "variable",
            environment.for_key(catalog.variables(), &Overrides::default(), &Roots::default()),
        )
        .fields("appearance", recipe.tasks.first().map(|task| task.command.appearance(options)))
        // A step may make up an id, which no other output may share.
        .fields("output", recipe.outputs.iter().flat_map(|output| &output.path).map(bytes_of));
    Some(recipe.roots.iter().fold(key, |key, (name, folder)| key.field(name, bytes_of(folder))))
}
