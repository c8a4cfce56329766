//! `fatcc cache export` and `import`.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::time::{Duration, SystemTime};

use fatcc_cache::{Imported, Store};
use fatcc_exec::new_file_beside;
use fatcc_inspect::human_size;
use fatcc_journal::Journal;
use serde_json::{Value, json};

use crate::report::Result;

/// A command asks its compiler some questions before its record begins.
const LEAD: Duration = Duration::from_secs(2);

pub(super) fn export(store: &Store, path: &Path) -> Result<(String, Value)> {
    let started = Journal::within(store.folder())
        .builds()
        .next()
        .and_then(|build| build.iter().map(|command| command.started).min());
    let started = started.ok_or("the cache remembers no build; run one under 'fatcc run' first")?;
    let write = || {
        let mut file = new_file_beside(path, false)?;
        let entries =
            store.export(SystemTime::UNIX_EPOCH + Duration::from_micros(started) - LEAD, &mut file)?;
        io::Result::Ok((entries, file.persist(path)?.metadata()?.len()))
    };
    let (entries, size) = write().map_err(|error| format!("cannot write '{}': {error}", path.display()))?;
    let text = format!("Exported {entries} entries ({}).\n", human_size(size));
    Ok((text, json!({ "entries": entries, "size": size })))
}

pub(super) fn import(store: &Store, path: &Path) -> Result<(String, Value)> {
    let imported = File::open(path).and_then(|file| store.import(BufReader::new(file)));
    Ok(match imported.map_err(|error| format!("cannot import '{}': {error}", path.display()))? {
        Imported::Entries(entries) => {
            (format!("Imported {entries} entries.\n"), json!({ "entries": entries }))
        }
        Imported::OfAnotherBuild => {
            ("Imported nothing: another build of fatcc wrote the file.\n".into(), json!({ "entries": 0 }))
        }
    })
}
