//! A consistent copy of a live store, its way back, and a check of every stored value.

use std::path::Path;

use rocksdb::checkpoint::Checkpoint;
use serde::{Deserialize, Serialize};

use super::spaces::space_of;
use super::{Committer, Expected, FolderLock, NewStore, Snapshot, Store, acknowledged, database_path};
use crate::error::{Result, invalid};
use crate::shape::Keep;

#[derive(Default, Serialize, Deserialize)]
pub struct Checked {
    pub keys: u64,
    pub bytes: u64,
}

fn refuse_occupied(folder: &Path) -> Result<()> {
    if database_path(folder).exists() {
        return Err(invalid(format!("{} already holds a store; name an empty folder", folder.display())));
    }
    Ok(())
}

impl Store {
    /// The copy is a data folder like any other. On one file system, it shares unchanged files with the store.
    pub fn back_up(&self, folder: &Path) -> Result<()> {
        refuse_occupied(folder)?;
        let _lock = FolderLock::take(folder)?;
        let _copying = self.copying.lock();
        let commits = acknowledged::read(&database_path(&self.folder));
        Checkpoint::new(&*self.db)?.create_checkpoint(database_path(folder))?;
        if let Some(commits) = commits {
            acknowledged::write(&database_path(folder), commits)?;
        }
        Ok(())
    }
}

pub fn restore(backup: &Path, folder: &Path, expected: &Expected) -> Result<Checked> {
    let files = std::fs::read_dir(database_path(backup));
    let files = files.map_err(|error| invalid(format!("{} is not a backup: {error}", backup.display())))?;
    let _lock = FolderLock::take(folder)?;
    refuse_occupied(folder)?;

    // The copy is checked in a folder of its own, so that a bad backup leaves nothing behind.
    let trial = tempfile::tempdir_in(folder)?;
    std::fs::create_dir(database_path(trial.path()))?;
    for file in files {
        let file = file?;
        std::fs::copy(file.path(), database_path(trial.path()).join(file.file_name()))?;
    }
    let store = Store::open(trial.path(), expected, 0)?;
    let checked = Committer::new(&store, Keep::default())?.begin().base.check()?;
    drop(store);
    std::fs::rename(database_path(trial.path()), NewStore::clear(folder)?)?;
    NewStore::install(folder)?;
    Ok(checked)
}

impl Snapshot {
    /// Reads and decodes everything. RocksDB verifies each block's checksum on the way.
    pub fn check(&self) -> Result<Checked> {
        self.store.dictionary()?;
        // What is checked should be in files, even if the log was lost under a running server.
        self.store.flush()?;
        let mut checked = Checked::default();
        self.scan_all(|key, value| {
            checked.keys += 1;
            checked.bytes += (key.len() + value.len()) as u64;
            (space_of(key)?.check)(self, key, value)
        })?;
        Ok(checked)
    }
}
