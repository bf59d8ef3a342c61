//! A consistent copy of a live store, its way back, and a check of every stored value.

use std::path::Path;

use rocksdb::checkpoint::Checkpoint;
use serde::{Deserialize, Serialize};

use super::imports::StoredBlock;
use super::{Committer, Draft, FolderLock, Snapshot, Store, Wanted, acknowledged, database_path, rejected};
use crate::codec;
use crate::error::{Result, damaged, invalid};
use crate::fold::cell::{self, Cell, Users, pages};
use crate::fold::{IdPage, Key, Space};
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
        let _locks = (FolderLock::take(folder)?, self.copying.lock());
        let commits = acknowledged::read(&database_path(&self.folder));
        Checkpoint::new(&*self.db)?.create_checkpoint(database_path(folder))?;
        commits.map_or(Ok(()), |commits| acknowledged::write(&database_path(folder), commits))
    }
}

pub fn restore(backup: &Path, folder: &Path, wanted: &Wanted) -> Result<Checked> {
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
    let store = Store::open(trial.path(), wanted, 0)?;
    let checked = Committer::new(&store, Keep::default())?.begin().base.check()?;
    drop(store);
    std::fs::rename(database_path(trial.path()), Draft::clear(folder)?)?;
    Draft::install(folder).map(|()| checked)
}

impl Snapshot {
    /// Reads and decodes everything. RocksDB verifies each block's checksum on the way.
    pub fn check(&self) -> Result<Checked> {
        self.store.dictionary()?;
        // What is checked should be in files, even if the log was lost under a running server.
        self.store.flush()?;
        let mut checked = Checked::default();
        self.scan(vec![0]..vec![0xff], |key, value| {
            (checked.keys, checked.bytes) = (checked.keys + 1, checked.bytes + (key.len() + value.len()) as u64);
            let space = Space::of(key)?;
            if matches!(space, Space::Users | Space::Traffic) && Key::decode(key)?.slot >= self.outline.series {
                return Err(damaged("a cell has no series"));
            }
            match space {
                Space::Users | Space::Online | Space::Registers => match Users::decode(&[value])?.members.maximum() {
                    Some(user) if u64::from(user) >= self.outline.users => Err(damaged("a set holds an unknown user")),
                    _ => Ok(()),
                },
                Space::Pages => pages::entries(value).try_for_each(|entry| pages::visitors(&[entry?]).map(drop)),
                Space::Traffic | Space::FlagMembers | Space::UserFlags | Space::Claims | Space::Anchors => {
                    cell::merge(space, &[value]).map(drop)
                }
                Space::Ids => IdPage::ids(value).map(drop),
                Space::Rejected => rejected::decode(value).map(drop),
                Space::Imports => codec::decode::<StoredBlock>(value).map(drop),
                // Opening the store has read the first five.
                Space::Manifest
                | Space::Outline
                | Space::Series
                | Space::Unused
                | Space::Migration
                | Space::Positions
                | Space::Stale => Ok(()),
            }
        })?;
        Ok(checked)
    }
}
